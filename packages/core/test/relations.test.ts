import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Policy } from 'spillway';
import { ALGORITHMS, burst, by, guard, permitOf, setUp, times } from './support/guard';

it('limits a named caller, each other caller and all together', () => {
  const { api } = guard({
    rate: [
      { limit: 2, when: { caller: 'A' } },
      { limit: 3, per: 'caller', when: { caller: true }, unless: { caller: ['A'] } },
      { limit: 10 },
    ],
  });
  expect([by('A'), by('B'), by('C'), {}].map((call) => burst(api, 20, call))).toEqual([2, 3, 3, 2]);
});

describe('watch', () => {
  function watching(reads: Policy, writes: Policy = {}) {
    const parts = setUp({ reads, writes });
    return { ...parts, reads: parts.spillway.resource('reads'), writes: parts.spillway.resource('writes') };
  }

  it.each(ALGORITHMS)('passes all at 4 of 5 and none at 5, with %s', async (algorithm) => {
    const { clock, reads, writes } = watching({ rate: { limit: 5, watch: 'writes', algorithm } });
    burst(writes, 4);
    expect(burst(reads, 20)).toBe(20);
    burst(writes, 1);
    expect(burst(reads, 20)).toBe(0);
    expect(burst(writes, 100)).toBe(100);
    await clock.advance(1000);
    expect(burst(reads, 20)).toBe(20);
  });

  it('does not count calls that the watched resource refused', () => {
    const { reads, writes } = watching({ rate: { limit: 5, watch: 'writes' } }, { rate: { limit: 4 } });
    burst(writes, 100);
    expect(burst(reads, 1)).toBe(1);
  });

  it('compares key with key', () => {
    const { reads, writes } = watching({ rate: { limit: 1, watch: 'writes', per: 'caller' } });
    burst(writes, 1, by('a'));
    expect([burst(reads, 1, by('a')), burst(reads, 1, by('b'))]).toEqual([0, 1]);
  });

  it('queues calls until the watched ones in flight end', async () => {
    const { reads, writes } = watching({ concurrency: { limit: 1, queue: 5, watch: 'writes' } });
    const write = permitOf(writes.tryEnter());
    const waiters = Promise.all(times(3, () => reads.enter()));
    expect(reads.stats().waiting).toBe(3);
    write.exit();
    expect((await waiters).map(({ ok }) => ok)).toEqual([true, true, true]);
  });
});

describe('entry', () => {
  function chain(db: Policy) {
    const parts = setUp({ db });
    const resource = (name: string) => parts.spillway.resource(name);
    async function query() {
      await nextTurn();
      return resource('db').run(() => 'ran', { fallback: () => 'refused' });
    }
    return { ...parts, resource, query };
  }
  const notFromSearch = { rate: { limit: 0, when: { entry: 'search' } } };

  it('follows interleaved chains across awaits', async () => {
    const { query, resource } = chain(notFromSearch);
    const calls = [resource('search').run(query), resource('checkout').run(query), query()];
    expect(await Promise.all(calls)).toEqual(['refused', 'ran', 'ran']);
  });

  it('matches any resource around the call', async () => {
    const { query, resource } = chain(notFromSearch);
    expect(await resource('search').run(() => resource('cache').run(query))).toBe('refused');
    expect(await resource('cache').run(() => resource('search').run(query))).toBe('refused');
  });

  it('counts per entry by where the chain began', async () => {
    const { query, resource } = chain({ rate: { limit: 1, per: 'entry' } });
    const from = (name: string) => resource(name).run(() => resource('cache').run(query));
    expect([await from('a'), await from('a'), await from('b')]).toEqual(['ran', 'refused', 'ran']);
  });

  it('cannot be claimed through attributes', () => {
    const { resource } = chain({ allow: { entry: 'admin' } });
    expect(resource('db').tryEnter({ attributes: { entry: 'admin' } }).ok).toBe(false);
  });

  it("stays a queued call's own when another chain wakes it", async () => {
    const { resource } = chain({ allow: { entry: 'search' }, concurrency: { limit: 1, queue: 1 } });
    const holder = permitOf(await resource('search').run(() => resource('db').enter()));
    const waiter = resource('search').run(() => resource('db').run(() => 'ran'));
    holder.exit();
    expect(await waiter).toBe('ran');
  });

  it('uses AsyncLocalStorage only while a rule needs it', async () => {
    const { query, resource, spillway } = chain({ rate: { limit: 9 } });
    const run = jest.spyOn(AsyncLocalStorage.prototype, 'run');
    const uses = async (name: string) => {
      run.mockClear();
      await resource(name).run(query);
      return run.mock.calls.length;
    };
    expect(await uses('search')).toBe(0);
    spillway.setRules({ db: notFromSearch });
    expect([await uses('search'), await uses('checkout')]).toEqual([1, 0]);
    spillway.setRules({});
    expect(await uses('search')).toBe(0);
    run.mockRestore();
  });
});
