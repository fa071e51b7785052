import { Redis } from 'ioredis';
import { createClient } from 'redis';
import { Spillway } from 'spillway';
import type { Policy } from 'spillway';
import { RedisStore } from 'spillway/redis';
import { describeWith } from '../../../test-support/describe-with';
import { HOST, RedisServer } from '../../../test-support/redis-server';
import { until } from '../../../test-support/until';
import { as, burst, instance, io, newPrefix, nodeRedis, SINGLE } from './support';

const FIVE: Policy = { rate: { limit: 5, window: '1h', per: 'caller' } };

describeWith('redis-server', 'RedisStore', () => {
  let server: RedisServer;
  beforeAll(async () => (server = await RedisServer.start()));
  beforeEach(() => server.command('FLUSHALL'));
  afterAll(() => server.stop());

  const connect = () => SINGLE.ioredis(server.port);
  const counters = () => server.command<string[]>('KEYS', '*v1:????????????:*');
  const socket = () => ({ host: HOST, port: server.port });

  describe.each(
    Object.entries({
      ...SINGLE,
      'ioredis, lazy, with no offline queue': () =>
        io(new Redis({ ...socket(), lazyConnect: true, enableOfflineQueue: false })),
      'ioredis on RESP2, with keyPrefix and auto-pipelining': () =>
        io(new Redis({ ...socket(), protocol: 2, keyPrefix: 'a[p]p*:', enableAutoPipelining: true })),
      'node-redis on RESP2, with keyPrefix': () =>
        nodeRedis(createClient({ socket: socket(), RESP: 2, keyPrefix: 'app:' })),
    }),
  )('through %s', (_name, client) => {
    test('the first calls are exact while the clients connect, and so are those after a script flush', async () => {
      const prefix = newPrefix();
      const pair = [1, 2].map(() => instance(client(server.port), FIVE, { prefix }));
      for (const caller of ['a', 'b']) {
        const [first, second] = await Promise.all(pair.map(({ api }) => burst(api, 100, as(caller))));
        expect(first + second).toBe(5);
        await server.command('SCRIPT', 'FLUSH');
      }
      expect(pair.flatMap(({ events }) => events)).toEqual([]);
    });

    test('a reset of all keys scans, and spares other rules and prefixes', async () => {
      const shared = client(server.port);
      const { api, spillway } = instance(shared, FIVE, { prefix: 'a*' });
      await Promise.all(Array.from({ length: 2500 }, (_, index) => api.enter(as(`é${index}`))));
      const [name] = await counters();
      await spillway.resource('other', FIVE).enter(as(name));
      await instance(shared, FIVE, { prefix: 'ab' }).api.enter(as('a'));
      const keysCalls = await server.calls('keys');
      await api.reset();
      expect(await server.calls('keys')).toBe(keysCalls);
      expect(await counters()).toHaveLength(2);
    });
  });

  test('a lazy client is left for its owner to connect', async () => {
    const client = io(new Redis({ ...socket(), lazyConnect: true }));
    const { api } = instance(client, FIVE);
    await client.connect();
    expect(await burst(api, 9)).toBe(5);
  });

  test("a turn's calls go in a few scripts of bounded size", async () => {
    const { api } = instance(connect(), FIVE);
    await api.enter();
    const before = await server.calls('evalsha');
    await Promise.all(Array.from({ length: 320 }, (_, index) => api.enter(as(`${index}`))));
    const scripts = (await server.calls('evalsha')) - before;
    expect(scripts).toBeGreaterThanOrEqual(10);
    expect(scripts).toBeLessThan(25);
  });

  test("a flood does not reach Redis, and soon sees another instance's reset", async () => {
    const [{ api }, other] = [1, 2].map(() => instance(connect(), FIVE, { prefix: 'flood:' }));
    const before = await server.calls('getrange');
    for (let call = 0; call < 5000; call++) await api.enter(as('a'));
    expect((await server.calls('getrange')) - before).toBeLessThan(250);
    await other.api.reset({ caller: 'a' });
    await until(async () => (await api.enter(as('a'))).ok);
  });

  test('no text of a user or resource meets another key', async () => {
    const { api, spillway } = instance(connect(), { rate: { limit: 1, window: '1h', per: 'caller' } });
    const texts = [
      '\ud800',
      '\ud801',
      '\udc00',
      '\ufffd',
      '%d800',
      '{',
      '%007b',
      '😀',
      '\0',
      ':',
      '',
      'x'.repeat(999),
    ];
    for (const text of texts) {
      expect(await burst(api, 2, as(text))).toBe(1);
      expect(await burst(spillway.resource(`api${text}:`, { rate: { limit: 1, window: '1h' } }), 2)).toBe(1);
    }
    expect(await counters()).toHaveLength(2 * texts.length);
  });

  test.each([
    [{ limit: 1, window: '1h' }, 1.01 * 36e5],
    [{ limit: 1, window: '1m', ban: '30d' }, 30 * 864e5],
    [{ limit: 1, window: '1h', algorithm: 'token-bucket', burst: 10 }, 2 * 36e5],
    [{ limit: 1, window: '1h', algorithm: 'leaky-bucket' }, 36e5],
    [{ limit: 1, window: '999999999d' }, 1e15],
  ] as const)('the key of %j lives for %d ms', async (rate, lifeMs) => {
    await burst(instance(connect(), { rate }).api, 2);
    const [name] = await counters();
    expect(await server.command('PTTL', name)).toBeCloseTo(lifeMs, -4);
    for (const key of await server.command<string[]>('KEYS', '*')) {
      expect(key).toContain(':v1:');
      expect(await server.command('PTTL', key)).toBeGreaterThan(0);
    }
  });

  test('a counter that something else has overwritten starts afresh', async () => {
    const { api, events } = instance(connect(), FIVE);
    for (const [spoil, junk] of [
      ['SET', 'junk'],
      ['SET', 'junk'.repeat(25)],
      ['LPUSH', 'junk'],
    ]) {
      await api.enter();
      const [name] = await counters();
      await server.command('DEL', name);
      await server.command(spoil, name, junk);
      expect(await burst(api, 6)).toBe(5);
    }
    expect(events).toEqual([]);
  });

  test('close sends the refunds that are due, and leaves the client open and as it was', async () => {
    const policy: Policy = { rate: { limit: 1, window: '1h', count: 'failures' } };
    const client = connect();
    await client.ping();
    const listeners = client.eventNames().map((event) => client.listenerCount(event));
    const { api, spillway } = instance(client, policy, { prefix: 'close:' });
    await api.run(() => {});
    await spillway.close();
    expect(client.eventNames().map((event) => client.listenerCount(event))).toEqual(listeners);
    expect(await burst(instance(client, policy, { prefix: 'close:' }).api, 2)).toBe(1);
  });

  test.each([
    [{ timeout: 100 }, "timeout: 100 has no unit. Write '100s' for seconds or '100ms'"],
    [{ timeout: '0ms' }, "timeout must be '1ms' or more"],
    [{ onOutage: 'open' }, "onOutage must be 'local', 'allow' or 'refuse'"],
    [{ prefx: 'a' }, "Did you mean 'prefix'?"],
    [{ prefix: 5 }, 'prefix must be text'],
    [{ prefix: 'a{}' }, 'hash tags'],
  ])('refuses the options %j', (options, message) => {
    const client = io(new Redis({ ...socket(), lazyConnect: true }));
    expect(() => new RedisStore(client, options as any)).toThrow(message);
  });

  test('refuses what is not a client, without showing a password', () => {
    expect(() => new RedisStore('redis://:secret@host' as any)).toThrow(
      /takes a client .* but got a value of type string$/,
    );
    expect(() => new RedisStore(Promise.resolve() as any)).toThrow('Await it first');
  });

  test('serves one Spillway', () => {
    const { store } = instance(connect(), {});
    expect(() => new Spillway({ store })).toThrow('belongs to another Spillway');
  });
});
