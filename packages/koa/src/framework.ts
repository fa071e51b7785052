import type { Context } from 'koa';
import type { Framework } from 'spillway/internal/http';

/** koa-mount cuts its prefix off the path, so there Koa is asked to read the original URL. */
function wholePath({ request, mountPath, originalUrl }: Context): string {
  return mountPath === undefined ? request.path : Reflect.get(request, 'path', { req: { url: originalUrl } });
}

/** How to read a Koa context. */
export const koa: Framework<Context> = {
  spelling: 'lenient',
  trustAdvice: 'new Koa({ proxy: true, maxIpsCount: 1 }), with the number of proxies in front',
  path: wholePath,
  ip: (ctx) => ctx.request.ip,
  trust: ({ app }) => (app.proxy ? (app.maxIpsCount > 0 ? 'some' : 'all') : 'none'),
  route: (ctx) => ctx.routerPath,
  params: (ctx) => ctx.params,
  query: (ctx) => ctx.request.query,
  body: (ctx) => (ctx.request as { body?: unknown }).body,
};
