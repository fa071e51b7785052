import { getEventListeners } from 'node:events';
import fc from 'fast-check';

import type { Policy } from 'spillway';
import { by, fail, guard, sleep, times, track } from './support/guard';

const SEEDED = { seed: 20_270_104, numRuns: Number(process.env.PROPERTY_RUNS ?? 200) };

const QUEUE_MS = 300;
const TURN_MS = 200;

const anyTerms = fc.record({
  pace: fc.constantFrom(10, 25, 100),
  slots: fc.integer({ min: 1, max: 3 }),
  queue: fc.integer({ min: 1, max: 6 }),
  perCaller: fc.boolean(),
  errorCount: fc.constantFrom(2, 5, 1000),
  timeoutMs: fc.constantFrom(30, 150),
  retry: fc.constantFrom(0, 0, 1),
});
type Terms = typeof anyTerms extends fc.Arbitrary<infer T> ? T : never;

function policyOf({ pace, slots, queue, perCaller, errorCount, timeoutMs, retry }: Terms): Policy {
  const line = { queue, maxWait: `${QUEUE_MS}ms` } as const;
  return {
    rate: { limit: pace, algorithm: 'leaky-bucket', maxWait: `${TURN_MS}ms` },
    concurrency: [{ limit: slots, ...line }, ...(perCaller ? [{ limit: 1, per: 'caller', ...line }] : [])],
    breaker: { errorCount, openFor: '150ms' },
    timeout: `${timeoutMs}ms`,
    retry,
  };
}

const anyCall = fc.record({
  caller: fc.constantFrom('a', 'b', 'c'),
  workMs: fc.nat(200),
  fails: fc.boolean(),
  signal: fc.nat(7),
});
const anySteps = fc.array(
  fc.oneof(
    { weight: 8, arbitrary: anyCall },
    { weight: 4, arbitrary: fc.record({ wait: fc.nat(100) }) },
    { weight: 2, arbitrary: fc.record({ abort: fc.nat(7) }) },
    { weight: 1, arbitrary: fc.record({ edit: anyTerms }) },
  ),
  { minLength: 20, maxLength: 100, size: 'max' },
);

it('settles every call once, returns every slot and leaves nothing behind, under aborts and edits', async () => {
  const property = fc.asyncProperty(anyTerms, anySteps, async (first, steps) => {
    const { api, clock, edit, warnings } = guard(policyOf(first));
    const controllers = times(8, () => new AbortController());
    const calls: { signal: AbortSignal; fallback: jest.Mock; result: ReturnType<typeof track> }[] = [];
    const faults: string[] = [];
    let running = 0;
    let mostSlots = first.slots;

    function call(
      { caller, workMs, fails }: { caller: string; workMs: number; fails: boolean },
      signal: AbortSignal,
    ) {
      const madeAt = clock.now();
      const fallback = jest.fn();
      async function work({ attempt }: { attempt: number }) {
        if (signal.aborted || fallback.mock.calls.length > 0) faults.push('ran after it was answered');
        if (++running > mostSlots) faults.push('ran without a slot');
        // A turn may come before the queue, and again after it.
        if (attempt === 1 && clock.now() - madeAt > QUEUE_MS + 2 * TURN_MS + 1) faults.push('starved');
        await sleep(clock, workMs);
        running--;
        if (fails) fail();
      }
      calls.push({ signal, fallback, result: track(api.run(work, { ...by(caller), signal, fallback })) });
    }

    for (const step of steps) {
      if ('caller' in step) call(step, controllers[step.signal].signal);
      else if ('wait' in step) await clock.advance(step.wait);
      else if ('edit' in step) {
        mostSlots = Math.max(mostSlots, step.edit.slots);
        edit(policyOf(step.edit));
      } else {
        const [aborted] = controllers.splice(step.abort, 1, new AbortController());
        aborted.abort();
        await clock.advance(0);
        const left = calls.filter(({ signal }) => signal === aborted.signal);
        expect(left.map(({ result }) => result.state)).not.toContain('pending');
        expect(api.stats().inFlight).toBe(running);
      }
    }
    await clock.advance(2500);

    expect([faults, warnings, clock.pending]).toEqual([[], [], 0]);
    expect(api.stats()).toMatchObject({ inFlight: 0, waiting: 0 });
    for (const { signal, fallback, result } of calls) {
      expect(result.state).not.toBe('pending');
      if (result.state === 'rejected') expect(result.error).toBe(signal.reason);
      expect(fallback.mock.calls.length).toBeLessThanOrEqual(result.state === 'rejected' ? 0 : 1);
      expect(getEventListeners(signal, 'abort')).toEqual([]);
    }
    edit({ concurrency: 3 });
    expect(times(4, () => api.tryEnter().ok)).toEqual([true, true, true, false]);
  });
  await fc.assert(property, SEEDED);
});

it('keeps the pace behind a queue, and serves every call that can wait', async () => {
  const anyCalls = fc.array(fc.record({ gap: fc.nat(60), workMs: fc.nat(120) }), {
    minLength: 10,
    maxLength: 40,
  });
  const property = fc.asyncProperty(anyTerms, anyCalls, async ({ pace, slots }, calls) => {
    const { api, clock } = guard({
      rate: { limit: pace, algorithm: 'leaky-bucket', maxWait: '1m' },
      concurrency: { limit: slots, queue: 100, maxWait: '1m' },
    });
    const starts: number[] = [];
    const refusals: Error[] = [];
    for (const { gap, workMs } of calls) {
      await clock.advance(gap);
      const work = () => (starts.push(clock.now()), sleep(clock, workMs));
      void api.run(work, { fallback: (error) => refusals.push(error) });
    }
    await clock.advance(60_000);
    expect([starts.length, refusals]).toEqual([calls.length, []]);
    const gaps = starts.slice(1).map((start, index) => start - starts[index]);
    expect(Math.min(...gaps)).toBeGreaterThan(1000 / pace - 1e-6);
  });
  await fc.assert(property, SEEDED);
});
