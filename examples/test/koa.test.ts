import { get, runExample, snapshotAt } from './program';

let app: ReturnType<typeof runExample>;
let dashboard: URL;

beforeAll(async () => {
  app = runExample('koa/main.js');
  dashboard = await app.dashboard();
});
afterAll(() => app.stop());

test('the sixth view of an article is refused, and earlier middleware decorates the refusal', async () => {
  const answers = [];
  for (const id of [1, 1, 1, 1, 1, 1, 2]) answers.push(await get(`${dashboard.origin}/articles/${id}`));
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 200, 200, 200, 429, 200]);
  expect(answers[5].headers.get('Server-Timing')).toMatch(/^total/);
});

test('a timeout and a throw fall back, and open the breaker', async () => {
  const forecasts = [];
  for (const city of ['oslo', 'north-pole', 'atlantis', 'atlantis', 'oslo']) {
    forecasts.push((await get(`${dashboard.origin}/weather/${city}`)).body.forecast);
  }
  expect(forecasts).toEqual(['sunny', 'unknown', 'unknown', 'unknown', 'unknown']);
  expect(await snapshotAt(dashboard)).toContain('"resource":"weather","rule":"breaker","state":"open"');
  expect(app.printed.errors).toBe('');
});
