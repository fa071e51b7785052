import fc from 'fast-check';
import type { Call, Outcome, Permit, Policy } from 'spillway';
import { ALGORITHMS, fail, guard } from './support/guard';

const policies: fc.Arbitrary<Policy> = fc.oneof(
  fc.record({
    rate: fc.record(
      { limit: fc.nat(5), algorithm: fc.constantFrom(...ALGORITHMS), per: fc.constant('caller') },
      { requiredKeys: ['limit', 'algorithm'] },
    ),
  }),
  fc.record({
    breaker: fc.record({ errorCount: fc.integer({ min: 1, max: 3 }), openFor: fc.constant('1s' as const) }),
  }),
);

const steps = fc.array(
  fc.record({
    act: fc.constantFrom('enter', 'enter', 'enter', 'run', 'exit', 'exit', 'wait', 'wait', 'edit', 'reset'),
    caller: fc.constantFrom('a', 'b', 'c', undefined),
    cost: fc.constantFrom(1, 1, 0, 0.5, 3),
    outcome: fc.constantFrom<Outcome>('success', 'failure', 'failure', 'ignored'),
    ms: fc.nat(700),
    next: policies,
  }),
  { maxLength: 80, size: 'max' },
);

type Steps = typeof steps extends fc.Arbitrary<infer T> ? T : never;

/** Everything that a user can see of these steps. */
async function play(policy: Policy, script: Steps, extra: Call) {
  const { api, clock, edit, spillway } = guard(policy, { maxKeys: 2 });
  const seen: unknown[] = [];
  const permits: Permit[] = [];
  spillway.on('breaker', (event) => seen.push(event)).on('refused', (event) => seen.push(event));
  for (const { act, caller, cost, outcome, ms, next } of script) {
    const call = { attributes: { caller }, cost, ...extra };
    if (act === 'enter') {
      const answer = api.tryEnter(call);
      if (answer.ok) permits.push(answer);
      seen.push(answer.ok || answer);
    }
    if (act === 'run') {
      const work = outcome === 'failure' ? fail : () => clock.now();
      void api.run(work, { ...call, fallback: String }).then((result) => seen.push(result));
    }
    if (act === 'exit') permits.shift()?.exit(outcome);
    if (act === 'edit') edit(next);
    if (act === 'reset') await api.reset({ caller });
    await clock.advance(act === 'wait' ? ms : 0);
    seen.push(api.stats());
  }
  return seen;
}

it('a call gets the same answers with the shortcut as with a ticket', async () => {
  await fc.assert(
    fc.asyncProperty(policies, steps, async (policy, script) => {
      // A stated priority changes nothing here, except that it needs a ticket.
      expect(await play(policy, script, {})).toEqual(await play(policy, script, { priority: 'normal' }));
    }),
    { seed: 1, numRuns: 200 },
  );
});
