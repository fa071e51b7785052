import { createServer } from 'node:http';
import type { Server } from 'node:http';
import Koa from 'koa';
import ratelimit from 'koa-ratelimit';
import { Spillway } from 'spillway';
import { protect } from 'spillway/koa';
import { report } from '../harness';
import { added, OK, OK_WITH_QUOTA, perIp, PLENTY, writeFixedHeaders } from './workload';
import type { Workload } from './workload';

export function koaApp(middleware?: Koa.Middleware): Server {
  const app = new Koa();
  if (middleware !== undefined) app.use(middleware);
  app.use((ctx) => {
    ctx.body = { id: '42' };
  });
  return createServer(app.callback());
}

export const koaAdmitted: Workload = {
  subjects: {
    bare: { create: () => koaApp(), expected: OK },
    spillway: {
      create: () => koaApp(protect(new Spillway({ rules: perIp(PLENTY) }))),
      expected: OK_WITH_QUOTA,
    },
    'koa-ratelimit': {
      create: () => koaApp(ratelimit({ driver: 'memory', db: new Map(), duration: 60_000, max: PLENTY })),
      expected: OK_WITH_QUOTA,
    },
    'floor: ctx.ip and two fixed headers': {
      create: () =>
        koaApp((ctx, next) => {
          writeFixedHeaders(ctx.request.ip, ctx.res);
          return next();
        }),
      expected: OK_WITH_QUOTA,
    },
  },
  report(results) {
    const extra = added(results);
    report(`Koa: CPU added to a request of ${results.bare.median.toFixed(0)} µs`, 'µs', extra, [
      ['koa-ratelimit', extra['koa-ratelimit'].median / extra.spillway.median, 2],
    ]);
  },
};
