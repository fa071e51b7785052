import express from 'express';
import { chromium } from 'playwright-core';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import type { Spillway } from 'spillway';
import { dashboard } from 'spillway/dashboard';
import { describeWith } from '../../../test-support/describe-with';
import { until } from '../../../test-support/until';
import { call, fixtures, stop, storeWith, TOKEN } from './support';

const { create, listen, watch, later } = fixtures();

const OFFLINE = [
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

/** Keeps a resource busy until the test ends. */
function keepCalling(spillway: Spillway, name: string, attributes = {}) {
  const timer = setInterval(() => call(spillway, name, 5, attributes), 50);
  later(() => clearInterval(timer));
}

async function expectText(page: Page, selector: string, text: string | RegExp) {
  await page.locator(selector).filter({ hasText: text }).first().waitFor({ timeout: 20_000 });
}

describeWith('chromium', 'in Chromium', (executablePath) => {
  let browser: Browser;
  let faults: string[];

  beforeAll(async () => {
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', ...OFFLINE] });
  });
  afterAll(() => browser.close());
  beforeEach(() => void (faults = []));
  afterEach(() => {
    if (faults.length > 0) throw new Error(faults.join('\n'));
  });

  /** Any script error, breach of the content policy or request to another origin fails the test. */
  async function open(url: string, options?: BrowserContextOptions) {
    const page = await browser.newPage(options);
    later(() => page.close());
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => {
      if (message.type() === 'error' && !message.text().startsWith('Failed to load'))
        faults.push(message.text());
    });
    page.on('request', (request) => {
      if (!request.url().startsWith(new URL(url).origin)) faults.push(request.url());
    });
    await page.goto(url);
    return page;
  }

  test('shows what is refused, charts it, and follows an edit to the rules', async () => {
    const rate = { name: 'fair-use', limit: 3, window: '1h', per: 'caller' } as const;
    const store = storeWith({ available: false, instances: 1 });
    const { spillway, url } = await watch({
      store,
      rules: { search: { rate }, pay: { breaker: { errorCount: 1 } } },
    });
    const page = await open(`${url}/#token=${TOKEN}`);
    await expectText(page, '.headline', 'Nothing is being refused');
    await expectText(page, '#health', /Event loop delay.*CPU.*Memory.*its own share\.down/);

    keepCalling(spillway, 'search', { caller: 'sk_live_51Hx' });
    call(spillway, 'pay', 1, {}, 'failure');
    await expectText(page, '#refusals tr', /search.*rate limit.*fair-use 3 in 1h · per caller.*\d\/s/);
    await expectText(page, '#hot-keys', /caller •••.*3 of 3/);
    await expectText(page, '#changes', /pay · breaker\s*open/);
    expect(await page.title()).toMatch(/^Refusing \d/);
    expect(await page.content()).not.toContain('sk_live');

    await page.locator('#refusals').getByRole('button', { name: 'search' }).click();
    await expectText(page, '#selection h2', 'search');
    await expectText(page, '#calls .u-series', /refused[1-9]/);
    await page.getByRole('button', { name: 'Show all' }).click();
    await expectText(page, '#selection h2', 'All resources');

    spillway.setRules({ search: { rate: { ...rate, limit: 90_000 } } });
    await expectText(page, '#resource-list', 'fair-use 90000 in 1h');
  });

  test.each(['/a/b#token=', '/a/b/#token='])(
    'the token of %s leaves the address, and lasts a reload',
    async (path) => {
      const sent: string[] = [];
      const app = express().use((req, _res, next) => {
        sent.push(`${req.url} ${req.headers.referer}`);
        next();
      });
      const { url } = await listen(app.use('/a/b', dashboard(create().spillway, { token: TOKEN })));
      const page = await open(url + path + TOKEN);
      await expectText(page, '#resource-list', 'No resources yet');
      expect(page.url()).toBe(url + path.replace(/.token=/, ''));
      await page.reload();
      await expectText(page, '#status', /^Live/);
      expect(sent.join()).not.toMatch(/token|http/);
    },
  );

  test("a dry run's hot key is not shown as refused", async () => {
    const rate = { limit: 1, window: '1h', per: 'ip', dryRun: true } as const;
    const { spillway, url } = await watch({ rules: { search: { rate } } });
    call(spillway, 'search', 3, { ip: '192.0.2.7' });
    const page = await open(`${url}/#token=${TOKEN}`);
    await expectText(page, '#hot-keys tr', 'ip 192.0.2.7 dry run');
    expect(await page.locator('#hot-keys td.warn').textContent()).toBe('2');
  });

  test('asks for the token', async () => {
    const page = await open((await watch()).url);
    await page.getByLabel('token').fill('wrong');
    expect(await page.locator('main').isVisible()).toBe(false);
    await page.keyboard.press('Enter');
    await expectText(page, '#problem', 'not accepted');
    await page.getByLabel('token').fill(TOKEN);
    await page.keyboard.press('Enter');
    await expectText(page, '.headline', 'Nothing');
    expect(await page.getByLabel('token').isVisible()).toBe(false);
  });

  test('with authorize, it needs no token', async () => {
    let isAdmin = true;
    const { url } = await listen(dashboard(create().spillway, { authorize: () => isAdmin }));
    const page = await open(url);
    await expectText(page, '#status', /^Live/);
    isAdmin = false;
    await expectText(page, '#problem', 'may no longer see');
  });

  test("authorize gets the page's own query with each request", async () => {
    const authorize = ({ url }: any) => url.includes('token=mine');
    const { url } = await listen(dashboard(create().spillway, { authorize }));
    const page = await open(`${url}/?token=mine`);
    await expectText(page, '#status', /^Live/);
    expect(page.url()).toBe(`${url}/?token=mine`);
  });

  test('says when the connection is lost, and recovers by itself', async () => {
    const { url, port, server, handler } = await watch();
    const page = await open(`${url}/#token=${TOKEN}`);
    await expectText(page, '#status', /^Live/);
    stop(server);
    await expectText(page, '#problem', /Connection lost.*What you see is from \d\d:\d\d:\d\d/);
    await listen(handler, port);
    await expectText(page, '#status', /^Live/);
    expect(await page.locator('#problem').textContent()).toBe('');
  });

  test('says when an answer is late, and still takes it', async () => {
    const held: ((isAllowed: boolean) => void)[] = [];
    const authorize = ({ url }: any) =>
      !url.includes('data') || new Promise<boolean>((resolve) => held.push(resolve));
    const page = await open((await listen(dashboard(create().spillway, { authorize }))).url);
    await expectText(page, '#problem', 'does not answer');
    expect(held).toHaveLength(1);
    held[0](true);
    await expectText(page, '#status', /^Live/);
  });

  test("clients' text stays text, and fits a phone in either colour scheme", async () => {
    const text = `<img src=x onerror="alert(1)"></script>${'W'.repeat(80)}`;
    const policy = {
      rate: { limit: 1, window: '1h', per: 'param.id' },
      breaker: { errorCount: 1, per: 'param.id' },
    } as const;
    const { spillway, url } = await watch({ rules: { [text]: policy } }, ['param.id']);
    call(spillway, text, 2, { 'param.id': text }, 'failure');
    const page = await open(`${url}/#token=${TOKEN}`, { viewport: { width: 360, height: 700 } });
    await page.locator('#refusals').getByRole('button', { name: text }).click();
    for (const part of ['#resource-list', '#hot-keys', '#changes', '#health', '#selection']) {
      await expectText(page, part, text);
    }
    expect(await page.locator('img').count()).toBe(0);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);

    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
    expect(await background()).toBe('rgb(243, 245, 247)');
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await background()).toBe('rgb(14, 18, 23)');
  });

  test('with 1,000 resources the page stays small, and keeps its focus across refreshes', async () => {
    const rules = Object.fromEntries(
      Array.from({ length: 1000 }, (_, id) => [`job-${id}`, { rate: { limit: 1 } }]),
    );
    const { spillway, url } = await watch({ rules });
    keepCalling(spillway, 'job-987');
    const page = await open(`${url}/#token=${TOKEN}`);
    await expectText(page, '#resource-list tbody:first-of-type', 'job-987');
    await expectText(page, '#resource-list', 'And 950 more');
    expect(await page.locator('*').count()).toBeLessThan(2000);

    await page.locator('#resource-list button').first().focus();
    await page.waitForResponse(/data/);
    await page.waitForResponse(/data/);
    expect(await page.evaluate('document.activeElement.textContent')).toBe('job-987');

    await page.getByLabel('Filter').fill('job-654');
    await until(
      async () => (await page.locator('#resource-list button').allTextContents()).join() === 'job-654',
    );
  });
});
