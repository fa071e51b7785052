import type { Call, ConcurrencyRule } from 'spillway';
import { burst, by, guard, permitOf, refusalOf, sleep, times, track } from '../support/guard';

type Guarded = ReturnType<typeof guard>;

function adaptive(rule: Partial<ConcurrencyRule> = {}, options = {}) {
  return guard({ concurrency: { limit: 'adaptive', ...rule } }, options);
}

/** Runs 600 calls a second through a dependency that serves 200, ten at once. Returns each call's state. */
async function overload({ api, clock }: Guarded, ms: number, call?: Call) {
  const freeAt = times(10, () => 0);
  let turn = 0;
  const work = () => {
    const connection = turn++ % 10;
    freeAt[connection] = Math.max(freeAt[connection], clock.now()) + 50;
    return sleep(clock, freeAt[connection] - clock.now());
  };
  const calls = [];
  for (let elapsed = 0; elapsed < ms; elapsed += 5) {
    calls.push(...times(3, () => track(api.run(work, call))));
    await clock.advance(5);
  }
  return calls;
}

function expectFound(limit: number | undefined) {
  expect(limit).toBeGreaterThan(15);
  expect(limit).toBeLessThan(35);
}

test('run finds the limit, reports it and gives every slot back', async () => {
  const guarded = guard({ concurrency: 'adaptive' });
  const { api, clock } = guarded;
  expect(api.stats().adaptiveLimit).toBe(1000);
  const calls = await overload(guarded, 2000);
  expectFound(api.stats().adaptiveLimit);
  expect(calls.findLast(({ error }) => error)!.error).toMatchObject({ reason: 'concurrency' });
  await clock.advance(2000);
  expect(api.stats()).toMatchObject({ inFlight: 0, adaptiveLimit: 1000 });
});

test('a fixed limit reports no adaptive one', () => {
  expect(guard({ concurrency: 5 }).api.stats()).not.toHaveProperty('adaptiveLimit');
});

test('each key has its own limit, and an override is fixed', async () => {
  const guarded = adaptive({ per: 'caller', overrides: { small: 2 } });
  await overload(guarded, 2000, by('slow'));
  const admitted = (caller: string) =>
    times(100, () => guarded.api.tryEnter(by(caller))).filter(({ ok }) => ok);
  expectFound(guarded.api.stats().adaptiveLimit);
  expect(admitted('slow').length).toBeLessThan(10);
  expect(admitted('other')).toHaveLength(100);
  expect(admitted('small')).toHaveLength(2);
});

test('a key keeps its limit between calls, and through a flood of others', async () => {
  const guarded = adaptive({ per: 'caller' }, { maxKeys: 100 });
  await overload(guarded, 2000, by('slow'));
  await guarded.clock.advance(500);
  for (let key = 0; key < 1000; key++) {
    burst(guarded.api, 1, by(key));
    if (key % 20 === 0) burst(guarded.api, 1, by('slow'), 'ignored');
  }
  expect(guarded.api.stats().keys).toBeLessThanOrEqual(100);
  expectFound(guarded.api.stats().adaptiveLimit);
});

test('with a queue, calls wait for the limit, and low ones get only half of the places', async () => {
  const guarded = adaptive({ queue: 10 });
  const { api, clock } = guarded;
  const calls = await overload(guarded, 2000);
  while (api.stats().waiting < 6) void track(api.run(() => {}));
  expect(refusalOf(await api.enter({ priority: 'low' })).reason).toBe('concurrency');
  permitOf(await api.enter({ priority: 'critical' })).exit('ignored');
  await clock.advance(1000);
  expect(calls.filter(({ state }) => state === 'resolved').length).toBeGreaterThan(380);
  expect(api.stats()).toMatchObject({ inFlight: 0, waiting: 0 });
});

test('low calls that queue are served', async () => {
  const calls = await overload(adaptive({ queue: 10 }), 2000, { priority: 'low' });
  expect(calls.filter(({ state }) => state === 'resolved').length).toBeGreaterThan(360);
});

test('a dry run reports refusals and makes none', async () => {
  const guarded = adaptive({ dryRun: true });
  await overload(guarded, 1000);
  expect(guarded.api.stats()).toMatchObject({ admitted: 600, refusals: [{ dryRun: true }] });
});

test('the limit survives an edit, and calls in flight survive a change to a fixed limit and back', async () => {
  const guarded = adaptive();
  const { api, edit, clock } = guarded;
  await overload(guarded, 2000);
  const { adaptiveLimit, inFlight } = api.stats();
  edit({ concurrency: { limit: 'adaptive', queue: 5 }, shed: true });
  expect(api.stats().adaptiveLimit).toBe(adaptiveLimit);
  edit({ concurrency: inFlight + 1 });
  const permit = permitOf(api.tryEnter());
  expect(api.tryEnter().ok).toBe(false);
  edit({ concurrency: 'adaptive' });
  expect(api.stats().adaptiveLimit).toBe(adaptiveLimit);
  permit.exit();
  await clock.advance(1000);
  expect(api.stats().inFlight).toBe(0);
});

test('quick failures do not pass for a faster dependency', async () => {
  const guarded = adaptive();
  burst(guarded.api, 500, undefined, 'failure');
  await overload(guarded, 1500);
  expectFound(guarded.api.stats().adaptiveLimit);
});

test('calls that have always ended by being abandoned, as long polls may, close no limit', async () => {
  const { api, clock } = adaptive();
  for (let call = 0; call < 500; call++) {
    const permit = permitOf(api.tryEnter());
    clock.at(clock.now() + 500 + (call % 100), () => permit.exit('ignored'));
    await clock.advance(10);
  }
  expect(api.stats().adaptiveLimit).toBe(1000);
});

test('calls that hang are bounded, and do not lock out a dependency that answers again', async () => {
  const { api, clock } = adaptive();
  expect(times(2000, () => api.tryEnter()).filter(({ ok }) => ok)).toHaveLength(1000);
  await clock.advance(6000);
  const trial = permitOf(api.tryEnter());
  expect(api.tryEnter().ok).toBe(false);
  trial.exit();
  await clock.advance(100);
  expect(burst(api, 100)).toBe(100);
});
