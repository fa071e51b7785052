import { ALGORITHMS, burst, by, guard, times } from './support/guard';
import { runScript } from './support/script';

function flood(api: Parameters<typeof burst>[0], keys: number) {
  return times(keys, (key) => burst(api, 1, by(`one-off ${key}`))).filter(Boolean).length;
}

describe.each(ALGORITHMS)('with %s', (algorithm) => {
  it('a flood frees no heavy user, locks out no new client, and warns once', () => {
    const rate = { limit: 5, window: '1h', per: 'caller', algorithm } as const;
    const { api, warnings } = guard({ rate }, { maxKeys: 100 });
    const heavyUsers = () => times(10, (user) => burst(api, 6, by(`heavy ${user}`)));
    heavyUsers();
    expect(flood(api, 5000)).toBe(5000);
    expect(heavyUsers()).toEqual(times(10, () => 0));
    expect(api.stats().keys).toBe(100);
    expect(warnings).toMatchObject([{ code: 'SPILLWAY_KEYS_FULL' }]);
  });

  it('idle keys make room without a warning', async () => {
    const { api, clock, warnings } = guard({ rate: { limit: 5, per: 'caller', algorithm } });
    for (let second = 0; second < 50; second++) {
      times(100, (key) => burst(api, 1, by(`${second} ${key}`)));
      await clock.advance(1000);
    }
    expect(api.stats().keys).toBeLessThan(400);
    expect(warnings).toEqual([]);
  });
});

it('keeps a ban and an open breaker through a flood', async () => {
  const { api, clock } = guard(
    { rate: { limit: 1, per: 'caller', ban: '1h' }, breaker: { errorCount: 1, per: 'caller' } },
    { maxKeys: 20 },
  );
  burst(api, 2, by('banned'));
  burst(api, 1, by('broken'), 'failure');
  await clock.advance(2000);
  flood(api, 1000);
  expect([api.tryEnter(by('banned')), api.tryEnter(by('broken'))]).toMatchObject([
    { reason: 'rate' },
    { reason: 'breaker' },
  ]);
  expect(api.stats().keys).toBeLessThanOrEqual(40);
});

it('tells apart long keys that differ only at the end', () => {
  const { api } = guard({ rate: { limit: 1, per: 'caller' } });
  expect(['a', 'b', 'a'].map((end) => burst(api, 1, by('x'.repeat(10_000) + end)))).toEqual([1, 1, 0]);
});

it('keeps neither a long key nor the text that a short one was cut from', () => {
  const grownMb = runScript(
    `const { randomBytes } = require('node:crypto');
     const { Spillway } = require('spillway');
     const api = new Spillway().resource('api', { rate: { limit: 1, window: '1h', per: 'caller' } });
     gc();
     const before = process.memoryUsage().heapUsed;
     for (let call = 0; call < 1000; call++) {
       const text = randomBytes(25_000).toString('hex');
       api.tryEnter({ attributes: { caller: call % 2 ? text : text.slice(0, 40) } });
     }
     gc();
     console.log((process.memoryUsage().heapUsed - before) / 1e6, api.stats().keys);`,
    ['--expose-gc'],
  );
  const [megabytes, keys] = grownMb.split(' ').map(Number);
  expect(keys).toBe(1000);
  expect(megabytes).toBeLessThan(5);
});
