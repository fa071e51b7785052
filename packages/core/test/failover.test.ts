import type { Policy } from 'spillway';
import { by, fail, guard, track } from './support/guard';

const targets = ['a', 'b', 'c'];
const perReplica = { errorCount: 1, per: 'target' };

function replicas(policy: Policy, down: string[]) {
  const parts = guard(policy);
  async function call() {
    const tried: string[] = [];
    const work = ({ target }: { target: string }) => (tried.push(target), down.includes(target) && fail());
    const result = track(parts.api.run(work, { targets }));
    await parts.clock.advance(1000);
    return { tried, ...result };
  }
  return { ...parts, call };
}

it('retries on the next replica, skips one whose breaker is open, and returns to it', async () => {
  const down = ['a'];
  const { api, call, clock } = replicas({ retry: 2, breaker: perReplica }, down);
  expect(await call()).toMatchObject({ tried: ['a', 'b'], state: 'resolved' });
  expect((await call()).tried).toEqual(['b']);
  expect(api.stats().refused).toBe(0);
  down.pop();
  await clock.advance(10_000);
  expect((await call()).tried).toEqual(['a']);
});

it('goes round the list when there are more attempts than replicas', async () => {
  const { call } = replicas({ retry: { retries: 4, backoff: '0ms' } }, targets);
  expect((await call()).tried).toEqual(['a', 'b', 'c', 'a', 'b']);
});

it('reports one refusal, the first to end, when every replica refuses', async () => {
  const { api, call } = replicas({ breaker: perReplica }, targets);
  for (const target of targets) expect((await call()).tried).toEqual([target]);
  expect((await call()).error).toMatchObject({ reason: 'breaker', retryAfterMs: 7000 });
  expect(api.stats().refused).toBe(1);
});

it.each<Policy>([
  { deny: { target: 'a' } },
  { rate: { limit: 0, when: { target: 'a' } } },
  { concurrency: { limit: 0, unless: { target: 'b' } } },
])('skips a replica that %j refuses', async (policy) => {
  expect((await replicas(policy, []).call()).tried).toEqual(['b']);
});

it("waits once in the whole resource's queue, not once for each replica", async () => {
  const { api, call } = replicas({ concurrency: { limit: 1, queue: 1, maxWait: '1s' } }, []);
  api.tryEnter();
  expect((await call()).error).toMatchObject({ reason: 'concurrency' });
});

it("keeps the call's own attributes", async () => {
  const { api } = guard({ allow: { caller: 'billing' } });
  expect(await api.run(({ target }) => target, { ...by('billing'), targets })).toBe('a');
});

it('explains an empty list', async () => {
  await expect(guard({}).api.run(fail, { targets: [] })).rejects.toThrow('one or more replicas');
});
