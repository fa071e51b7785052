import { ALGORITHMS, BURSTING, burst, by, guard, permitOf, refusalOf, times } from './support/guard';

describe('the sliding window', () => {
  it('admits no second limit across a boundary', async () => {
    const { api, clock } = guard({ rate: { limit: 100 } });
    expect(burst(api, 1)).toBe(1);
    await clock.advance(700);
    expect(burst(api, 99)).toBe(99);
    await clock.advance(350);
    expect(burst(api, 100)).toBe(1);
  });

  it('describes a refusal', async () => {
    const { api, clock } = guard({ rate: { limit: 1, window: '2s' } });
    burst(api, 1);
    await clock.advance(800);
    expect(api.tryEnter()).toEqual({
      ok: false,
      reason: 'rate',
      resource: 'api',
      rule: 'rate',
      retryAfterMs: 1200,
      keyed: false,
    });
  });
});

describe('the fixed window', () => {
  it('aligns to the clock, not to the first call', async () => {
    const { api, clock } = guard({ rate: { limit: 3, algorithm: 'fixed-window' } });
    await clock.advance(900);
    expect(burst(api, 5)).toBe(3);
    expect(refusalOf(api.tryEnter()).retryAfterMs).toBe(100);
    await clock.advance(100);
    expect(burst(api, 5)).toBe(3);
  });
});

describe('the token bucket', () => {
  it('starts full, refills evenly and holds no more than its burst', async () => {
    const { api, clock } = guard({ rate: { limit: 10, burst: 30, algorithm: 'token-bucket' } });
    expect(burst(api, 50)).toBe(30);
    await clock.advance(500);
    expect(burst(api, 50)).toBe(5);
    await clock.advance(60_000);
    expect(burst(api, 50)).toBe(30);
  });
});

test.each([{ limit: 1 }, { limit: 1, per: 'caller' }])('a bare key is an error under %j', async (rate) => {
  const { api } = guard({ rate });
  expect(() => api.tryEnter('bob' as never)).toThrow('as in { attributes: { caller } }');
  await expect(api.enter(42 as never)).rejects.toThrow('but got 42');
  await expect(api.reset('bob' as never)).rejects.toThrow('as in reset({ caller })');
  expect(burst(api, 2)).toBe(1);
});

describe('several rules', () => {
  it('spends nothing of one rule on calls that another refuses', async () => {
    const { api, clock } = guard({ rate: [{ limit: 100, window: '1m' }, { limit: 10 }] });
    const admitted = [];
    for (let second = 0; second < 11; second++) {
      admitted.push(burst(api, 100));
      await clock.advance(1000);
    }
    expect(admitted).toEqual([...times(10, () => 10), 0]);
  });

  it('names the rule that holds the call back longest', () => {
    const { api } = guard({
      rate: [{ limit: 1 }, { limit: 1, window: '1h', name: 'hourly' }, { limit: 1, window: '1m' }],
    });
    burst(api, 1);
    expect(api.tryEnter()).toMatchObject({ rule: 'hourly', retryAfterMs: 3_600_000 });
  });
});

describe.each(BURSTING)('cost with %s', (algorithm) => {
  it('refuses a cost that does not fit, and admits a smaller one', () => {
    const { api } = guard({ rate: { limit: 60, algorithm } });
    expect([50, 25, 1].map((cost) => api.tryEnter({ cost }).ok)).toEqual([true, false, true]);
  });

  it('says that waiting cannot help a cost above the limit', () => {
    const { api } = guard({ rate: { limit: 5, algorithm } });
    expect(refusalOf(api.tryEnter({ cost: 6 })).retryAfterMs).toBe(Infinity);
  });

  it('adds up fractions, and charges nothing for 0', () => {
    const { api } = guard({ rate: { limit: 3, algorithm } });
    expect(burst(api, 40, { cost: 0.1 })).toBe(30);
    expect(burst(api, 5, { cost: 0 })).toBe(5);
  });
});

