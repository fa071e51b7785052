import { RefusedError } from 'spillway';
import { fail, guard, never, permitOf, sleep, times, track } from './support/guard';

describe('run', () => {
  it('returns what the work returns, and rejects with what it throws', async () => {
    const { api } = guard({});
    expect(await api.run(() => 1)).toBe(1);
    await expect(api.run(fail)).rejects.toThrow('down');
    await expect(api.run(async () => fail())).rejects.toThrow('down');
    expect(api.stats()).toMatchObject({ admitted: 3, failed: 2, inFlight: 0 });
  });

  it('rejects a refusal with a RefusedError that has no stack frames', async () => {
    const limit = Error.stackTraceLimit;
    const error = await guard({ rate: { limit: 0 } })
      .api.run(fail)
      .catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RefusedError);
    expect(error).toMatchObject({ reason: 'rate', resource: 'api', rule: 'rate', retryAfterMs: Infinity });
    expect(error.stack).not.toContain('    at ');
    expect(Error.stackTraceLimit).toBe(limit);
  });

  it('explains a promise given in place of a function', async () => {
    await expect(guard({}).api.run(Promise.resolve() as any)).rejects.toThrow('run takes a function');
  });

  it('does not start for a caller that has already aborted', async () => {
    const { api } = guard({});
    const signal = AbortSignal.abort(new Error('gone'));
    await expect(api.run(fail, { signal, fallback: () => 1 })).rejects.toThrow('gone');
    await expect(api.enter({ signal })).rejects.toThrow('gone');
    expect(api.stats().admitted).toBe(0);
  });

  it("passes on the caller's abort, with no retry, fallback or failure", async () => {
    const { api } = guard({ retry: 2, breaker: { errorCount: 1 } });
    const caller = new AbortController();
    let seen!: AbortSignal;
    const call = api.run(({ signal }) => ((seen = signal), never()), {
      signal: caller.signal,
      fallback: () => 1,
    });
    caller.abort(new Error('gone'));
    await expect(call).rejects.toThrow('gone');
    expect(seen.reason).toBe(caller.signal.reason);
    expect(api.stats()).toMatchObject({ failed: 0, retries: 0, breaker: 'closed', inFlight: 1 });
  });
});

describe('the fallback', () => {
  it('gets the failure or the refusal', async () => {
    const { api } = guard({ rate: { limit: 1 } });
    const call = () => api.run(fail, { fallback: (error) => error.message });
    expect([await call(), await call()]).toEqual(['down', 'api: over its rate limit (rate)']);
    expect(api.stats().fallbacks).toBe(2);
  });

  it('passes on its own error', async () => {
    await expect(guard({ degrade: true }).api.run(() => 1, { fallback: fail })).rejects.toThrow('down');
  });

  it('does not hide a business answer, which is no failure', async () => {
    const { api } = guard({ retry: 2, breaker: { errorCount: 1 } });
    await expect(api.run(fail, { isFailure: () => false, fallback: () => 1 })).rejects.toThrow('down');
    expect(api.stats()).toMatchObject({ admitted: 1, failed: 0, breaker: 'closed' });
  });

  it('loses no slot when isFailure throws', async () => {
    const { api } = guard({ concurrency: 1 });
    await expect(api.run(fail, { isFailure: fail })).rejects.toThrow('down');
    expect(api.tryEnter().ok).toBe(true);
  });

  it("covers an inner resource's refusal, which is neither retried nor a failure", async () => {
    const { api, spillway } = guard({ retry: 2, breaker: { errorCount: 1 } });
    const inner = spillway.resource('inner', { rate: { limit: 0 } });
    expect(await api.run(() => inner.run(fail), { fallback: (error: any) => error.resource })).toBe('inner');
    expect(api.stats()).toMatchObject({ admitted: 1, breaker: 'closed' });
  });
});

