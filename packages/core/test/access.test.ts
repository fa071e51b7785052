import type { Policy } from 'spillway';
import { burst, by, guard } from './support/guard';

function admits(policy: Policy, attributes: Record<string, any>) {
  return guard(policy).api.tryEnter({ attributes }).ok;
}

it('denies a call that lacks the attribute that allow names', () => {
  const { api } = guard({ allow: { caller: 'a' } });
  expect(api.tryEnter()).toMatchObject({ reason: 'denied', rule: 'allow', retryAfterMs: Infinity });
  expect(['a', 'b', 'A'].map((caller) => api.tryEnter(by(caller)).ok)).toEqual([true, false, false]);
});

it('denies only calls that match every attribute of deny', () => {
  const deny = { caller: 'a', plan: 'free' };
  expect([deny, { caller: 'a' }, {}].map((attributes) => admits({ deny }, attributes))).toEqual([
    false,
    true,
    true,
  ]);
});

it('lets deny win over allow', () => {
  expect(admits({ allow: { caller: true }, deny: { caller: 'a' } }, { caller: 'a' })).toBe(false);
});

it('reads an empty list as nobody', () => {
  expect(admits({ allow: { caller: [] } }, { caller: 'a' })).toBe(false);
  expect(admits({ deny: { caller: [] } }, { caller: 'a' })).toBe(true);
});

it.each([
  ['10.1.2.3', true],
  ['::ffff:10.1.2.3', true],
  ['11.0.0.1', false],
  ['2001:DB8:0::7', true],
  ['2001:db9::7', false],
  ['::ffff:192.0.2.1', true],
  ['not an address', false],
])('matches the address %s against ranges: %p', (ip, wanted) => {
  expect(admits({ allow: { ip: ['10.0.0.0/8', '2001:db8::/32', '192.0.2.1'] } }, { ip })).toBe(wanted);
});

it('gives a repeated value no way round a rule', () => {
  const caller = ['a', 'b'];
  expect(admits({ deny: { caller: 'b' } }, { caller })).toBe(false);
  expect(admits({ allow: { caller: 'b' } }, { caller })).toBe(false);
  expect(admits({ allow: { caller } }, { caller })).toBe(true);
  expect(admits({ rate: { limit: 0, when: { caller: 'b' } } }, { caller })).toBe(false);
  expect(admits({ rate: { limit: 0, unless: { caller: 'b' } } }, { caller })).toBe(false);
});

it('spends no quota on a denied call', () => {
  const { api } = guard({ deny: { caller: 'a' }, rate: { limit: 2 } });
  expect([burst(api, 9, by('a')), burst(api, 9, by('b'))]).toEqual([0, 2]);
});

it('gives a denied caller no fallback, even when degraded or from an outer resource', async () => {
  const { api, spillway } = guard({ allow: { caller: 'a' }, degrade: true });
  const fallback = jest.fn();
  const inner = () => api.run(() => 1, { fallback });
  await expect(spillway.resource('outer').run(inner, { fallback })).rejects.toMatchObject({
    reason: 'denied',
  });
  expect(fallback).not.toHaveBeenCalled();
});

it('goes straight to the fallback while degraded', async () => {
  const { api, edit } = guard({ degrade: true });
  const call = () => api.run(() => 'work', { fallback: (error: any) => error.reason });
  expect(await call()).toBe('degraded');
  edit({ degrade: false });
  expect(await call()).toBe('work');
});
