import { Inject, Injectable } from '@nestjs/common';
import type { CallHandler, CanActivate, ExecutionContext, NestInterceptor } from '@nestjs/common';
import { Observable } from 'rxjs';
import type { Host } from './host';
import { passageOf } from './http/passage';
import { messageOf } from './methods/message';
import { Phase } from './phases';
import { ENHANCER, HOST } from './tokens';

/** Runs before the app's guards, so that limits count what those turn away. It may run twice for one call. */
@Injectable()
export class FrontGuard implements CanActivate {
  constructor(@Inject(HOST) private readonly host: Host) {}

  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    const method = this.host.methodOf(context.getClass(), context.getHandler().name);
    if (context.getType() !== 'http') return method?.meet(context) ?? true;
    const passage = passageOf(context.getArgByIndex(0));
    passage?.route(method);
    return passage?.pass(Phase.routed) ?? true;
  }
}

// The two below are put on handlers that apps may share, so they find their app through the call.

/** Runs after the app's guards, for the rules that read what those found out. */
export class RearGuard implements CanActivate {
  readonly [ENHANCER] = true;

  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    return passageOf(context.getArgByIndex(0))?.pass(Phase.identified) ?? true;
  }
}

/** Carries a message to its handler's wrapper, where a rule reads it. */
export class Courier implements NestInterceptor {
  readonly [ENHANCER] = true;

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const message = messageOf(context);
    if (message === undefined) return next.handle();
    return new Observable((subscriber) => message.carry(() => next.handle().subscribe(subscriber)));
  }
}
