import fc from 'fast-check';
import { ManualClock } from 'spillway';
import { registryOf } from 'spillway/internal/core';
import { Top } from '../src/top';
import { call, fixtures, useFakeTimers } from './support';

const { watch } = fixtures();
useFakeTimers();

/** A rule with many keys, on a machine where reading one takes a microsecond. */
async function crowded(keys: number) {
  const rules = { api: { rate: { limit: 50, window: '1h', per: 'param.id' } } } as const;
  const watched = await watch({ rules, clock: new ManualClock() });
  for (let id = 0; id < keys; id++) call(watched.spillway, 'api', id === 777 ? 60 : 1, { 'param.id': id });

  const scanned = { keys: 0, passes: 0 };
  const [gate] = registryOf(watched.spillway, 'test').resources.get('api')!.live.rates;
  const inspect = gate.inspect.bind(gate);
  gate.inspect = function* () {
    scanned.passes++;
    for (const state of inspect()) {
      scanned.keys++;
      yield state;
    }
  };
  const idleMs = performance.now.bind(performance);
  performance.now = () => idleMs() + scanned.keys / 1000;
  return { ...watched, scanned };
}

test('250,000 keys are read in slices of a few milliseconds, once for all viewers', async () => {
  const { look, scanned } = await crowded(250_000);
  await Promise.all([look(), look(), look()]);
  const slices = [scanned.keys];
  for (let ms = 0; ms < 2000; ms++) {
    const before = scanned.keys;
    jest.advanceTimersByTime(1);
    slices.push(scanned.keys - before);
  }
  expect(Math.max(...slices)).toBeLessThan(3000);
  expect((await look()).hotKeys[0]).toMatchObject({ key: 'param.id 777', used: 50, refused: 10 });
  // A quarter of a second's work has earned five seconds of rest.
  expect(scanned).toEqual({ keys: 250_000, passes: 1 });
});

test('nothing is scanned while nobody looks, and what was found long ago is not shown', async () => {
  const { look, scanned } = await crowded(5000);
  jest.advanceTimersByTime(60_000);
  expect(scanned.passes).toBe(0);
  await look();
  jest.advanceTimersByTime(100);
  expect((await look()).hotKeys).not.toEqual([]);
  jest.advanceTimersByTime(60_000);
  expect(scanned.passes).toBe(1);
  expect((await look()).hotKeys).toEqual([]);
});

test('a pass ends though keys arrive faster than it reads them', async () => {
  const { spillway, look } = await crowded(5000);
  await look();
  for (let round = 0; round < 6; round++) {
    for (let id = 0; id < 10_000; id++) call(spillway, 'api', 1, { 'param.id': `${round}-${id}` });
    jest.advanceTimersByTime(6);
  }
  expect((await look()).hotKeys).not.toEqual([]);
});

test('Top keeps what sorting everything would', () => {
  const property = fc.property(fc.array(fc.integer()), fc.integer({ min: 1, max: 8 }), (numbers, size) => {
    const top = new Top<number>(size, (a, b) => b - a);
    for (const number of numbers) top.offer(number);
    expect(top.list((one) => one)).toEqual({
      items: numbers.toSorted((a, b) => b - a).slice(0, size),
      count: numbers.length,
    });
  });
  fc.assert(property, { seed: 7 });
});
