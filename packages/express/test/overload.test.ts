import { createServer } from 'node:http';
import express from 'express';
import { Spillway } from 'spillway';
import { protect } from 'spillway/express';
import { listen, servers, spillwayOf, until } from '../../http/test/conformance/fixture';

const serve = servers();

test('a flood is shed, apart from critical and exempt requests, and then all are served again', async () => {
  const spillway = new Spillway({
    rules: { '/*': { shed: true }, '/checkout': { priority: 'critical' }, '/health': { exempt: true } },
  });
  const app = express().use(protect(spillway));
  app.get('/work', (_req, res) => {
    for (const end = performance.now() + 10; performance.now() < end;);
    res.end();
  });
  app.get(['/checkout', '/health'], (_req, res) => void res.end());
  const client = serve(await listen(createServer(app))).raw();

  // Three seconds of work, sent at once.
  const paths = Array.from({ length: 150 }, () => ['/work', '/work', '/checkout', '/health']).flat();
  for (const path of paths) client.send(`GET ${path}`);
  await until(() => client.statuses().length === paths.length);

  const statuses = client.statuses();
  const firstShed = statuses.indexOf(503);
  expect(firstShed).toBeGreaterThan(0);
  expect(paths[firstShed]).toBe('/work');
  expect(statuses[paths.indexOf('/checkout', firstShed)]).toBe(200);
  expect(statuses.filter((status, index) => paths[index] === '/health' && status !== 200)).toEqual([]);
  expect(client.text()).toContain('"reason":"shed"');

  const { refused } = spillway.stats()['/*'];
  const calmAt = performance.now() + 2000;
  await until(() => performance.now() > calmAt);
  for (let count = 0; count < 20; count++) expect(await client.ask('GET /work')).toBe(200);
  expect(spillway.stats()['/*'].refused).toBe(refused);
});

test.each([
  ['event streams take no slots of an adaptive limit', '/events', 0],
  ['requests with no answer yet do take them', '/hang', 200],
])('%s', async (_, path, refused) => {
  const { spillway, clock, stats } = spillwayOf({ '/*': { concurrency: 'adaptive' } });
  const app = express().use(protect(spillway));
  app.get('/events', (_req, res) => res.type('text/event-stream').flushHeaders());
  app.get('/hang', () => {});
  const { raw } = serve(await listen(createServer(app)));

  for (let sent = 100; sent <= 1200; sent += 100) {
    const client = raw();
    for (let count = 0; count < 100; count++) client.send(`GET ${path}`);
    await until(() => stats('/*').admitted + stats('/*').refused === sent);
    await clock.advance(100);
  }
  expect(stats('/*')).toMatchObject({ refused, inFlight: 1200 - refused });
});
