import {
  Controller,
  Get,
  Header,
  HttpCode,
  Injectable,
  NotFoundException,
  Param,
  Post,
  Res,
  ServiceUnavailableException,
  Sse,
  UseInterceptors,
} from '@nestjs/common';
import type { CallHandler } from '@nestjs/common';
import { defer, map, retry, Subject, throwError } from 'rxjs';
import { RefusedError } from 'spillway';
import { Degrade, Protect, Throttle } from 'spillway/nestjs';
import { until } from '../../http/test/conformance/fixture';
import { nestApps, PLATFORMS } from './apps';

describe.each(PLATFORMS)('@Degrade on %s', (platform) => {
  const start = nestApps(platform);

  test("a named fallback gets the error, the arguments and this, and answers as the route's own result", async () => {
    @Controller()
    class Quotes {
      private readonly last = 42;

      @Post(':sku')
      @HttpCode(202)
      @Header('Cache-Control', 'max-age=60')
      @UseInterceptors({
        intercept: (_: unknown, next: CallHandler) => next.handle().pipe(map((data) => ({ data }))),
      })
      @Degrade({ breaker: { errorCount: 1 }, fallback: 'cached' })
      quote(@Param('sku') _sku: string) {
        throw new ServiceUnavailableException('down');
      }

      cached(error: Error, ...args: unknown[]) {
        return [error instanceof RefusedError ? error.reason : error.message, args, this.last];
      }
    }
    const { http, stats } = await start({ controllers: [Quotes] });
    await http
      .post('/a')
      .expect(202, { data: ['down', ['a'], 42] })
      .expect('Cache-Control', 'no-store');
    await http.post('/b').expect(202, { data: ['breaker', ['b'], 42] });
    expect(stats('Quotes.quote')).toMatchObject({ admitted: 1, failed: 1, refused: 1, fallbacks: 2 });
  });

  test.each([false, true])('the fallback hides no 429, 4xx or denial (plain @Res: %s)', async (plain) => {
    @Injectable()
    class Inner {
      @Throttle({ limit: 0 })
      async call() {}
    }
    @Controller()
    class Shop {
      constructor(private readonly inner: Inner) {}

      @Get(':kind')
      @Degrade({ fallback: () => 'cached' })
      @Throttle({ limit: 1, per: 'param.kind' })
      @Protect({
        deny: { 'arg.0': 'banned' },
        concurrency: { limit: 9, per: 'arg.0', overrides: { busy: 0 } },
      })
      async get(@Param('kind') kind: string, @Res({ passthrough: !plain }) _res: unknown) {
        if (kind === 'inner') await this.inner.call();
        throw kind === 'missing'
          ? new NotFoundException()
          : Object.assign(new Error('upstream'), { status: 429 });
      }
    }
    const { statuses, http } = await start({ controllers: [Shop], providers: [Inner] });
    await http.get('/broken').expect(200, 'cached');
    expect(await statuses('GET /broken', 'GET /missing', 'GET /banned', 'GET /inner', 'GET /busy')).toEqual([
      429, 404, 403, 429, 429,
    ]);
  });

  test.each([
    ['no fallback', undefined, '"reason":"timeout"'],
    ['a fallback that returns', () => ({ cached: true }), '"cached":true'],
    ['a fallback that writes', (_: unknown, res: any) => res.status(203).send({ cached: true }), '203'],
  ])('with plain @Res and %s, an answer from a late callback does no harm', async (_, fallback, expected) => {
    let late: (() => void) | undefined;
    @Controller()
    class Shop {
      @Get('a')
      @Degrade({ timeout: '10ms', concurrency: 1, fallback })
      a(@Res() res: any) {
        late = () => res.status(201).header('x-late', 'yes').send({ late: true });
      }
    }
    const { raw, clock, stats, logged } = await start({ controllers: [Shop] });
    const client = raw().send('GET /a');
    await until(() => late);
    await clock.advance(10);
    await until(() => client.text().includes(expected) && client.text().endsWith('}'));
    await client.ask('GET /none');
    expect(stats('Shop.a')).toMatchObject({ inFlight: 1, failed: 1 });
    late!();
    await until(() => stats('Shop.a').inFlight === 0);
    expect([await client.ask('GET /none'), client.statuses().length, logged]).toEqual([404, 3, []]);
    expect(client.text()).not.toMatch(/late/);
  });

  test('with plain @Res, an answer in time is sent, and a 5xx opens the breaker', async () => {
    @Controller()
    class Shop {
      @Get('a')
      @Degrade({ timeout: '10ms', breaker: { errorCount: 1 } })
      a(@Res() res: any) {
        setImmediate(() => res.status(502).send('bad'));
      }
    }
    const { statuses, clock, stats } = await start({ controllers: [Shop] });
    expect(await statuses('GET /a', 'GET /a')).toEqual([502, 503]);
    expect([clock.pending, stats('Shop.a').inFlight]).toEqual([0, 0]);
  });

  test('an observable holds its slot to its end, and falls back on an error or a timeout', async () => {
    const source = new Subject<string>();
    @Controller()
    class Shop {
      @Get(':kind')
      @Degrade({
        timeout: '10ms',
        concurrency: 1,
        fallback: (error) => `for ${error.reason ?? error.message}`,
      })
      get(@Param('kind') kind: string) {
        return kind === 'broken' ? throwError(() => new Error('an error')) : source;
      }
    }
    const { http, clock, stats } = await start({ controllers: [Shop] });
    const text = () => http.get('/slow').then((response) => response.text);
    await http.get('/broken').expect(200, 'for an error');

    const slow = text();
    await until(() => source.observed);
    expect(await text()).toBe('for concurrency');
    await clock.advance(10);
    expect([await slow, source.observed]).toEqual(['for timeout', false]);
    await until(() => stats('Shop.get').inFlight === 0);

    const timely = text();
    await until(() => source.observed);
    source.next('fresh');
    source.complete();
    expect(await timely).toBe('fresh');
    expect(stats('Shop.get')).toMatchObject({ admitted: 3, failed: 2, fallbacks: 3 });
  });

  test('server-sent events outlast a timeout, and hold their slot until the client leaves', async () => {
    const source = new Subject<{ data: string }>();
    @Controller()
    class Feed {
      @Sse('a')
      @Degrade({ timeout: '10ms', concurrency: 1 })
      a() {
        return source;
      }
    }
    const { raw, clock, stats, statuses } = await start({
      rules: { '/*': { timeout: '5ms' } },
      controllers: [Feed],
    });
    const client = raw().send('GET /a');
    await until(() => source.observed);
    source.next({ data: 'first' });
    await until(() => client.text().includes('first'));
    await clock.advance(1000);
    source.next({ data: 'second' });
    await until(() => client.text().includes('second'));
    expect(await statuses('GET /a')).toEqual([503]);
    client.socket.destroy();
    await until(() => stats('Feed.a').inFlight === 0);
    expect([source.observed, stats('Feed.a').failed]).toEqual([false, 0]);
  });

  test('an interceptor that retries meets the breaker each time', async () => {
    const work = jest.fn(() => Promise.reject(new Error('down')));
    @Controller()
    class Shop {
      @Get('a')
      @UseInterceptors({
        intercept: (_: unknown, next: CallHandler) => defer(() => next.handle()).pipe(retry(5)),
      })
      @Degrade({ breaker: { errorCount: 2 } })
      a() {
        return work();
      }
    }
    const { statuses } = await start({ controllers: [Shop] });
    expect([await statuses('GET /a'), work.mock.calls.length]).toEqual([[503], 2]);
  });

  test('isFailure lets an error through, uncounted', async () => {
    @Controller()
    class Shop {
      @Get('a')
      @Degrade({
        breaker: { errorCount: 1 },
        fallback: () => 'cached',
        isFailure: (error) => !(error instanceof RangeError),
      })
      a() {
        throw new RangeError('no such page');
      }
    }
    const { statuses, stats } = await start({ controllers: [Shop] });
    expect(await statuses('GET /a', 'GET /a')).toEqual([500, 500]);
    expect(stats('Shop.a')).toMatchObject({ breaker: 'closed', failed: 0 });
  });

  test("a route is the entry of its providers' calls", async () => {
    @Injectable()
    class Db {
      @Throttle({ limit: 1, when: { entry: 'Shop.search' } })
      async query() {}
    }
    @Controller()
    class Shop {
      constructor(private readonly db: Db) {}

      @Get('search')
      @Protect()
      search() {
        return this.db.query();
      }

      @Get('other')
      other() {
        return this.db.query();
      }
    }
    const { statuses } = await start({ controllers: [Shop], providers: [Db] });
    expect(await statuses('GET /search', 'GET /other', 'GET /search', 'GET /other')).toEqual([
      200, 200, 429, 200,
    ]);
  });
});
