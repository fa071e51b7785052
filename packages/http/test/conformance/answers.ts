import type { Options } from './driver';
import { route } from './fixture';
import type { Start } from './fixture';

const routes = [route('get', '/a')];

function throwing(error: unknown) {
  return async () => {
    throw error;
  };
}

export function answers(start: Start) {
  test('a rate refusal is a 429 problem that says when to return, and echoes nothing', async () => {
    const { http, clock } = await start(
      { '/*': { rate: { name: 'api', limit: 1, window: '2s' } } },
      { routes },
    );
    await http
      .get('/a')
      .expect(200)
      .expect('RateLimit-Policy', '"api";q=1;w=2')
      .expect('RateLimit', '"api";r=0;t=2');
    await clock.advance(800);
    const { status, headers, body } = await http.get('/a?secret=1');
    expect(status).toBe(429);
    expect(headers).toMatchObject({
      'retry-after': '2',
      ratelimit: '"api";r=0;t=2',
      'x-earlier': 'yes',
      'cache-control': 'no-store',
    });
    expect(headers['content-type']).toMatch(/^application\/problem\+json/);
    expect(body).toEqual({ title: 'Too Many Requests', status: 429, reason: 'rate' });
    await clock.advance(1199);
    await http.get('/a').expect(429).expect('Retry-After', '1');
    await clock.advance(1);
    await http.get('/a').expect(200);
  });

  test.each([
    [{ degrade: true }, 503, 'degraded', '1'],
    [{ concurrency: 0 }, 503, 'concurrency', '1'],
    [{ concurrency: { limit: 0, per: 'ip' } }, 429, 'concurrency', '1'],
    [{ rate: { limit: 0 } }, 429, 'rate', '60'],
    [{ deny: { ip: '127.0.0.0/8' } }, 403, 'denied', undefined],
  ])('%j answers %i', async (policy, status, reason, retryAfter) => {
    const { http } = await start({ '/*': policy }, { routes });
    const response = await http.get('/a');
    expect([response.status, response.body.reason, response.headers['retry-after']]).toEqual([
      status,
      reason,
      retryAfter,
    ]);
  });

  test('headers list every rule under its own name, and leave out a window that is not whole seconds', async () => {
    const protect: Options = {
      resource: 'a',
      rate: [
        { limit: 5, window: '1m' },
        { name: 'a "b"\r\né', limit: 2, window: '1500ms' },
        { limit: 1, dryRun: true },
      ],
    };
    const { http } = await start(
      { '/*': { rate: { limit: 5, window: '1m' } } },
      { routes: [route('get', '/a', { protect })] },
    );
    const { headers } = await http.get('/a');
    const odd = '"a \\"b\\"%0d%0a%c3%a9"';
    expect(headers['ratelimit-policy']).toBe(`"5-in-1m";q=5;w=60, "5-in-1m-2";q=5;w=60, ${odd};q=2`);
    expect(headers.ratelimit).toBe(`"5-in-1m";r=4;t=60, "5-in-1m-2";r=4;t=60, ${odd};r=1;t=2`);
  });

  test('legacy headers show the tightest rule', async () => {
    const { http } = await start(
      { '/*': { rate: [{ limit: 9 }, { limit: 3, window: '1h' }] } },
      { options: { headers: 'legacy' }, routes },
    );
    const { headers } = await http.get('/a');
    expect(headers).toMatchObject({ 'x-ratelimit-limit': '3', 'x-ratelimit-remaining': '2' });
    expect(Number(headers['x-ratelimit-reset']) - Date.now() / 1000).toBeCloseTo(3600, -2);
    expect(headers.ratelimit).toBeUndefined();
  });

  test('headers: false holds for later protects, and keeps Retry-After', async () => {
    const app = {
      options: { headers: false as const },
      routes: [route('get', '/a', { protect: { resource: 'a', rate: { limit: 1 } } })],
    };
    const { http } = await start({}, app);
    expect((await http.get('/a')).headers.ratelimit).toBeUndefined();
    await http.get('/a').expect(429).expect('Retry-After', '1');
  });

  test('an app-wide fallback answers 200 and no-store, but never a denied caller', async () => {
    const options: Options = { fallback: ({ reason, status }) => ({ body: { reason, status } }) };
    const { http, stats } = await start(
      { '/*': { degrade: true, deny: { 'query.bad': true } } },
      { options, routes },
    );
    const { status, body, headers } = await http.get('/a');
    expect([status, body, headers['cache-control'], headers['retry-after']]).toEqual([
      200,
      { reason: 'degraded', status: 503 },
      'no-store',
      undefined,
    ]);
    await http.get('/a?bad=1').expect(403);
    expect(stats('/*').fallbacks).toBe(1);
  });

  test('a fallback may set the status and its own caching', async () => {
    const fallback: Options['fallback'] = async ({ status }) => ({
      status,
      headers: { 'Cache-Control': 'max-age=5' },
      body: { own: true },
    });
    const { http } = await start(
      {},
      { routes: [route('get', '/a', { protect: { resource: 'a', rate: { limit: 0 }, fallback } })] },
    );
    await http
      .get('/a')
      .expect(429, { own: true })
      .expect('Cache-Control', 'max-age=5')
      .expect('Retry-After', '60');
  });

  test("a fallback catches the handler's throw, which is still a failure", async () => {
    const protect: Options = { resource: 'a', fallback: ({ message }) => ({ body: { message } }) };
    const { http, stats } = await start(
      {},
      { routes: [route('get', '/a', { protect, handle: throwing(new Error('down')) })] },
    );
    await http.get('/a').expect(200, { message: 'down' }).expect('Content-Type', /json/);
    expect(stats('a')).toMatchObject({ failed: 1, fallbacks: 1 });
  });

  test('a thrown 4xx gets no fallback and is no failure', async () => {
    const protect: Options = { resource: 'a', fallback: () => ({ body: {} }) };
    const handle = throwing(Object.assign(new Error('no such order'), { status: 404 }));
    const { http, stats } = await start({}, { routes: [route('get', '/a', { protect, handle })] });
    await http.get('/a').expect(404);
    expect(stats('a')).toMatchObject({ failed: 0, fallbacks: 0 });
  });

  test('a caller denied inside the handler gets no fallback', async () => {
    const protect: Options = { resource: 'a', fallback: () => ({ body: {} }) };
    const handle = () => app.spillway.resource('inner').run(() => ({ body: {} }));
    const app = await start(
      { inner: { allow: { caller: 'x' } } },
      { routes: [route('get', '/a', { protect, handle })] },
    );
    await app.http.get('/a').expect(403);
  });

  test("a fallback's throw goes to the framework's error handling", async () => {
    const protect: Options = {
      resource: 'a',
      degrade: true,
      fallback: throwing(Object.assign(new Error('tea'), { status: 418 })),
    };
    const { http } = await start({}, { routes: [route('get', '/a', { protect })] });
    await http.get('/a').expect(418);
  });
}