describe.each(ALGORITHMS)('%s', (algorithm) => {
  const once = { limit: 1, algorithm };

  it.each([NaN, -1, Infinity, '2', null])(
    'throws for the cost %p and harms no counter',
    async (cost: any) => {
      const { api } = guard({ rate: once });
      expect(() => api.tryEnter({ cost })).toThrow('cost must be a finite number');
      await expect(api.enter({ cost })).rejects.toThrow(RangeError);
      await expect(api.run(() => 1, { cost, fallback: () => 2 })).rejects.toThrow(RangeError);
      expect(burst(api, 2)).toBe(1);
    },
  );

  it('refuses everything at a limit of 0', () => {
    const { api } = guard({ rate: { limit: 0, algorithm } });
    expect(refusalOf(api.tryEnter()).retryAfterMs).toBe(Infinity);
  });

  it('keeps a 30-day window', async () => {
    const { api, clock } = guard({ rate: { ...once, window: '30d' } });
    expect(burst(api, 2)).toBe(1);
    await clock.advance(30 * 86_400_000 - 1000);
    expect(burst(api, 1)).toBe(0);
    await clock.advance(1000);
    expect(burst(api, 2)).toBe(1);
  });

  it('counts each value of per apart, as text', () => {
    const { api } = guard({ rate: { ...once, per: 'caller' } });
    const callers = ['a', 'a', 42, '42', '__proto__', '__proto__', 'constructor'];
    expect(callers.map((caller) => burst(api, 1, by(caller)))).toEqual([1, 0, 1, 0, 1, 0, 1]);
    expect(refusalOf(api.tryEnter(by('a'))).keyed).toBe(true);
  });

  it('gives one counter to calls that lack the attribute or have a list or object there', () => {
    const { api } = guard({ rate: { ...once, per: 'caller' } });
    const values: any[] = [undefined, ['a'], ['b'], { a: 1 }, null];
    expect(values.map((caller) => burst(api, 1, by(caller)))).toEqual([1, 0, 0, 0, 0]);
  });

  it('never confuses the parts of a compound key', () => {
    const { api } = guard({ rate: { ...once, per: ['a', 'b'] } });
    const pairs = [
      ['x,y', 'z'],
      ['x', 'y,z'],
      ['x","y', 'z'],
      ['x', 'y","z'],
      ['x', 'y,z'],
    ];
    expect(pairs.map(([a, b]) => burst(api, 1, { attributes: { a, b } }))).toEqual([1, 1, 1, 1, 0]);
  });

  it('applies only when `when` matches and `unless` does not', () => {
    const { api } = guard({ rate: { ...once, when: { plan: ['free', 'trial'] }, unless: { staff: true } } });
    expect(burst(api, 3, { attributes: { plan: 'paid' } })).toBe(3);
    expect(burst(api, 3, { attributes: { plan: 'free', staff: 'ops' } })).toBe(3);
    expect(burst(api, 3, { attributes: { plan: 'free' } })).toBe(1);
    expect(burst(api, 3, { attributes: { plan: 'trial' } })).toBe(0);
  });

  it('gives named values their own limit', async () => {
    const { api, clock } = guard({ rate: { ...once, per: 'caller', overrides: { 42: 4, off: 0 } } });
    const admitted = { 42: 0, off: 0, other: 0 };
    for (let quarter = 0; quarter < 4; quarter++) {
      for (const caller of ['42', 'off', 'other'] as const) admitted[caller] += burst(api, 1, by(caller));
      await clock.advance(250);
    }
    expect(admitted).toEqual({ 42: 4, off: 0, other: 1 });
  });

  it('counts only failures when told to', () => {
    const { api } = guard({ rate: { ...once, count: 'failures' } });
    expect(burst(api, 20, {}, 'success')).toBe(20);
    expect(burst(api, 20, {}, 'failure')).toBe(1);
  });

  it('bans a key that goes over, and refusals do not lengthen the ban', async () => {
    const { api, clock } = guard({ rate: { ...once, per: 'caller', ban: '1m' } });
    burst(api, 1, by('a'));
    expect(refusalOf(api.tryEnter(by('a'))).retryAfterMs).toBe(60_000);
    await clock.advance(59_000);
    expect(refusalOf(api.tryEnter(by('a'))).retryAfterMs).toBe(1000);
    expect(burst(api, 1, by('b'))).toBe(1);
    await clock.advance(1000);
    expect(burst(api, 1, by('a'))).toBe(1);
  });

  it('reports in a dry run what it would refuse, and refuses nothing', () => {
    const { api, spillway } = guard({ rate: { ...once, dryRun: true } });
    const heard = jest.fn();
    spillway.on('refused', heard);
    expect(burst(api, 4)).toBe(4);
    expect(heard.mock.calls).toEqual(
      times(3, () => [expect.objectContaining({ reason: 'rate', dryRun: true })]),
    );
    expect(api.stats()).toMatchObject({ refused: 0, refusals: [{ rule: 'rate', dryRun: true, count: 3 }] });
  });

  it('forgets one key with its ban, or all keys', async () => {
    const { api } = guard({ rate: { ...once, per: 'caller', ban: '1h' } });
    const admitted = () => ['a', 'b'].map((caller) => burst(api, 2, by(caller)));
    expect(admitted()).toEqual([1, 1]);
    await api.reset({ caller: 'a' });
    expect(admitted()).toEqual([1, 0]);
    await api.reset();
    expect(admitted()).toEqual([1, 1]);
  });
});

it("leaves the whole resource's counter alone when one key is reset", async () => {
  const { api } = guard({ rate: [{ limit: 3 }, { limit: 2, per: 'caller' }] });
  burst(api, 2, by('a'));
  await api.reset({ caller: 'a' });
  expect(burst(api, 2, by('a'))).toBe(1);
});

describe("count: 'failures'", () => {
  const logins = { limit: 5, window: '15m', count: 'failures' } as const;

  it('lets 5 of 50 wrong logins at once reach the work', () => {
    const { api } = guard({ rate: logins });
    expect(times(50, () => api.tryEnter()).filter(({ ok }) => ok)).toHaveLength(5);
  });

  it('counts every outcome but success', () => {
    expect(burst(guard({ rate: logins }).api, 9, {}, 'ignored')).toBe(5);
  });

  it('counts a business answer, such as a wrong password', async () => {
    const { api } = guard({ rate: logins });
    const wrong = () => api.run(() => Promise.reject(new Error('wrong')), { isFailure: () => false });
    await Promise.allSettled(times(5, wrong));
    expect(api.tryEnter().ok).toBe(false);
  });

  it.each([{}, { ban: '1h' } as const])('does not lock out 20 correct logins at once, with %p', (extra) => {
    const { api } = guard({ rate: { ...logins, ...extra } });
    for (const answer of times(20, () => api.tryEnter())) if (answer.ok) answer.exit();
    expect(burst(api, 9, {}, 'failure')).toBe(5);
  });

  it.each(['sliding-window', 'fixed-window'] as const)(
    'keeps a ban when a success from before the %s ends',
    async (algorithm) => {
      const { api, clock } = guard({ rate: { ...logins, algorithm, ban: '1d' } });
      const slow = permitOf(api.tryEnter());
      await clock.advance(20 * 60_000);
      expect(burst(api, 6, {}, 'failure')).toBe(5);
      slow.exit();
      await clock.advance(20 * 60_000);
      expect(api.tryEnter().ok).toBe(false);
    },
  );
});
