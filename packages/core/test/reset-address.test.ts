import express from 'express';
import { protect } from 'spillway/express';
import request from 'supertest';
import { guard } from './support/guard';

it.each([
  ['::ffff:192.0.2.1', undefined],
  ['2001:db8:1:1::1', undefined],
  ['2001:db8:1:1::1', 64],
])(
  'resets the client %s by the address that the framework shows, with ipv6Prefix %s',
  async (ip, ipv6Prefix) => {
    const { api, spillway } = guard({ rate: { limit: 1, per: 'ip' } });
    const app = express().set('trust proxy', 1);
    app.use(protect(spillway, { resource: 'api', ipv6Prefix }), (_req, res) => res.end());
    const status = async (client: string) =>
      (await request(app).get('/').set('X-Forwarded-For', client)).status;
    await Promise.all([status(ip), status('192.0.2.9')]);
    await api.reset({ ip });
    expect([await status(ip), await status(ip), await status('192.0.2.9')]).toEqual([200, 429, 429]);
  },
);
