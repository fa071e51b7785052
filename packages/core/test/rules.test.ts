import { RulesError } from 'spillway';
import { BURSTING, burst, by, guard, permitOf, refusalOf, setUp, times } from './support/guard';

describe('an edited rule', () => {
  it.each(BURSTING)('admits 5 more when a spent limit of 5 is raised to 10, with %s', (algorithm) => {
    const { api, edit } = guard({ rate: { limit: 5, algorithm } });
    burst(api, 20);
    edit({ rate: { limit: 10, algorithm } });
    expect(burst(api, 20)).toBe(5);
  });

  it('does not bring back what a bucket had drained when its limit is lowered', async () => {
    const { api, clock, edit } = guard({ rate: { limit: 100, algorithm: 'token-bucket' } });
    burst(api, 100);
    await clock.advance(5000);
    edit({ rate: { limit: 2, algorithm: 'token-bucket' } });
    expect(burst(api, 9)).toBe(2);
  });

  it('does not drain a bucket at the new pace for the time before the edit', async () => {
    const rate = { limit: 10, burst: 10, algorithm: 'token-bucket', per: 'caller' } as const;
    const { api, clock, edit } = guard({ rate });
    burst(api, 10, by('a'));
    await clock.advance(200);
    edit({ rate: { ...rate, overrides: { a: 1000 } } });
    expect(burst(api, 10, by('a'))).toBe(2);
  });

  it.each([
    { algorithm: 'token-bucket' },
    { window: '1m' },
    { name: 'quota' },
    { unless: { staff: true } },
  ] as const)('keeps its usage when given %j', (change) => {
    const { api, edit } = guard({ rate: { limit: 5 } });
    burst(api, 3);
    edit({ rate: { limit: 5, ...change } });
    expect(burst(api, 9)).toBe(2);
  });

  it('keeps its own usage when rules are reordered and edited', () => {
    const rule = (caller: string, limit: number) => ({ limit, when: { caller } });
    const { api, edit } = guard({ rate: [rule('a', 5), rule('b', 5)] });
    burst(api, 4, by('a'));
    edit({ rate: [rule('c', 6), rule('b', 6), rule('a', 6)] });
    expect(['a', 'b', 'c'].map((caller) => burst(api, 9, by(caller)))).toEqual([2, 6, 6]);
  });

  it('starts afresh when per changes', () => {
    const { api, edit } = guard({ rate: { limit: 1, per: 'caller' } });
    burst(api, 1, by('x'));
    edit({ rate: { limit: 1, per: 'tenant' } });
    expect(burst(api, 2, { attributes: { tenant: 'x' } })).toBe(1);
  });

  it('keeps a ban', () => {
    const { api, edit } = guard({ rate: { limit: 1, ban: '1h' } });
    burst(api, 2);
    edit({ rate: { limit: 100, ban: '1h' } });
    expect(refusalOf(api.tryEnter()).retryAfterMs).toBe(3_600_000);
  });

  it('keeps a breaker open', () => {
    const { api, edit } = guard({ breaker: { errorCount: 1 } });
    burst(api, 1, {}, 'failure');
    edit({ breaker: { errorRatio: 0.9 } });
    expect(api.tryEnter()).toMatchObject({ reason: 'breaker' });
  });

  it('keeps calls in flight against a lowered limit', () => {
    const { api, edit } = guard({ concurrency: 3 });
    const permits = times(3, () => permitOf(api.tryEnter()));
    edit({ concurrency: { limit: 2 } });
    expect(permits.map((permit) => (permit.exit(), burst(api, 1)))).toEqual([0, 1, 1]);
  });
});

describe('setRules', () => {
  it('changes nothing if any rule is bad', () => {
    const { api, spillway } = guard({ rate: { limit: 1 } });
    expect(() => spillway.setRules({ api: {}, other: { rate: { limit: NaN } } })).toThrow(RulesError);
    expect(burst(api, 2)).toBe(1);
  });

  it('is not affected by later edits to its input', () => {
    const rate = { limit: 1 };
    const { api, edit } = guard({ rate });
    rate.limit = 3;
    expect(burst(api, 9)).toBe(1);
    edit({ rate });
    expect(burst(api, 9)).toBe(2);
  });

  it.each(['__proto__', 'constructor'])('takes %s as a name like any other', (name) => {
    const { spillway } = setUp({ [name]: { rate: { limit: 1 } } });
    expect(burst(spillway.resource(name), 2)).toBe(1);
    expect(Object.keys(spillway.stats())).toEqual([name]);
  });
});

describe('defaults', () => {
  it('give way to rules key by key, and return when the rule goes', () => {
    const { spillway } = setUp({ api: { rate: { limit: 3 }, deny: undefined } });
    const api = spillway.resource('api', { rate: { limit: 5 }, deny: { caller: 'a' } });
    expect([burst(api, 9, by('a')), burst(api, 9)]).toEqual([0, 3]);
    spillway.setRules({});
    expect(burst(api, 9)).toBe(2);
  });

  it('may be repeated but not contradicted', () => {
    const { spillway } = setUp({});
    const api = spillway.resource('api', { rate: { limit: 1, window: '1m' } });
    expect(spillway.resource('api', { rate: { window: '1m', limit: 1 } })).toBe(api);
    expect(() => spillway.resource('api', { rate: { limit: 2 } })).toThrow(
      'rules.api.rate: was already given',
    );
  });
});
