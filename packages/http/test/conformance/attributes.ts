import type { IncomingMessage } from 'node:http';
import type { Driver } from './driver';
import { route } from './fixture';
import type { Start } from './fixture';

const per = (name: string) => ({ rate: { limit: 1, window: '1m', per: name } }) as const;
const from = (ip: string): [string, string] => ['GET /a', `X-Forwarded-For: ${ip}`];
const caller = (req: IncomingMessage) => req.headers['x-user'] as string | undefined;
const routes = [route('get', '/a'), route('post', '/a')];

export function attributes(start: Start, { lacks = [] }: Driver) {
  test.each([
    [
      ['203.0.113.5:5001', '203.0.113.5:5002', '203.0.113.6'],
      [200, 429, 200],
    ],
    [
      ['2001:db8:1:1::1', '2001:DB8:1:1::2', '[2001:db8:1:ff::9]:443', '2001:db8:1:100::1'],
      [200, 429, 429, 200],
    ],
    [
      ['::ffff:192.0.2.1', '::ffff:192.0.2.2', '192.0.2.1', '::FFFF:c000:202'],
      [200, 200, 429, 429],
    ],
    [
      ['1.1.1.1, 203.0.113.5', '2.2.2.2, 203.0.113.5'],
      [200, 429],
    ],
  ])('behind a trusted proxy, %j get %j', async (ips, expected) => {
    const { statuses, codes } = await start({ '/*': per('ip') }, { trust: 1, routes });
    expect(await statuses(...ips.map(from))).toEqual(expected);
    expect(codes()).toEqual([]);
  });

  test('ipv6Prefix sets the size of a client', async () => {
    const { statuses } = await start({ '/*': per('ip') }, { trust: 1, options: { ipv6Prefix: 64 }, routes });
    expect(await statuses(from('2001:db8:1:1::1'), from('2001:db8:1:2::1'), from('2001:db8:1:2::2'))).toEqual(
      [200, 200, 429],
    );
  });

  test('matches and overrides see the whole address', async () => {
    const rate = { ...per('ip').rate, overrides: { '2001:DB8:0::7': 2 } };
    const { statuses } = await start(
      { '/*': { deny: { ip: ['10.0.0.0/8', '2001:db8::1'] }, rate } },
      { trust: 1, routes },
    );
    const ips = [
      '::ffff:10.1.2.3',
      '2001:db8::1',
      '2001:db8::2',
      '2001:db8::3',
      '2001:db8::7',
      '2001:db8::7',
      '2001:db8::7',
    ];
    expect(await statuses(...ips.map(from))).toEqual([403, 403, 200, 429, 200, 200, 429]);
  });

  test('an invented X-Forwarded-For is one client and one warning', async () => {
    const { statuses, codes } = await start({ '/*': per('ip') }, { routes });
    expect(await statuses(from('1.1.1.1'), from('2.2.2.2'), from('3.3.3.3'))).toEqual([200, 429, 429]);
    expect(codes()).toEqual(['SPILLWAY_PROXY_UNTRUSTED']);
  });

  test('a hot parameter has a counter for each decoded value, and overrides', async () => {
    const rules = { 'GET /p/:id': { rate: { limit: 1, per: 'param.id', overrides: { 42: 2 } } } };
    const { statuses } = await start(rules, { routes: [route('get', '/p/:product')] });
    expect(
      await statuses('GET /p/1', 'GET /p/%31', 'GET /p/2', 'GET /p/42', 'GET /p/42', 'GET /p/42'),
    ).toEqual([200, 429, 200, 200, 200, 429]);
  });

  test("a named resource reads its route's parameters", async () => {
    const { statuses } = await start(
      {},
      { routes: [route('get', '/p/:id', { protect: { resource: 'p', ...per('param.id') } })] },
    );
    expect(await statuses('GET /p/1', 'GET /p/2', 'GET /p/1')).toEqual([200, 200, 429]);
  });

  test('a missing or repeated query value is no way round a limit', async () => {
    const { statuses } = await start({ '/*': per('query.q') }, { routes });
    const long = 'x'.repeat(6000);
    const queries = [
      'q=a',
      'q=a',
      '',
      'q=b&q=1',
      'q=b&q=2',
      'q=__proto__',
      'q=__proto__',
      `q=${long}1`,
      `q=${long}2`,
      `q=${long}1`,
      'q=%zz',
    ];
    expect(await statuses(...queries.map((query) => `GET /a?${query}`))).toEqual([
      200, 429, 200, 429, 429, 200, 429, 200, 200, 429, 200,
    ]);
  });

  test('a repeated value is no way round deny, and no way into allow', async () => {
    const { statuses } = await start(
      { 'GET /a': { deny: { 'query.u': 'bad' } }, 'POST /a': { allow: { 'query.u': 'good' } } },
      { routes },
    );
    expect(
      await statuses('GET /a?u=x&u=bad', 'GET /a?u=x', 'POST /a?u=good&u=x', 'POST /a?u=good', 'POST /a'),
    ).toEqual([403, 200, 403, 200, 403]);
  });

  test('headers, cookies and the method', async () => {
    const rate = { limit: 1, per: ['header.X-Key', 'cookie.sid', 'method'] };
    const { statuses } = await start({ '/*': { rate } }, { routes });
    const as = (line: string, key: string, cookie: string): [string, string, string] => [
      line,
      `x-key: ${key}`,
      `Cookie: ${cookie}`,
    ];
    expect(
      await statuses(
        as('GET /a', 'k', 'sid=1'),
        as('HEAD /a', 'k', 'x=%zz; sid=1'),
        as('POST /a', 'k', 'sid=1'),
        as('GET /a', 'j', 'sid=1'),
        as('GET /a', 'k', 'sid=2'),
      ),
    ).toEqual([200, 429, 200, 200, 200]);
  });

  test('body fields, nested ones too, with no decoy', async () => {
    const { http, codes } = await start({ 'POST /a': per('body.user.name') }, { routes });
    const bodies = [
      { user: { name: 'a' } },
      { user: { name: 'a' } },
      { user: { name: 'b' } },
      { user: { name: { $ne: 1 } } },
      { user: { name: 'a' }, 'user.name': 'z' },
      { user: null },
    ];
    const seen = [];
    for (const body of bodies) seen.push((await http.post('/a').send(body)).status);
    expect(seen).toEqual([200, 429, 200, 200, 429, 429]);
    expect(codes()).toEqual([]);
  });

  test("a later protect inherits the application's attributes", async () => {
    const app = {
      options: { attributes: { caller } },
      routes: [route('get', '/a', { protect: { resource: 'a', ...per('caller') } })],
    };
    const { statuses, codes } = await start({}, app);
    expect(
      await statuses(
        ['GET /a', 'x-user: a'],
        ['GET /a', 'x-user: b'],
        ['GET /a', 'x-user: a'],
        'GET /a',
        'GET /a',
      ),
    ).toEqual([200, 200, 429, 200, 429]);
    expect(codes()).toEqual([]);
  });

  test('an attribute that throws is missing, with a warning', async () => {
    const attributes = { caller: (req: IncomingMessage) => caller(req)!.trim() };
    const { statuses, codes } = await start({ '/*': per('caller') }, { options: { attributes }, routes });
    expect(await statuses('GET /a', 'GET /a')).toEqual([200, 429]);
    expect(codes()).toEqual(['SPILLWAY_OPTION_THREW']);
  });

  test('an attribute that is a promise is missing, and lets nobody in', async () => {
    const caller = (() => Promise.reject(new Error('no session'))) as never;
    const { statuses, codes } = await start(
      { '/*': { allow: { caller: true } } },
      { options: { attributes: { caller } }, routes: [route('get', '/a')] },
    );
    expect([await statuses('GET /a'), codes()]).toEqual([[403], ['SPILLWAY_OPTION_THREW']]);
  });

  test.each([
    ['an instance of a class', new URL('http://shop.test'), ['SPILLWAY_ATTRIBUTE_NOT_TEXT']],
    ['an object that a client could send', { id: 1 }, []],
    ['a list', ['a'], []],
    ['null', null, []],
  ])('a key that is %s shares one counter', async (_kind, value, warnings) => {
    const { statuses, codes } = await start(
      { '/*': { rate: { limit: 1, per: 'caller' } } },
      { options: { attributes: { caller: () => value as never } }, routes: [route('get', '/a')] },
    );
    expect([await statuses('GET /a', 'GET /a'), codes()]).toEqual([[200, 429], warnings]);
  });

  test('a cost from the request is weighed, and a bad one is a 400 that harms no counter', async () => {
    const protect = {
      resource: 'a',
      rate: { limit: 10 },
      cost: (req: IncomingMessage) => Number(req.headers['x-rows']),
    };
    const { statuses } = await start({}, { routes: [route('get', '/a', { protect })] });
    const rows = ['x', '-5', 'Infinity', '7', '7', '3', '1'];
    expect(await statuses(...rows.map((count): [string, string] => ['GET /a', `x-rows: ${count}`]))).toEqual([
      400, 400, 400, 200, 429, 200, 429,
    ]);
  });

  test.each(['caller', 'param.id'])('warns once that nothing supplies %s', async (name) => {
    const { statuses, codes } = await start({ '/*': per(name) }, { routes });
    expect(await statuses(['GET /a', 'caller: a'], ['GET /a', 'caller: b'])).toEqual([200, 429]);
    expect(codes()).toEqual(['SPILLWAY_ATTRIBUTE_MISSING']);
  });

  if (!lacks.includes('trust in every hop')) {
    test('warns once of trust in every hop', async () => {
      const { statuses, codes } = await start({ '/*': per('ip') }, { trust: 'all', routes });
      await statuses(from('1.1.1.1'), from('2.2.2.2'));
      expect(codes()).toEqual(['SPILLWAY_PROXY_TRUST_ALL']);
    });
  }

  if (!lacks.includes('late body parser')) {
    test('warns once of body.* before the body parser', async () => {
      const { http, codes } = await start({ '/*': per('body.user') }, { parseBodyLate: true, routes });
      await http.post('/a').send({ user: 'a' }).expect(200);
      await http.post('/a').send({ user: 'b' }).expect(429);
      expect(codes()).toEqual(['SPILLWAY_BODY_UNPARSED']);
    });
  }

  if (!lacks.includes('no app-wide protect')) {
    test('warns once of route patterns that nothing applies', async () => {
      const { statuses, codes } = await start(
        { '/*': per('ip') },
        { options: false, routes: [route('get', '/a', { protect: { resource: 'a' } })] },
      );
      await statuses('GET /a', 'GET /a');
      expect(codes()).toEqual(['SPILLWAY_ROUTES_UNPROTECTED']);
    });
  }
}
