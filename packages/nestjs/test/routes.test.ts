import {
  Catch,
  Controller,
  Get,
  HttpException,
  Param,
  Post,
  Scope,
  UseFilters,
  Version,
  VersioningType,
} from '@nestjs/common';
import type { ArgumentsHost } from '@nestjs/common';
import { APP_FILTER, RouterModule } from '@nestjs/core';
import { NEVER } from 'rxjs';
import { Spillway } from 'spillway';
import { Protect, SkipThrottle, Throttle } from 'spillway/nestjs';
import { until } from '../../http/test/conformance/fixture';
import { moduleOf, nestApps, PLATFORMS } from './apps';

const once = { limit: 1, window: '1m' } as const;

@Controller('users')
class Users {
  @Get('health')
  @SkipThrottle()
  health() {}

  @Get('export')
  export() {}

  @Get(':id')
  one() {}

  @Post('health')
  report() {}
}

@Catch(HttpException)
class Teapot {
  catch(exception: HttpException, host: ArgumentsHost) {
    const res = host.switchToHttp().getResponse();
    res.status(418).send({ was: exception.getStatus(), response: exception.getResponse() });
  }
}

describe.each(PLATFORMS)('routes on %s', (platform) => {
  const start = nestApps(platform);

  test('patterns are written with the global prefix and the version, and cover missing routes', async () => {
    const inner = moduleOf({ controllers: [Users] });
    const { statuses } = await start({
      rules: { '/api/v1/shop/users/*': { rate: { ...once, limit: 2 } }, '/elsewhere': { rate: once } },
      imports: [inner, RouterModule.register([{ path: 'shop', module: inner }])],
      main: (app) =>
        app.setGlobalPrefix('api').enableVersioning({ type: VersioningType.URI, defaultVersion: '1' }),
    });
    const get = (path: string) => `GET /api/v1/shop/users/${path}`;
    expect(await statuses(get('health'), get('7'), get('7/none'), get('7'), get('health'))).toEqual([
      200, 200, 404, 429, 200,
    ]);
    expect(await statuses('GET /elsewhere', 'GET /elsewhere')).toEqual([404, 429]);
  });

  test('@SkipThrottle removes the rate rules of patterns from its own route alone, and no other rule', async () => {
    const rules = { '/*': { rate: once, deny: { 'query.bad': true } } } as const;
    const { statuses, http, stats } = await start({ rules, controllers: [Users] });
    expect((await http.get('/users/health').expect(200)).headers.ratelimit).toBeUndefined();
    expect(
      await statuses('GET /users/1', 'GET /users/1', 'POST /users/health', 'GET /users/health/x'),
    ).toEqual([200, 429, 429, 429]);
    expect(await statuses('GET /users/health', 'HEAD /users/health', 'GET /users/health?bad=1')).toEqual([
      200, 200, 403,
    ]);
    expect(stats('/*')).toMatchObject({ admitted: 4, refused: 4 });
  });

  test('a route that shares a path with a skipped one is not skipped', async () => {
    @Controller()
    class Pages {
      @Get('a')
      @Version('1')
      @SkipThrottle()
      old() {}

      @Get('a')
      @Version('2')
      current() {}
    }
    const { statuses } = await start({
      rules: { '/*': { rate: once } },
      controllers: [Pages],
      main: (app) => app.enableVersioning({ type: VersioningType.HEADER, header: 'v' }),
    });
    expect(await statuses(...[1, 2, 2, 1].map((v): [string, string] => ['GET /a', `v: ${v}`]))).toEqual([
      200, 200, 429, 200,
    ]);
    expect(await statuses(['GET /a', 'v: 3'])).toEqual([429]);
  });

  test('a skipped wildcard route is skipped at any depth', async () => {
    @Controller()
    class Files {
      @Get(platform === 'express' ? 'files/*path' : 'files/*')
      @SkipThrottle()
      file() {}
    }
    const { statuses } = await start({ rules: { '/*': { rate: { limit: 0 } } }, controllers: [Files] });
    expect(await statuses('GET /files/a', 'GET /files/a/b.css', 'GET /other', 'GET /filesystem')).toEqual([
      200, 200, 429, 429,
    ]);
  });

  test("on a class, each route has its own counter, and a method's decorator wins", async () => {
    @Controller({ scope: Scope.REQUEST })
    @Throttle(once)
    class Shop {
      @Get('a')
      a() {
        return this.helper() + this.helper();
      }

      @Get('b')
      @Throttle({ ...once, limit: 2 })
      b() {}

      @Get('c')
      @SkipThrottle()
      c() {}

      helper() {
        return 'a';
      }
    }
    const { statuses } = await start({ controllers: [Shop] });
    const thrice = (path: string) => statuses(`GET ${path}`, `GET ${path}`, `GET ${path}`);
    expect([await thrice('/a'), await thrice('/b'), await thrice('/c')]).toEqual([
      [200, 429, 429],
      [200, 200, 429],
      [200, 200, 200],
    ]);
  });

  test('in a class that skips, a method may opt back in', async () => {
    @Controller()
    @SkipThrottle()
    class Shop {
      @Get('a')
      a() {}

      @Get('b')
      @SkipThrottle(false)
      b() {}

      @Get('c')
      @Throttle(once)
      c() {}
    }
    const { statuses } = await start({
      rules: { '/a': { rate: once }, '/b': { rate: once } },
      controllers: [Shop],
    });
    expect(await statuses('GET /a', 'GET /a', 'GET /b', 'GET /b', 'GET /c', 'GET /c')).toEqual([
      200, 200, 200, 429, 200, 429,
    ]);
  });

  test('inherited routes keep their order, and each subclass has its own counter', async () => {
    class Base {
      @Get('list')
      list() {
        return 'list';
      }

      @Get(':id')
      @Throttle(once)
      one(@Param('id') id: string, suffix = '!') {
        return id + suffix;
      }
    }
    @Controller('cats')
    class Cats extends Base {}
    @Controller('dogs')
    class Dogs extends Base {}
    const { http, statuses, spillway } = await start({ controllers: [Cats, Dogs] });
    await http.get('/cats/list').expect('list');
    await http.get('/cats/7').expect('7!');
    expect(await statuses('GET /cats/1', 'GET /dogs/1', 'GET /dogs/1')).toEqual([429, 200, 429]);
    expect(Object.keys(spillway.stats())).toEqual(['Cats.one', 'Dogs.one']);
  });

  test("a route's arguments are attributes, after its pipes", async () => {
    @Controller()
    class Shop {
      @Get(':sku')
      @Throttle({ ...once, per: 'arg.0' })
      one(@Param('sku', { transform: (sku: string) => sku.toLowerCase() }) _sku: string) {}
    }
    const { statuses } = await start({ controllers: [Shop] });
    expect(await statuses('GET /a', 'GET /A', 'GET /b')).toEqual([200, 429, 200]);
  });

  test("a route's priority holds for the shed rule of a pattern", async () => {
    @Controller()
    class Shop {
      @Get('pay')
      @Protect({ priority: 'critical' })
      pay() {}

      @Get('browse')
      browse() {}
    }
    const { statuses, spillway } = await start({
      rules: { '/*': { shed: true, priority: 'low' } },
      controllers: [Shop],
    });
    const check = jest.spyOn((spillway.resource('/*') as any).live.shedder, 'check');
    await statuses('GET /pay', 'GET /browse');
    expect(check.mock.calls.map(([ticket]: any) => ticket.priority)).toEqual(['critical', 'low']);
  });

  test.each(['global', 'route'])('a %s filter renders a refusal, whose headers stay', async (place) => {
    @Controller()
    class Shop {
      @Get('a')
      @Throttle({ limit: 0 })
      a() {}
    }
    if (place === 'route') UseFilters(Teapot)(Shop);
    const providers = place === 'global' ? [{ provide: APP_FILTER, useClass: Teapot }] : [];
    const { http } = await start({ rules: { '/b': { rate: { limit: 0 } } }, controllers: [Shop], providers });
    const body = { was: 429, response: { title: 'Too Many Requests', status: 429, reason: 'rate' } };
    for (const path of place === 'global' ? ['/a', '/b'] : ['/a'])
      await http
        .get(path)
        .expect(418, body)
        .expect('Retry-After', '60')
        .expect('Content-Type', /^application\/json/);
  });

  test("a global filter renders a pattern's timeout, and the late answer does no harm", async () => {
    let end: ((value: string) => void) | undefined;
    @Controller()
    class Shop {
      @Get('a')
      a() {
        return new Promise((resolve) => (end = resolve));
      }
    }
    const { raw, clock, stats, logged } = await start({
      rules: { '/a': { timeout: '1s', concurrency: 1 } },
      controllers: [Shop],
      main: (app) => app.useGlobalFilters(new Teapot()),
    });
    const client = raw().send('GET /a');
    await until(() => end);
    await clock.advance(1000);
    await until(() => client.text().includes('"was":503'));
    expect(stats('/a').inFlight).toBe(1);
    end!('late');
    await until(() => stats('/a').inFlight === 0);
    await client.ask('GET /b');
    expect([client.statuses(), logged]).toEqual([[418, 418], []]);
  });

  test('a refusal from resource.run in an undecorated route gets the default answer', async () => {
    @Controller()
    class Shop {
      constructor(private readonly spillway: Spillway) {}

      @Get('a')
      a() {
        return this.spillway.resource('db', { degrade: true }).run(() => 1);
      }
    }
    const { http, logged } = await start({ controllers: [Shop] });
    await http
      .get('/a')
      .expect(503, { title: 'Service Unavailable', status: 503, reason: 'degraded' })
      .expect('Content-Type', /problem\+json/)
      .expect('Retry-After', '1');
    expect(logged).toEqual([]);
  });

  test('CORS decorates refusals, and preflights use no quota', async () => {
    const { http } = await start({
      rules: { '/*': { rate: once } },
      controllers: [Users],
      main: (app) => app.enableCors(),
    });
    await http
      .options('/users/1')
      .set({ origin: 'https://a.test', 'access-control-request-method': 'GET' })
      .expect(204);
    await http.get('/users/1').expect(200);
    await http
      .get('/users/1')
      .set('origin', 'https://a.test')
      .expect(429)
      .expect('Access-Control-Allow-Origin', '*');
  });

  test('a body that cannot be parsed counts', async () => {
    const { http } = await start({ rules: { '/*': { rate: once } }, controllers: [Users] });
    for (const status of [400, 429]) await http.post('/users/health').type('json').send('{').expect(status);
  });

  test("an undecorated observable gives a pattern's slot back when its client leaves", async () => {
    @Controller()
    class Shop {
      @Get('a')
      a() {
        return NEVER;
      }
    }
    const { raw, stats, clock } = await start({ rules: { '/*': { concurrency: 1 } }, controllers: [Shop] });
    const client = raw().send('GET /a');
    await until(() => stats('/*').inFlight === 1);
    client.socket.destroy();
    await until(() => stats('/*').inFlight === 0);
    expect(clock.pending).toBe(0);
  });
});
