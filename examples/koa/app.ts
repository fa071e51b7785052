import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import Router from '@koa/router';
import Koa from 'koa';
import { Spillway } from 'spillway';
import type { Rules, SpillwayOptions } from 'spillway';
import { dashboard } from 'spillway/dashboard';
import { protect, signalOf } from 'spillway/koa';

const RULES: Rules = {
  '/*': { shed: true, rate: { name: 'per-client', limit: 1000, per: 'ip' } },
  'GET /health': { exempt: true },
  'GET /articles/:id': { rate: { name: 'hot-article', limit: 5, window: '10s', per: 'param.id' } },
  weather: { timeout: '300ms', breaker: { errorCount: 3, openFor: '5s' } },
};

export interface KoaExample {
  /** Not listening yet. */
  readonly app: Koa;
  readonly spillway: Spillway;
  /** With its token. */
  readonly dashboardPath: string;
}

/** Stands in for a weather service that has never heard of Atlantis, and is slow to reach the poles. */
async function forecast(city: string, signal: AbortSignal): Promise<string> {
  if (city === 'atlantis') throw new Error('The weather service failed');
  await sleep(city === 'north-pole' ? 5000 : 10, undefined, { signal });
  return 'sunny';
}

/** Makes a small news site. */
export function createKoaApp({ store }: Pick<SpillwayOptions, 'store'> = {}): KoaExample {
  const spillway = new Spillway({ rules: RULES, store });
  const token = randomBytes(16).toString('hex');
  const page = dashboard(spillway, { token });

  const admin = new Router().get('/dashboard', (ctx) => {
    ctx.respond = false;
    return page(ctx.req, ctx.res);
  });

  const site = new Router();
  site.get('/health', (ctx) => {
    ctx.body = { ok: true };
  });
  site.get('/articles/:id', (ctx) => {
    ctx.body = { id: ctx.params.id, title: 'Rivers rise' };
  });
  site.get(
    '/weather/:city',
    protect(spillway, {
      resource: 'weather',
      // It answers for a throw, a timeout and an open breaker alike.
      fallback: (_error, ctx) => {
        ctx.body = { forecast: 'unknown' };
      },
    }),
    async (ctx) => {
      ctx.body = { forecast: await forecast(ctx.params.city, signalOf(ctx)) };
    },
  );

  const app = new Koa();
  // Before protect, so that no rule can shut the dashboard out.
  app.use(admin.routes());
  // Earlier middleware still sees refusals, and can add to them.
  app.use(async (ctx, next) => {
    const began = performance.now();
    await next();
    ctx.set('Server-Timing', `total;dur=${(performance.now() - began).toFixed(1)}`);
  });
  app.use(protect(spillway));
  app.use(site.routes());
  return { app, spillway, dashboardPath: `/dashboard#token=${token}` };
}
