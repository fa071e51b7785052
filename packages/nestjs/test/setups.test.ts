import { once } from 'node:events';
import { connect, constants } from 'node:http2';
import { createServer } from 'node:http';
import { PassThrough } from 'node:stream';
import { Body, Controller, Get, Module, Post, Req, StreamableFile, UseGuards } from '@nestjs/common';
import type { MiddlewareConsumer } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import express from 'express';
import { Degrade, signalOf, SkipThrottle, SpillwayModule, Throttle } from 'spillway/nestjs';
import { listen, servers, spillwayOf, until } from '../../http/test/conformance/fixture';
import { moduleOf, nestApps, PLATFORMS } from './apps';

const limit = (count: number, per?: string) => ({ limit: count, window: '1m', per }) as const;

@Controller()
class Shop {
  @Get('a')
  a() {}

  @Post('orders')
  order(@Body() _order: unknown) {}
}

function middlewareOf(middleware: (req: any, res: any, next: () => void) => void) {
  @Module({})
  class Middleware {
    configure(consumer: MiddlewareConsumer) {
      consumer.apply(middleware).forRoutes(Shop);
    }
  }
  return Middleware;
}

describe.each(PLATFORMS)('set-ups on %s', (platform) => {
  const start = nestApps(platform);

  test("patterns come before a module's middleware on Express, and after it on Fastify", async () => {
    const { statuses } = await start({
      rules: { '/*': { rate: limit(2, 'ip') } },
      controllers: [Shop],
      imports: [middlewareOf((_req, res) => res.writeHead(401).end())],
    });
    expect(await statuses('GET /a', 'GET /a', 'GET /a')).toEqual([
      401,
      401,
      platform === 'express' ? 429 : 401,
    ]);
  });

  test("the module's cost is not asked before the body is parsed", async () => {
    const { http } = await start({
      rules: { 'POST /orders': { concurrency: 5, rate: limit(3) } },
      options: { cost: (req) => req.body.items.length },
      controllers: [Shop],
    });
    for (const [items, status] of [
      ['ab', 201],
      ['ab', 429],
      ['a', 201],
    ] as const)
      await http.post('/orders').send({ items }).expect(status);
  });

  test('a route that calls another gets its plain value, and does not put all clients on one counter', async () => {
    @Controller()
    @Throttle(limit(1, 'header.x-key'))
    class Posts {
      @Get('latest')
      latest() {
        return `${this.first()}!`;
      }

      @Get('first')
      first(): string {
        return 'first';
      }
    }
    const { http, codes, stats } = await start({ controllers: [Posts] });
    for (const key of ['a', 'b']) await http.get('/latest').set('x-key', key).expect(200, 'first!');
    await http.get('/latest').set('x-key', 'a').expect(429);
    expect([codes(), stats('Posts.first').admitted]).toEqual([[], 2]);
  });

  test.each([
    ['its source fails', 1],
    ['its client leaves', 0],
  ])('a file that breaks off because %s is %i failure, and frees its slot', async (_cause, failed) => {
    const source = new PassThrough();
    @Controller()
    class Files {
      @Get('file')
      @Degrade({ concurrency: 1 })
      file() {
        return new StreamableFile(source);
      }
    }
    const { raw, stats } = await start({ controllers: [Files] });
    const client = raw().send('GET /file');
    source.write('first');
    await until(() => client.text().includes('first'));
    if (failed) source.destroy(new Error('upstream'));
    else client.socket.destroy();
    await until(() => stats('Files.file').inFlight === 0);
    expect(stats('Files.file').failed).toBe(failed);
  });
});

describe('a Nest app mounted in an Express app', () => {
  const serve = servers();

  test('still knows its routes, so that skips hold and callers are told apart', async () => {
    @Controller()
    @UseGuards({
      canActivate(context) {
        const req = context.switchToHttp().getRequest();
        req.user = req.query.user;
        return true;
      },
    })
    class Inner {
      @Get('a')
      a() {}

      @Get('health')
      @SkipThrottle()
      health() {}
    }
    const { spillway } = spillwayOf({ '/shop/*': { rate: limit(1, 'caller') } });
    const imports = [SpillwayModule.forRoot({ spillway, attributes: { caller: (req) => req.user } })];
    const app = await NestFactory.create(moduleOf({ imports, controllers: [Inner] }), { logger: false });
    const outer = express().use('/shop', (await app.init()).getHttpAdapter().getInstance());
    const { statuses } = serve(await listen(createServer(outer)));
    expect(await statuses(...['ann', 'bob', 'ann'].map((user) => `GET /shop/a?user=${user}`))).toEqual([
      200, 200, 429,
    ]);
    expect(await statuses('GET /shop/health', 'GET /shop/health')).toEqual([200, 200]);
  });
});

describe('Fastify on HTTP/2', () => {
  let close: () => Promise<void>;
  afterEach(() => close());

  @Controller()
  class Slow {
    @Get('route')
    @Degrade({ timeout: '10ms', concurrency: 1 })
    async route(@Req() request: any) {
      await once(signalOf(request), 'abort');
    }

    @Get('pattern')
    async pattern(@Req() request: any) {
      await once(signalOf(request), 'abort');
    }
  }

  async function start() {
    const core = spillwayOf({ '/pattern': { timeout: '10ms', concurrency: 1, rate: limit(9, 'ip') } });
    const root = moduleOf({
      imports: [SpillwayModule.forRoot({ spillway: core.spillway })],
      controllers: [Slow],
    });
    const app = await NestFactory.create(root, new FastifyAdapter({ http2: true }), { logger: false });
    await app.listen(0, '127.0.0.1');
    const session = connect(await app.getUrl());
    close = () => {
      session.destroy();
      return app.close();
    };
    return { ...core, session };
  }

  describe.each([
    ['/route', 'Slow.route'],
    ['/pattern', '/pattern'],
  ])('at %s', (path, resource) => {
    test('a timeout is a 503', async () => {
      const { session, stats, clock } = await start();
      const response = once(session.request({ ':path': path }).resume(), 'response');
      await until(() => stats(resource).inFlight === 1);
      await clock.advance(10);
      expect((await response)[0][':status']).toBe(503);
      await until(() => stats(resource).inFlight === 0);
    });

    test.each(['GET', 'HEAD'])('a cancelled %s gives its slot back', async (method) => {
      const { session, stats } = await start();
      const stream = session.request({ ':path': path, ':method': method });
      await until(() => stats(resource).inFlight === 1);
      stream.close(constants.NGHTTP2_CANCEL);
      await until(() => stats(resource).inFlight === 0);
      expect(stats(resource).failed).toBe(0);
    });
  });
});
