import express from 'express';
import { serve } from '../serve';
import type { Served } from '../serve';

/**
 * Stands in for another company's service, so it uses no Spillway. One charge in 7 fails and one in 23 hangs.
 * `PUT /outage` makes them all fail, until `DELETE /outage`.
 */
export function startPaymentService(): Promise<Served> {
  const app = express();
  let charges = 0;
  let isDown = false;

  app.put('/outage', (_req, res) => res.json({ down: (isDown = true) }));
  app.delete('/outage', (_req, res) => res.json({ down: (isDown = false) }));
  app.post('/charges', express.json(), (req, res) => {
    if (isDown || ++charges % 7 === 0) res.sendStatus(503);
    else if (req.body?.card === 'declined') res.sendStatus(402);
    else if (charges % 23 !== 0) res.json({ receipt: `paid-${req.get('Idempotency-Key')}` });
  });
  return serve(app);
}
