import type { Permit, RateRule, RefusedEvent } from 'spillway';
import { inMemoryAndRedis, WINDOWS } from './in-both';
import { as, burst } from './support';

inMemoryAndRedis((setUp) => {
  test('the sliding window holds across its edge', async () => {
    const { api, advance } = setUp({ limit: 100 });
    expect(await burst(api, 1)).toBe(1);
    await advance(700);
    expect(await burst(api, 99)).toBe(99);
    await advance(350);
    expect(await burst(api, 100)).toBe(1);
  });

  test.each([
    ['sliding-window', 1000],
    ['fixed-window', 700],
    ['token-bucket', 250],
  ] as const)('%s: retryAfterMs is true', async (algorithm, retryAfterMs) => {
    const { api, advance } = setUp({ limit: 4, algorithm });
    await advance(300);
    expect(await burst(api, 20)).toBe(4);
    expect(await api.enter()).toMatchObject({ ok: false, reason: 'rate', retryAfterMs });
    await advance(retryAfterMs - 1);
    expect(await api.enter()).toMatchObject({ retryAfterMs: 1 });
    await advance(1);
    expect(await burst(api, 1)).toBe(1);
  });

  test.each(WINDOWS)('%s: a refused cost leaves room for a smaller one', async (algorithm) => {
    const { api } = setUp({ limit: 60, algorithm });
    await api.enter({ cost: 50 });
    expect(await burst(api, 20, { cost: 25 })).toBe(0);
    expect(await api.enter({ cost: 61 })).toMatchObject({ retryAfterMs: Infinity });
    expect(await burst(api, 20, { cost: 25 })).toBe(0);
    expect(await burst(api, 200, { cost: 0.1 })).toBe(100);
  });

  test('a refusal by one rule uses nothing of another, and waits for both', async () => {
    const { api, advance } = setUp([{ limit: 10 }, { limit: 20, window: '1m' }]);
    expect(await burst(api, 100)).toBe(10);
    await advance(1000);
    expect(await burst(api, 100)).toBe(10);
    expect(await api.enter()).toMatchObject({ rule: 'rate[1]', retryAfterMs: 59_000 });
  });

  test('a refusal by a shared rule frees the local ones', async () => {
    const { api } = setUp(
      [
        { limit: 1, per: 'caller' },
        { limit: 2, shared: false },
      ],
      { concurrency: 2 },
    );
    for (let call = 0; call < 5; call++) await api.enter(as('a'));
    expect(await burst(api, 1, as('b'))).toBe(1);
    expect(api.stats()).toMatchObject({ admitted: 2, refused: 4, inFlight: 2, waiting: 0 });
  });

  test('a token bucket does not refund a charge that has drained', async () => {
    const { api, advance } = setUp({ limit: 2, algorithm: 'token-bucket', count: 'failures' });
    const slow = (await api.enter()) as Permit;
    await advance(1500);
    expect([(await api.enter()).ok, (await api.enter()).ok]).toEqual([true, true]);
    slow.exit();
    expect(await api.enter()).toMatchObject({ ok: false, retryAfterMs: 500 });
  });

  test('per and overrides', async () => {
    const { api } = setUp({ limit: 2, per: 'caller', overrides: { vip: 5, none: 0 } });
    const calls = [as('a'), as('b'), as('vip'), as('none'), undefined];
    expect(await Promise.all(calls.map((call) => burst(api, 9, call)))).toEqual([2, 2, 5, 0, 2]);
  });

  test('a 30-day window', async () => {
    const { api, advance } = setUp({ limit: 1, window: '30d' });
    await api.enter();
    await advance(29 * 864e5);
    expect(await api.enter()).toMatchObject({ retryAfterMs: 864e5 });
  });

  test('pacing admits 6 of 20, 100 ms apart, and charges the other rules as each goes', async () => {
    const { api, advance, clock } = setUp([
      { limit: 10, algorithm: 'leaky-bucket' },
      { limit: 2, window: '150ms' },
    ]);
    const admitted: number[] = [];
    const refused: number[] = [];
    for (let call = 0; call < 20; call++)
      void api.enter().then(({ ok }) => (ok ? admitted : refused).push(clock.now()));
    for (let step = 0; step < 10; step++) await advance(50);
    expect(admitted).toEqual([0, 100, 200, 300, 400, 500]);
    expect(refused).toEqual(Array(14).fill(0));
  });

  test('a paced call that is aborted gives its turn back', async () => {
    const { api, advance } = setUp({ limit: 10, algorithm: 'leaky-bucket', maxWait: '100ms' });
    const leaving = new AbortController();
    await api.enter();
    const left = api.enter({ signal: leaving.signal }).catch((error) => error);
    await advance(10);
    leaving.abort('gone');
    expect(await left).toBe('gone');
    const next = api.enter();
    await advance(90);
    expect((await next).ok).toBe(true);
  });

  test('a window with more runs than one read brings expires them one by one', async () => {
    const { api, advance } = setUp({ limit: 40 });
    for (let run = 0; run < 40; run++) {
      expect(await burst(api, 1)).toBe(1);
      await advance(20);
    }
    for (const cost of [1, 16, 17, 40]) {
      expect(await api.enter({ cost })).toMatchObject({ retryAfterMs: 180 + 20 * cost });
    }
    await advance(780);
    expect(await burst(api, 40)).toBe(30);
  });

  test('a call that is aborted as it is judged uses no quota', async () => {
    const { api, quiet } = setUp({ limit: 1 });
    const leaving = new AbortController();
    const first = api.enter({ signal: leaving.signal }).then(
      () => 1,
      () => 0,
    );
    leaving.abort();
    await quiet();
    expect((await first) + (await burst(api, 3))).toBe(1);
  });

  test('pacing, a queue and a shared limit together', async () => {
    const { api, advance, clock } = setUp(
      { limit: 10, algorithm: 'leaky-bucket' },
      { concurrency: { limit: 1, queue: 5 } },
    );
    const starts: number[] = [];
    const runs = [1, 2, 3].map(() => api.run(() => starts.push(clock.now())));
    for (let step = 0; step < 4; step++) await advance(50);
    await Promise.all(runs);
    expect(starts).toEqual([0, 100, 200]);
    expect(api.stats()).toMatchObject({ inFlight: 0, waiting: 0 });
  });

  const logins: RateRule = { limit: 5, window: '15m', count: 'failures', ban: '1h' };

  test.each([
    ['failure', 0],
    ['success', 5],
  ] as const)("count: 'failures', after 50 at once that end in %s", async (outcome, left) => {
    const { api } = setUp(logins);
    const answers = await Promise.all(Array.from({ length: 50 }, () => api.enter()));
    const permits = answers.filter((answer): answer is Permit => answer.ok);
    expect(permits).toHaveLength(5);
    for (const permit of permits) permit.exit(outcome);
    expect(await burst(api, 9)).toBe(left);
  });

  test('a refund outranks the refusals that were on their way', async () => {
    const { api } = setUp({ ...logins, limit: 1 });
    const first = api.run(() => 'in');
    expect(await burst(api, 20)).toBe(0);
    await first;
    expect(await burst(api, 1)).toBe(1);
  });

  test('a ban outlasts the window, and is not renewed by knocking', async () => {
    const { api, advance } = setUp({ limit: 1, ban: '1h' });
    await api.enter();
    expect(await api.enter()).toMatchObject({ retryAfterMs: 36e5 });
    await advance(35e5);
    expect(await api.enter()).toMatchObject({ retryAfterMs: 1e5 });
    await advance(1e5);
    expect(await burst(api, 1)).toBe(1);
  });

  test('a dry run reports, refuses nothing, and leaves the real rule in force', async () => {
    const { api, spillway } = setUp([
      { limit: 2, dryRun: true, name: 'trial' },
      { limit: 12, name: 'real' },
    ]);
    const heard: RefusedEvent[] = [];
    spillway.on('refused', (event) => heard.push(event));
    expect(await burst(api, 10)).toBe(10);
    expect(await burst(api, 3)).toBe(2);
    expect(heard.filter(({ dryRun }) => dryRun).map(({ rule }) => rule)).toEqual(Array(10).fill('trial'));
  });

  test('reset forgets one key or all, with their bans', async () => {
    const { api, spillway } = setUp({ limit: 2, per: 'caller', ban: '1h' });
    const other = spillway.resource('other', { rate: { limit: 1 } });
    const round = () => Promise.all([burst(api, 9, as('a')), burst(api, 9, as('b')), burst(other, 9)]);
    expect(await round()).toEqual([2, 2, 1]);
    await api.reset({ caller: 'a' });
    expect(await round()).toEqual([2, 0, 0]);
    await api.reset();
    expect(await round()).toEqual([2, 2, 0]);
  });

  test('tryEnter and enter use one quota', async () => {
    const { api, quiet } = setUp({ limit: 5 });
    expect([api.tryEnter().ok, api.tryEnter().ok]).toEqual([true, true]);
    await quiet();
    expect(await burst(api, 9)).toBe(3);
    expect(api.tryEnter().ok).toBe(false);
  });

  test.each([-36e5, 0])("usage stands when the store's clock steps by %d ms", async (step) => {
    const { api, advance, skew } = setUp({ limit: 2 });
    await advance(1e7);
    await api.enter();
    await advance(400);
    await api.enter();
    skew(step);
    expect(await api.enter()).toMatchObject({ retryAfterMs: 600 });
    await advance(600);
    expect(await burst(api, 3)).toBe(1);
  });
});
