import { get, runExample, snapshotAt } from './program';

let app: ReturnType<typeof runExample>;
let dashboard: URL;

beforeAll(async () => {
  app = runExample('nest/main.js');
  dashboard = await app.dashboard();
});
afterAll(() => app.stop());

async function statuses(method: string, path: string, keys: string[]) {
  const seen = [];
  for (const key of keys)
    seen.push((await get(dashboard.origin + path, { method, headers: { 'X-Api-Key': key } })).status);
  return seen;
}

test('wrong keys count against the login limit, and right ones do not', async () => {
  const keys = ['key-1', 'key-1', 'a', 'b', 'c', 'key-1'];
  expect(await statuses('POST', '/login', keys)).toEqual([200, 200, 401, 401, 401, 429]);
});

test('each customer has a limit of their own', async () => {
  expect(await statuses('GET', '/statement', ['key-1', 'key-1', 'key-1', 'key-2'])).toEqual([
    200, 200, 429, 200,
  ]);
});

test('a timeout and a throw fall back and open the breaker, and a 404 does neither', async () => {
  const answers = [];
  for (const currency of ['eur', 'none', 'slow', 'broken', 'broken', 'eur']) {
    const { status, body } = await get(`${dashboard.origin}/rates/${currency}`);
    answers.push(status === 200 ? [body.rate, body.fresh] : status);
  }
  expect(answers).toEqual([[0.9, true], 404, [null, false], [null, false], [null, false], [0.9, false]]);
  expect(await snapshotAt(dashboard)).toContain(
    '"resource":"RatesService.fetch","rule":"breaker","state":"open"',
  );
  expect(app.printed.errors).toBe('');
});
