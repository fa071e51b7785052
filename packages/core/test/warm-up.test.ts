import type { ManualClock, Resource } from 'spillway';
import { ALGORITHMS, burst, by, guard, refusalOf } from './support/guard';

/** Offers more than the limit, and returns how many calls were admitted in each second. */
async function saturate(
  { api, clock }: { api: Resource; clock: ManualClock },
  limit: number,
  seconds: number,
) {
  const admitted = Array.from({ length: seconds }, () => 0);
  const start = clock.now();
  const count = () => {
    const second = Math.floor((clock.now() - start) / 1000);
    if (second < seconds) admitted[second]++;
  };
  for (let tick = 0; tick < seconds * 50; tick++) {
    for (let call = 0; call < (limit * 1.2) / 50; call++) {
      void api.enter().then((answer) => answer.ok && count());
    }
    await clock.advance(20);
  }
  return admitted;
}

function expectNear(actual: number[], wanted: number[], tolerance: number) {
  const snapped = actual.map((value, index) =>
    Math.abs(value / wanted[index] - 1) <= tolerance ? wanted[index] : value,
  );
  expect(snapped).toEqual(wanted);
}

const CURVE = [35, 35, 38, 40, 43, 47, 52, 57, 68, 85, 100, 100];

describe.each(ALGORITHMS)('%s', (algorithm) => {
  // A token bucket starts full, so its first second has its burst as well as its rate.
  const start = algorithm === 'token-bucket' ? 2 : 1;

  it('follows the curve at 100 a second, and is cold again after idling as long', async () => {
    const parts = guard({ rate: { limit: 100, warmUp: '10s', algorithm } });
    expectNear(await saturate(parts, 100, 12), CURVE.with(0, 35 * start), 0.07);
    await parts.clock.advance(10_000);
    expectNear(await saturate(parts, 100, 2), [35 * start, 35], 0.07);
  });

  it('admits from the start at 2 a second, and reaches 2', async () => {
    const admitted = await saturate(guard({ rate: { limit: 2, warmUp: '10s', algorithm } }), 2, 15);
    expect(admitted[0]).toBe(1);
    expect(admitted.slice(-3)).toEqual([2, 2, 2]);
  });

  it('goes from a third to all of 9,000 a second', async () => {
    const admitted = await saturate(guard({ rate: { limit: 9000, warmUp: '2s', algorithm } }), 9000, 4);
    expect(admitted[0]).toBeGreaterThanOrEqual(3000 * start);
    expect(admitted[0]).toBeLessThan(4000 * start);
    expectNear([admitted[3]], [9000], 0.02);
  });
});

it('starts a token bucket with a third of its burst', () => {
  const { api } = guard({ rate: { limit: 30, burst: 90, algorithm: 'token-bucket', warmUp: '10s' } });
  expect(burst(api, 90)).toBe(30);
});

it('cools part of the way in a short pause', async () => {
  const parts = guard({ rate: { limit: 100, warmUp: '10s' } });
  await saturate(parts, 100, 11);
  await parts.clock.advance(4000);
  expectNear([burst(parts.api, 100)], [CURVE[6]], 0.05);
});

it('stays cold under a trickle', async () => {
  const { api, clock } = guard({ rate: { limit: 100, warmUp: '10s' } });
  for (let second = 0; second < 60; second++) {
    burst(api, 5);
    await clock.advance(1000);
  }
  expect(burst(api, 100)).toBe(34);
});

it('is not warmed by a cost that could never be admitted', async () => {
  const { api, clock } = guard({ rate: { limit: 100, warmUp: '10s' } });
  expect(burst(api, 1, { cost: 1e9 })).toBe(0);
  await clock.advance(60_000);
  expect(burst(api, 100)).toBe(34);
});

it('allows for cooling in retryAfterMs, also when another rule refuses', async () => {
  const parts = guard({
    rate: [
      { limit: 30, warmUp: '1s', algorithm: 'token-bucket', burst: 300 },
      { limit: 1, window: '5s', when: { caller: 'a' } },
    ],
  });
  const call = by('a');
  await saturate(parts, 30, 3);
  burst(parts.api, 300);
  await parts.clock.advance(100);
  expect(burst(parts.api, 2, call)).toBe(1);
  await parts.clock.advance(refusalOf(parts.api.tryEnter(call)).retryAfterMs);
  expect(burst(parts.api, 1, call)).toBe(1);
});

it('stays warm when the limit is edited', async () => {
  const parts = guard({ rate: { limit: 100, warmUp: '10s' } });
  await saturate(parts, 100, 11);
  parts.edit({ rate: { limit: 200, warmUp: '10s' } });
  expectNear((await saturate(parts, 200, 2)).slice(1), [200], 0.02);
});
