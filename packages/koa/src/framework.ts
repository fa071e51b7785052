import type { Context } from 'koa';
import type { Framework } from 'spillway/internal/http';

/** How to read a Koa context. */
export const koa: Framework<Context> = {
  spelling: 'lenient',
  trustAdvice: 'new Koa({ proxy: true, maxIpsCount: 1 }), with the number of proxies in front',
  path: (ctx) => ctx.request.path,
  ip: (ctx) => ctx.request.ip,
  trust: ({ app }) => (app.proxy ? (app.maxIpsCount > 0 ? 'some' : 'all') : 'none'),
  params: (ctx) => ctx.params,
  query: (ctx) => ctx.request.query,
  body: (ctx) => (ctx.request as { body?: unknown }).body,
};
