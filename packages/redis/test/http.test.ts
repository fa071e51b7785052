import express from 'express';
import request from 'supertest';
import { protect } from 'spillway/express';
import type { RedisStoreOptions } from 'spillway/redis';
import { describeWith } from '../../../test-support/describe-with';
import { instance, ownServer, SINGLE } from './support';

function app(port: number, options: RedisStoreOptions) {
  const { spillway } = instance(SINGLE.ioredis(port), {}, options);
  spillway.setRules({ '/*': { rate: { name: 'all', limit: 3, window: '1h', per: 'ip' } } });
  const once = protect(spillway, { resource: 'once', rate: { limit: 1, window: '1h' } });
  return request(
    express()
      .use(protect(spillway))
      .get('/', (_req, res) => res.end())
      .get('/once', once, (_req, res) => res.end()),
  );
}

describeWith('redis-server', 'behind Express', () => {
  test('RateLimit counts down across instances', async () => {
    const { port } = await ownServer();
    const [a, b] = [1, 2].map(() => app(port, { prefix: 'web:' }));
    await a
      .get('/')
      .expect(200)
      .expect('RateLimit-Policy', '"all";q=3;w=3600')
      .expect('RateLimit', '"all";r=2;t=3600');
    await b
      .get('/')
      .expect(200)
      .expect('RateLimit', /^"all";r=1;t=3\d{3}$/);
    await a.get('/').expect(200).expect('RateLimit', /;r=0;/);
    await b
      .get('/')
      .expect(429)
      .expect('RateLimit', /;r=0;/)
      .expect('Retry-After', /^3\d{3}$/);
  });

  test("a route's refusal gives back what the app-wide rule took", async () => {
    const one = app((await ownServer()).port, {});
    for (const status of [200, 429, 429, 429]) await one.get('/once').expect(status);
    await one.get('/').expect(200).expect('RateLimit', /;r=1;/);
  });

  test.each([
    ['local', [200, 200, 429]],
    ['allow', [200, 200, 200]],
    ['refuse', [503, 503, 503]],
  ] as const)("with Redis frozen and onOutage: '%s', the answers are %j", async (onOutage, statuses) => {
    const server = await ownServer();
    const one = app(server.port, { timeout: '400ms', onOutage });
    await one.get('/').expect(200);
    server.freeze();
    for (const status of statuses) await one.get('/').expect(status);
  });
});