describe('the timeout', () => {
  it('gives one fallback when the work rejects later, and holds the slot until then', async () => {
    const { api, clock } = guard({ timeout: '10ms', concurrency: 1 });
    const fallback = jest.fn((error) => error.reason);
    const call = track(api.run(() => sleep(clock, 20).then(fail), { fallback }));
    await clock.advance(10);
    expect([call.value, api.tryEnter().ok]).toEqual(['timeout', false]);
    await clock.advance(10);
    expect(fallback).toHaveBeenCalledTimes(1);
    expect(api.stats()).toMatchObject({ failed: 1, inFlight: 0 });
  });

  it("aborts only the late call's signal", async () => {
    const { api, clock } = guard({ timeout: '10ms' });
    const signals: AbortSignal[] = [];
    const start = (ms: number) => track(api.run(({ signal }) => (signals.push(signal), sleep(clock, ms))));
    start(50);
    await clock.advance(5);
    start(8);
    await clock.advance(10);
    start(1);
    await clock.advance(100);
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, false, false]);
    expect(signals[0].reason).toMatchObject({ reason: 'timeout' });
  });

  it('gives an aborted signal to work that first reads it too late', async () => {
    const { api, clock } = guard({ timeout: '10ms' });
    let aborted = false;
    track(api.run((attempt) => sleep(clock, 20).then(() => (aborted = attempt.signal.aborted))));
    await clock.advance(20);
    expect(aborted).toBe(true);
  });

  it('makes no AbortController for work that does not read its signal, and leaves no alarm', async () => {
    const { api, clock } = guard({ timeout: '10ms' });
    const read = jest.spyOn(AbortController.prototype, 'signal', 'get');
    await api.run(() => 1);
    expect([read.mock.calls.length, clock.pending]).toEqual([0, 0]);
    await api.run(({ signal }) => signal);
    expect(read).toHaveBeenCalled();
    read.mockRestore();
  });

  it('is a failure whatever isFailure says', async () => {
    const { api, clock } = guard({ timeout: '10ms', breaker: { errorCount: 1 } });
    const call = track(api.run(never, { isFailure: () => false, fallback: () => 'spare' }));
    await clock.advance(10);
    expect([call.value, api.stats().breaker]).toEqual(['spare', 'open']);
  });

  it('works through enter: the signal aborts, the breaker hears, and the slot waits for exit', async () => {
    const { api, clock } = guard({ timeout: '10ms', breaker: { errorCount: 1 } });
    const permit = permitOf(await api.enter());
    const { signal } = permit;
    await clock.advance(10);
    expect(signal.reason).toMatchObject({ reason: 'timeout' });
    expect(api.stats()).toMatchObject({ breaker: 'open', inFlight: 1 });
    permit.exit('success');
    expect(api.stats()).toMatchObject({ breaker: 'open', inFlight: 0, failed: 1 });
  });
});

describe('retries', () => {
  it('back off with jitter, doubling up to maxBackoff, and fall back once', async () => {
    const { api, clock } = guard({ retry: { retries: 5, maxBackoff: '500ms' } });
    const starts: number[] = [];
    const fallback = jest.fn();
    track(api.run(({ attempt }) => ((starts[attempt - 1] = clock.now()), fail()), { fallback }));
    await clock.advance(10_000);
    expect(starts).toHaveLength(6);
    for (const [index, ceiling] of [100, 200, 400, 500, 500].entries()) {
      expect(starts[index + 1] - starts[index]).toBeGreaterThanOrEqual(ceiling / 2);
      expect(starts[index + 1] - starts[index]).toBeLessThanOrEqual(ceiling);
    }
    expect(fallback).toHaveBeenCalledTimes(1);
  });

  it('spread out callers that failed together', async () => {
    const { api, clock } = guard({ retry: 1 });
    const calls = Promise.all(
      times(8, () => api.run(({ attempt }) => (attempt === 1 ? fail() : clock.now()))),
    );
    await clock.advance(100);
    expect(new Set(await calls).size).toBe(8);
  });

  it('stay within a fifth of calls plus the floor, and the budget comes back', async () => {
    const { api, clock } = guard({ retry: 3 });
    times(100, () => track(api.run(fail)));
    await clock.advance(20_000);
    expect(api.stats()).toMatchObject({ admitted: 130, retries: 30 });
    track(api.run(fail));
    await clock.advance(1000);
    expect(api.stats().retries).toBe(33);
  });

  it('hold no slot while backing off, and end at once on abort', async () => {
    const { api, clock } = guard({ retry: 1, concurrency: 1 });
    const caller = new AbortController();
    const call = api.run(fail, { signal: caller.signal });
    await clock.advance(1);
    expect(api.tryEnter().ok).toBe(true);
    caller.abort(new Error('gone'));
    await expect(call).rejects.toThrow('gone');
    expect(clock.pending).toBe(0);
  });

  it('give each attempt its own timeout and signal', async () => {
    const { api, clock } = guard({ retry: 1, timeout: '10ms' });
    const call = track(
      api.run(({ attempt, signal }) => sleep(clock, attempt === 1 ? 99 : 9).then(() => signal.aborted)),
    );
    await clock.advance(200);
    expect(call).toEqual({ state: 'resolved', value: false });
  });

  it('stop at a refusal, whose cause is the last failure', async () => {
    const { api, clock } = guard({ retry: 5, breaker: { errorCount: 2 } });
    const call = track(api.run(fail));
    await clock.advance(5000);
    expect(call.error).toMatchObject({ reason: 'breaker', cause: { message: 'down' } });
    expect(api.stats()).toMatchObject({ admitted: 2, refused: 1 });
  });
});

it.each<[unknown, string]>([
  [{ fallback: 'cached' }, "fallback must be a function, but got 'cached'"],
  [{ isFailure: false }, 'isFailure must be a function'],
  [{ signal: new AbortController() }, 'signal must be an AbortSignal'],
  [{ targets: [{ host: 'a' }, { host: 'b' }] }, 'each named by text'],
  [{ timeout: '1s' }, 'timeout belongs to the policy'],
  [{ retry: 2 }, 'retry belongs to the policy'],
  [() => 'cached', 'run(work, { fallback })'],
])('run refuses the options %p while the work is still healthy', async (options, message) => {
  const { api } = guard({});
  await expect(api.run(() => 1, options as never)).rejects.toThrow(message);
  expect(api.stats().admitted).toBe(0);
});

it('run takes an undefined option for one that is left out', async () => {
  expect(await guard({}).api.run(() => 1, { fallback: undefined, signal: undefined })).toBe(1);
});
