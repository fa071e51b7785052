import { burst, fail, guard, never, track } from './support/guard';
import { runScript } from './support/script';

it('tells of refusals and timeouts until the listener is removed', async () => {
  const { api, clock, spillway } = guard({ rate: { limit: 1 }, timeout: '10ms' });
  const heard = jest.fn();
  spillway.on('refused', heard);
  track(api.run(never));
  const refusal = api.tryEnter();
  await clock.advance(10);
  spillway.off('refused', heard);
  api.tryEnter();
  expect(heard.mock.calls).toMatchObject([[{ ...refusal, dryRun: false }], [{ reason: 'timeout' }]]);
});

it('tells of new rules once they are in force', () => {
  const { api, edit, spillway } = guard({});
  const heard: unknown[] = [];
  spillway.on('rules', ({ rules }) => heard.push(rules, api.tryEnter().ok));
  edit({ degrade: true });
  expect(heard).toEqual([{ api: { degrade: true } }, false]);
});

it.each([
  ['throws', fail],
  ['rejects', async () => fail()],
])('warns once of a listener that %s, and goes on', async (_, listener) => {
  const { api, clock, spillway, warnings } = guard({ rate: { limit: 1 } });
  const later = jest.fn();
  spillway.on('refused', listener).on('refused', later);
  expect(burst(api, 3)).toBe(1);
  await clock.advance(0);
  expect(later).toHaveBeenCalledTimes(2);
  expect(warnings).toMatchObject([{ code: 'SPILLWAY_LISTENER_FAILED', error: { message: 'down' } }]);
});

it('runs a listener only after the call that caused the event has been judged', async () => {
  const { api, clock, spillway } = guard({ breaker: { errorCount: 1 } });
  burst(api, 1, {}, 'failure');
  await clock.advance(10_000);
  const inner: boolean[] = [];
  spillway.on('breaker', () => inner.push(api.tryEnter().ok));
  expect([api.tryEnter().ok, inner]).toEqual([true, [false]]);
});

it('makes a warning that nobody listens for a process warning', () => {
  const printed = runScript(
    `const { Spillway } = require('spillway');
     process.on('warning', ({ name, code }) => console.log(name, code));
     const api = new Spillway({ maxKeys: 1 }).resource('api', { rate: { limit: 1, window: '1h', per: 'id' } });
     for (const id of [1, 2, 3]) api.tryEnter({ attributes: { id } });`,
    ['--no-warnings'],
  );
  expect(printed).toBe('SpillwayWarning SPILLWAY_KEYS_FULL');
});

it('counts what happened to every resource', async () => {
  const { api, spillway } = guard({ rate: { limit: 3, name: 'quota' }, breaker: { errorRatio: 1 } });
  spillway.resource('idle');
  burst(api, 1);
  api.tryEnter();
  await api.run(fail, { fallback: () => {} });
  burst(api, 2);
  expect(spillway.stats()).toEqual({
    api: {
      admitted: 3,
      refused: 2,
      failed: 1,
      retries: 0,
      fallbacks: 1,
      inFlight: 1,
      waiting: 0,
      keys: 1,
      refusals: [{ reason: 'rate', rule: 'quota', dryRun: false, count: 2 }],
      breaker: 'closed',
    },
    idle: expect.objectContaining({ admitted: 0, keys: 0, refusals: [] }),
  });
});

it('still judges calls after close', async () => {
  const { api, spillway } = guard({ rate: { limit: 1 } });
  await spillway.close();
  await spillway.close();
  expect(burst(api, 2)).toBe(1);
});
