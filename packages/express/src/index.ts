import type { NextFunction, Request, RequestHandler, Response } from 'express';
import type { Spillway } from 'spillway';
import { expressLike, Guard, Middleware } from 'spillway/internal/http';
import type { FallbackError, HttpOptions } from 'spillway/internal/http';

export { signalOf } from 'spillway/internal/http';
export type { FallbackError } from 'spillway/internal/http';

/** The options of `protect` for Express. */
export interface ProtectOptions extends HttpOptions<Request, Response> {
  /** Answers in place of a refusal, or of a wrapped handler's throw. Its status is 200 unless it sets one. */
  fallback?: (error: FallbackError, req: Request, res: Response, next: NextFunction) => unknown;
}

/**
 * Express middleware that applies every route pattern that matches, or the one named `resource`.
 * Give it the route's `handler` to let the fallback catch its throw, and to free its slot exactly when it ends.
 */
export function protect(
  spillway: Spillway,
  options: ProtectOptions = {},
  handler?: RequestHandler,
): RequestHandler {
  const guard = new Guard<Request>(spillway, expressLike, options as HttpOptions<Request>, handler);
  const middleware = new Middleware<Request, Response>(guard, options.fallback, handler);
  return function spillwayProtect(req, res, next): void {
    middleware.handle(req, res, next);
  };
}
