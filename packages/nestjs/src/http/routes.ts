import { RequestMethod } from '@nestjs/common';
import type { AbstractHttpAdapter } from '@nestjs/core';
import { disguise } from '../nest-metadata';
import type { Callable } from '../nest-metadata';
import { ROUTE } from '../tokens';
import { passageOf } from './passage';
import type { Platform, RouteMark } from './platform';

/**
 * Sees each route that Nest adds to this app's adapter, with its final path. A route's promise shows when its
 * work ends after its client has left, which otherwise only an interceptor could tell, at many times the cost.
 */
export function watchRoutes(adapter: AbstractHttpAdapter, platform: Platform): void {
  const members = adapter as unknown as Record<string, Callable | undefined>;
  for (const method of Object.keys(RequestMethod)) {
    const add = members[method.toLowerCase()]?.bind(adapter);
    if (add === undefined) continue;
    members[method.toLowerCase()] = (...args) => {
      const [path, handler] = args as [string, Callable | undefined];
      const mark =
        typeof handler === 'function' && (Reflect.getMetadata(ROUTE, handler) as RouteMark | undefined);
      if (!mark) return add(...args);
      return platform.addRoute(method, path, mark, () => add(path, watched(handler, mark)));
    };
  }
}

function watched(handler: Callable, { outlivesItsPromise }: RouteMark): Callable {
  return disguise(function (this: unknown, request: unknown, reply: unknown, next: unknown) {
    const result = handler.call(this, request, reply, next) as Promise<unknown> | undefined;
    const visit = passageOf(request)?.visit;
    // There is no promise where the request was for another version or host.
    if (visit !== undefined && result !== undefined) {
      const end = (): void => visit.endHandler(outlivesItsPromise);
      visit.startHandler();
      Promise.resolve(result).then(end, end);
    }
    return result;
  }, handler);
}
