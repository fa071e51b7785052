import type { Options, RouteSpec } from './driver';
import { held, route, until } from './fixture';
import type { Start } from './fixture';

const logins = {
  resource: 'login',
  rate: { limit: 5, window: '15m', per: 'ip', count: 'failures' },
} as const;
const breaker = { errorCount: 2, openFor: '5s' } as const;

const asTold: RouteSpec['handle'] = ({ req }) => {
  if (req.headers['x-status'] === 'throw') throw new Error('broken');
  return { status: Number(req.headers['x-status'] ?? 200), body: {} };
};
const told = (...statuses: (number | string)[]) =>
  statuses.map((status): [string, string] => ['GET /a', `x-status: ${status}`]);

export function outcomes(start: Start) {
  test('a 5xx and a rendered throw open a breaker, a 4xx does not, and a probe closes it', async () => {
    const { statuses, clock, stats } = await start(
      { '/*': { breaker } },
      { routes: [route('get', '/a', { handle: asTold })] },
    );
    expect(await statuses(...told(404, 429, 404, 502, 'throw', 200))).toEqual([404, 429, 404, 502, 500, 503]);
    await clock.advance(5000);
    expect(await statuses(...told(200, 200))).toEqual([200, 200]);
    expect(stats('/*').breaker).toBe('closed');
  });

  test("a later protect's 503 is nothing to an earlier breaker", async () => {
    const { statuses, stats } = await start(
      { '/*': { breaker } },
      { routes: [route('get', '/a', { protect: { resource: 'a', degrade: true } })] },
    );
    await statuses('GET /a', 'GET /a', 'GET /a');
    expect(stats('/*')).toMatchObject({ breaker: 'closed', failed: 0 });
    await until(() => stats('/*').inFlight === 0);
  });

  test('a client that leaves is nothing to a breaker, and no success to count: failures', async () => {
    const { calls, handle } = held();
    const protect = { ...logins, rate: { ...logins.rate, limit: 2 }, breaker };
    const { raw, stats, statuses } = await start({}, { routes: [route('get', '/a', { protect, handle })] });
    for (const index of [0, 1]) {
      const client = raw().send('GET /a');
      await until(() => calls.length > index);
      client.socket.destroy();
      await until(() => calls[index].signal.aborted);
      calls[index].end({ status: 200, body: {} });
    }
    await until(() => stats('login').inFlight === 0);
    expect(stats('login')).toMatchObject({ breaker: 'closed', failed: 0 });
    expect(await statuses('GET /a')).toEqual([429]);
  });

  test.each([
    [401, 50, 429],
    [302, 50, 429],
    [200, 20, 200],
  ])(
    'logins that answer %i, %i at once: 5 reach the handler, and the next gets %i',
    async (status, count, next) => {
      const { calls, handle } = held();
      const { raw, stats } = await start({}, { routes: [route('get', '/a', { protect: logins, handle })] });
      for (let sent = 0; sent < count; sent++) raw().send('GET /a');
      await until(() => stats('login').refused === count - 5 && calls.length === 5);
      for (const call of calls) call.end({ status, body: {} });
      await until(() => stats('login').inFlight === 0);
      const client = raw().send('GET /a');
      await until(() => calls.length > 5 || client.statuses().length > 0);
      calls[5]?.end();
      await until(() => client.statuses().length > 0);
      expect(client.statuses()).toEqual([next]);
    },
  );

  test('succeeded replaces the test of success', async () => {
    const protect: Options = {
      ...logins,
      rate: { ...logins.rate, limit: 1 },
      succeeded: (_req, res) => res.statusCode === 303,
    };
    const { statuses } = await start({}, { routes: [route('get', '/a', { protect, handle: asTold })] });
    expect(await statuses(...told(303, 303, 200, 303))).toEqual([303, 303, 200, 429]);
  });

  test('a promise from succeeded is no success', async () => {
    const protect: Options = {
      ...logins,
      rate: { ...logins.rate, limit: 1 },
      succeeded: () => Promise.resolve(false) as never,
    };
    const { statuses, codes } = await start(
      {},
      { routes: [route('get', '/a', { protect, handle: asTold })] },
    );
    expect([await statuses(...told(401, 401)), codes()]).toEqual([[401, 429], ['SPILLWAY_OPTION_THREW']]);
  });

  test("a fallback's 200 is no success to count: failures", async () => {
    const protect: Options = { resource: 'a', fallback: () => ({ body: {} }) };
    const { statuses } = await start(
      { '/*': { rate: { limit: 1, count: 'failures' } } },
      { routes: [route('get', '/a', { protect, handle: asTold })] },
    );
    expect(await statuses(...told('throw', 200))).toEqual([200, 429]);
  });
}
