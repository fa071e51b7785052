import type { Policy, Priority, ShedRule } from 'spillway';
import { AT_REST } from '../../src/overload/pressure';
import type { ProcessSample } from '../../src/overload/pressure';
import { Thresholds } from '../../src/overload/thresholds';
import { burst, guard, permitOf, refusalOf, times, track } from '../support/guard';

/** Returns a function that holds a sample for some seconds, and gives the percentage then shed of each priority. */
function under(rule: ShedRule) {
  const thresholds = new Thresholds();
  thresholds.configure(rule);
  let now = 0;
  const shed = (priority: Priority) => times(1000, () => thresholds.refuses(priority)).filter(Boolean).length;
  return (sample: Partial<ProcessSample>, seconds = 0.1) => {
    for (const end = now + seconds * 1000; now < end; now += 100)
      thresholds.update(now, { ...AT_REST, ...sample });
    return (['low', 'normal', 'critical'] as const).map((priority) => Math.round(shed(priority) / 10));
  };
}

test.each<[ShedRule, keyof ProcessSample, at: number, over: number]>([
  [{ eventLoopDelay: '100ms' }, 'eventLoopDelayMs', 100, 105],
  [{ cpu: 0.8 }, 'cpu', 0.8, 0.81],
  [{ memory: 0.8 }, 'memory', 0.8, 0.81],
  [{ load: 4 }, 'load', 4, 4.2],
])('just over %j, a fraction is shed, low priority first', (rule, measure, at, over) => {
  expect(under(rule)({ [measure]: at })).toEqual([0, 0, 0]);
  expect(under(rule)({ [measure]: over })).toEqual([50, 5, 0]);
});

test('critical calls go last, and some calls always pass', () => {
  expect(under({ load: 4 })({ load: 8 })).toEqual([100, 90, 0]);
  expect(under({ load: 4 })({ load: 400 })).toEqual([100, 90, 50]);
});

test('a measure without a threshold sheds nothing', () => {
  expect(under({ latency: '1s' })({ cpu: 1, memory: 1, load: 99, eventLoopDelayMs: 999 })).toEqual([0, 0, 0]);
});

test('memory that is never given back stops shedding, until it grows again', () => {
  const hold = under({ memory: 0.8 });
  expect(hold({ memory: 0.9 })).toEqual([100, 50, 0]);
  expect(hold({ memory: 0.9 }, 180)).toEqual([0, 0, 0]);
  expect(hold({ memory: 0.95 })).toEqual([100, 25, 0]);
  hold({ memory: 0.5 });
  expect(hold({ memory: 0.9 })).toEqual([100, 50, 0]);
});

describe('a latency threshold', () => {
  async function slowCalls(ms: number, policy?: Policy) {
    const guarded = guard({ shed: { latency: '100ms' }, ...policy });
    const permits = times(50, () => permitOf(guarded.api.tryEnter()));
    await guarded.clock.advance(ms);
    for (const permit of permits) permit.exit();
    return guarded;
  }

  test('sheds nothing up to its value', async () => {
    expect(burst((await slowCalls(100)).api, 100)).toBe(100);
  });

  test('sheds the same fraction of calls that have to queue', async () => {
    const { api, clock } = await slowCalls(150, { concurrency: { limit: 50, queue: 200 } });
    const calls = times(400, () => track(api.run(() => {})));
    await clock.advance(0);
    expect(calls.filter(({ state }) => state === 'resolved').length).toBeCloseTo(200, -1);
  });

  test('sheds a fraction, also after an edit, and stops once the slow calls are past', async () => {
    const { api, clock, edit } = await slowCalls(125);
    expect(burst(api, 102, undefined, 'ignored')).toBe(77);
    edit({ shed: { latency: '110ms' } });
    expect(refusalOf(api.tryEnter({ priority: 'low' }))).toMatchObject({ reason: 'shed', rule: 'shed' });
    await clock.advance(5000);
    expect(burst(api, 100)).toBe(100);
  });
});

test('with a ManualClock, the state of the machine sheds nothing', async () => {
  const { api, clock } = guard({ shed: { memory: 1e-9, cpu: 1e-9, load: 1e-9, eventLoopDelay: '0.001ms' } });
  for (let round = 0; round < 50; round++) {
    expect(burst(api, 100)).toBe(100);
    await clock.advance(100);
  }
});
