import { setTimeout as delay } from 'node:timers/promises';
import fc from 'fast-check';
import { ManualClock, Spillway } from 'spillway';
import { burst, never, refusalOf, sleep, times } from './support/guard';
import { runScript } from './support/script';

afterEach(() => jest.restoreAllMocks());

describe('ManualClock', () => {
  it('rings each alarm that was not cancelled at its time, first come first among equals', async () => {
    const alarms = fc.array(fc.record({ time: fc.nat(20), cancelled: fc.boolean() }), { size: 'medium' });
    const property = fc.asyncProperty(alarms, async (wanted) => {
      const clock = new ManualClock();
      const rung: number[][] = [];
      const set = wanted.map(({ time }, index) => clock.at(time, () => rung.push([clock.now(), index])));
      for (const [index, { cancelled }] of wanted.entries()) if (cancelled) set[index].cancel();
      await clock.advance(20);
      const kept = wanted.flatMap(({ time, cancelled }, index) => (cancelled ? [] : [[time, index]]));
      expect(rung).toEqual(kept.toSorted(([a], [b]) => a - b));
    });
    await fc.assert(property, { seed: 1 });
  });

  it('runs the promises of one alarm before the next', async () => {
    const clock = new ManualClock();
    const chain = sleep(clock, 10)
      .then(() => sleep(clock, 10))
      .then(() => clock.now());
    await clock.advance(100);
    expect([await chain, clock.now()]).toEqual([20, 100]);
  });

  it('does not go back', async () => {
    await expect(new ManualClock().advance(-1)).rejects.toThrow(RangeError);
  });
});

describe('the system clock', () => {
  it('does not ring a 30-day timeout at once, and rings a shorter one set later', async () => {
    const spillway = new Spillway({ rules: { long: { timeout: '30d' }, short: { timeout: '5ms' } } });
    const long = spillway.resource('long').run(() => delay(40, 'done'));
    await expect(spillway.resource('short').run(never)).rejects.toMatchObject({ reason: 'timeout' });
    expect(await long).toBe('done');
  });

  it('never gives a turn early', async () => {
    const api = new Spillway().resource('api', { rate: { limit: 100, algorithm: 'leaky-bucket' } });
    const start = performance.now();
    const waits = await Promise.all(times(5, () => api.run(() => performance.now() - start)));
    expect(waits.filter((ms, turn) => ms < turn * 10 - 0.01)).toEqual([]);
  });

  it.each([1, -1])('ignores a wall clock that jumps %d days', (days) => {
    const api = new Spillway().resource('api', { rate: { limit: 1, window: '1h' } });
    burst(api, 1);
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + days * 86_400_000);
    expect(Math.round(refusalOf(api.tryEnter()).retryAfterMs / 3_600_000)).toBe(1);
  });

  it('aligns fixed windows to the wall clock', () => {
    jest.spyOn(Date, 'now').mockReturnValue(Date.UTC(2030, 0, 1, 18));
    const api = new Spillway().resource('api', {
      rate: { limit: 1, window: '1d', algorithm: 'fixed-window' },
    });
    burst(api, 1);
    expect(refusalOf(api.tryEnter()).retryAfterMs / 3_600_000).toBeCloseTo(6, 1);
  });
});

describe('a process', () => {
  it('exits after its calls, without close', () => {
    const printed = runScript(
      `const { Spillway } = require('spillway');
       const api = new Spillway().resource('api', {
         rate: { limit: 2, window: '30d', per: 'id', ban: '30d' },
         concurrency: { limit: 1, queue: 1, maxWait: '30d' },
         breaker: { errorCount: 1, openFor: '30d' },
         timeout: '30d',
       });
       const calls = [api.run(() => 1), api.run(() => Promise.reject(2)), api.run(() => 3)];
       Promise.allSettled(calls).then(() => console.log(api.stats().breaker));`,
    );
    expect(printed).toBe('open');
  });

  it('stays for a caller that awaits a turn, a retry or a timeout', () => {
    const printed = runScript(
      `const { Spillway } = require('spillway');
       const api = new Spillway().resource('api', {
         rate: { limit: 5, algorithm: 'leaky-bucket' }, timeout: '10ms', retry: 1,
       });
       api.run(() => new Promise(() => {})).catch((error) => console.log(error.reason, api.stats().admitted));`,
    );
    expect(printed).toBe('timeout 2');
  });
});
