import express from 'express';
import { RefusedError, Spillway } from 'spillway';
import { dashboard } from 'spillway/dashboard';
import { protect } from 'spillway/express';
import type { ProtectOptions } from 'spillway/express';

const spillway = new Spillway({
  rules: { 'GET /items/:id': { rate: { limit: 1, window: '1h', per: 'param.id' } } },
});

const fallback: ProtectOptions['fallback'] = (error, _req, res) =>
  res.json({ fallback: error instanceof RefusedError ? error.reason : 'failure' });

const app = express();
app.use('/dashboard', dashboard(spillway, { authorize: () => true }));
app.use(protect(spillway, { attributes: { caller: (req) => req.get('X-Caller') } }));

app.get('/items/:id', (req, res) => {
  res.json({ id: req.params.id });
});
app.get(
  '/limited',
  protect(spillway, { resource: 'limited', rate: { limit: 1, window: '1h', per: 'ip' } }),
  (_req, res) => {
    res.json({});
  },
);
app.get(
  '/broken',
  protect(spillway, { resource: 'broken', breaker: { errorCount: 1, openFor: '1h' }, fallback }, async () => {
    throw new Error('The shop is down');
  }),
);
app.get('/hanging', protect(spillway, { resource: 'hanging', timeout: '20ms', fallback }), () => {});

app.listen(Number(process.env.PORT), '127.0.0.1');
