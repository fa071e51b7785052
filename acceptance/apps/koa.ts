import Koa from 'koa';
import type { Middleware } from 'koa';
import { RefusedError, Spillway } from 'spillway';
import { protect } from 'spillway/koa';
import type { ProtectOptions } from 'spillway/koa';

const spillway = new Spillway({
  rules: { 'GET /items/:id': { rate: { limit: 1, window: '1h', per: 'param.id' } } },
});

const fallback: ProtectOptions['fallback'] = (error, ctx) => {
  ctx.body = { fallback: error instanceof RefusedError ? error.reason : 'failure' };
};

const routes: Record<string, Middleware> = {
  items: (ctx) => {
    ctx.body = { id: ctx.path.split('/')[2] };
  },
  limited: protect(spillway, { resource: 'limited', rate: { limit: 1, window: '1h', per: 'ip' } }, (ctx) => {
    ctx.body = {};
  }),
  broken: protect(
    spillway,
    { resource: 'broken', breaker: { errorCount: 1, openFor: '1h' }, fallback },
    () => {
      throw new Error('The shop is down');
    },
  ),
  hanging: protect(spillway, { resource: 'hanging', timeout: '20ms', fallback }, () => new Promise(() => {})),
};

const app = new Koa();
app.use(protect(spillway, { attributes: { caller: (ctx) => ctx.get('X-Caller') } }));
app.use((ctx, next) => routes[ctx.path.split('/')[1]](ctx, next));

app.listen(Number(process.env.PORT), '127.0.0.1');
