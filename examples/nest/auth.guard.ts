import { Injectable, UnauthorizedException } from '@nestjs/common';
import type { CanActivate, ExecutionContext } from '@nestjs/common';
import type { Request } from 'express';

export type SignedInRequest = Request & { user?: string };

const USERS_BY_KEY = new Map([
  ['key-1', 'first-customer'],
  ['key-2', 'second-customer'],
]);

/** Stands in for real authentication. */
@Injectable()
export class AuthGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const request = context.switchToHttp().getRequest<SignedInRequest>();
    request.user = USERS_BY_KEY.get(request.get('X-Api-Key') ?? '');
    if (request.user === undefined) throw new UnauthorizedException();
    return true;
  }
}
