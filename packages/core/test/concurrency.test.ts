import { getEventListeners } from 'node:events';
import { burst, by, guard, permitOf, sleep, times, track } from './support/guard';

it('refuses the excess of healthy work, and the breaker stays closed', async () => {
  const { api, clock } = guard({ concurrency: 2, breaker: { errorRatio: 0.5, minCalls: 1 } });
  const calls = Promise.allSettled(times(10, () => api.run(() => sleep(clock, 10))));
  await clock.advance(10);
  expect((await calls).filter(({ status }) => status === 'rejected')).toHaveLength(8);
  expect(api.stats()).toMatchObject({ refused: 8, failed: 0, inFlight: 0, breaker: 'closed' });
});

it('returns a slot once, however often exit is called', () => {
  const { api } = guard({ concurrency: 1 });
  const permit = permitOf(api.tryEnter());
  permit.exit();
  permit.exit('failure');
  expect(times(2, () => api.tryEnter().ok)).toEqual([true, false]);
  expect(api.stats()).toMatchObject({ failed: 0, inFlight: 1 });
});

it('returns the slot even when exit is given nonsense', () => {
  const { api } = guard({ concurrency: 1 });
  expect(() => permitOf(api.tryEnter()).exit('ok' as any)).toThrow("exit takes 'success'");
  expect(api.tryEnter().ok).toBe(true);
});

it('limits each key apart, with overrides, and keeps no idle key', () => {
  const { api } = guard({ concurrency: { limit: 1, per: 'caller', overrides: { big: 2 } } });
  const answers = ['a', 'a', 'big', 'big', 'big'].map((caller) => api.tryEnter(by(caller)));
  expect(answers.map(({ ok }) => ok)).toEqual([true, false, true, true, false]);
  expect(api.stats().keys).toBe(2);
  for (const answer of answers) if (answer.ok) answer.exit();
  expect(api.stats().keys).toBe(0);
});

it('refuses nothing in a dry run', () => {
  const { api } = guard({ concurrency: { limit: 1, dryRun: true } });
  expect(times(3, () => api.tryEnter().ok)).toEqual([true, true, true]);
  expect(api.stats().refusals).toMatchObject([{ dryRun: true, count: 2 }]);
});

it('holds slots until the work ends when ten clients leave', async () => {
  const { api, clock } = guard({ concurrency: 2 });
  const work = jest.fn(() => sleep(clock, 1000));
  for (let client = 0; client < 10; client++) {
    const caller = new AbortController();
    const call = api.run(work, { signal: caller.signal });
    caller.abort();
    await Promise.allSettled([call]);
  }
  expect(work).toHaveBeenCalledTimes(2);
  await clock.advance(1000);
  expect(times(3, () => api.tryEnter().ok)).toEqual([true, true, false]);
});

describe('the queue', () => {
  it('is first come, first served, and bounded', async () => {
    const { api, clock } = guard({ concurrency: { limit: 1, queue: 3 } });
    const work = () => sleep(clock, 100).then(() => clock.now());
    const calls = Promise.all(times(5, () => api.run(work, { fallback: () => 'refused' })));
    expect(api.stats()).toMatchObject({ inFlight: 1, waiting: 3 });
    expect(api.tryEnter().ok).toBe(false);
    await clock.advance(400);
    expect(await calls).toEqual([100, 200, 300, 400, 'refused']);
  });

  it('lets an aborted waiter leave at once, and never runs it', async () => {
    const { api, clock } = guard({ concurrency: { limit: 1, queue: 2 } });
    const a = permitOf(api.tryEnter());
    const caller = new AbortController();
    const work = jest.fn();
    const b = api.run(work, { signal: caller.signal });
    const c = api.run(() => 'ran');
    caller.abort(new Error('gone'));
    await expect(b).rejects.toThrow('gone');
    a.exit();
    expect(await c).toBe('ran');
    expect(work).not.toHaveBeenCalled();
    expect(clock.pending).toBe(0);
  });

  it('refuses each waiter a second after it came', async () => {
    const { api, clock } = guard({ concurrency: { limit: 1, queue: 2 } });
    api.tryEnter();
    const first = track(api.enter());
    await clock.advance(400);
    const second = track(api.enter());
    await clock.advance(600);
    expect([first.value, second.value]).toMatchObject([{ reason: 'concurrency' }, undefined]);
    await clock.advance(400);
    expect(second.value).toMatchObject({ reason: 'concurrency' });
  });

  it('spends no rate quota on a call that waits in vain', async () => {
    const { api, clock } = guard({ concurrency: { limit: 1, queue: 5 }, rate: { limit: 3, window: '1h' } });
    const holder = permitOf(api.tryEnter());
    times(5, () => void api.enter());
    await clock.advance(1000);
    holder.exit();
    expect(burst(api, 9)).toBe(2);
  });

  it('refuses waiters when the breaker opens ahead of them', async () => {
    const { api } = guard({ concurrency: { limit: 1, queue: 5 }, breaker: { errorCount: 1 } });
    const holder = permitOf(api.tryEnter());
    const waiters = Promise.all(times(2, () => api.enter()));
    holder.exit('failure');
    expect(await waiters).toMatchObject([{ reason: 'breaker' }, { reason: 'breaker' }]);
  });

  it('does not let one busy key hold up another', async () => {
    const { api } = guard({
      concurrency: [
        { limit: 1, per: 'caller', queue: 5 },
        { limit: 2, queue: 5 },
      ],
    });
    api.tryEnter(by('a'));
    times(3, () => void api.enter(by('a')));
    expect((await api.enter(by('b'))).ok).toBe(true);
  });

  it('puts one listener on a signal that 100,000 waiters share, and leaves none', async () => {
    const { api } = guard({ concurrency: { limit: 1, queue: 100_000 } });
    const { signal } = new AbortController();
    const holder = permitOf(api.tryEnter());
    const calls = Promise.all(
      times(100_000, () => api.enter({ signal }).then((answer) => permitOf(answer).exit())),
    );
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    holder.exit();
    await calls;
    expect(getEventListeners(signal, 'abort')).toHaveLength(0);
  });

  it.each([
    ['raised', { concurrency: { limit: 3, queue: 2 } }],
    ['removed', {}],
    ['made a dry run', { concurrency: { limit: 1, queue: 2, dryRun: true } }],
  ])('admits waiters when the limit is %s', async (_, policy) => {
    const { api, clock, edit } = guard({ concurrency: { limit: 1, queue: 2 } });
    api.tryEnter();
    const waiters = Promise.all(times(2, () => api.enter()));
    edit(policy);
    expect((await waiters).map(({ ok }) => ok)).toEqual([true, true]);
    expect(clock.pending).toBe(0);
  });
});
