import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { ApolloDriver } from '@nestjs/apollo';
import { Controller, Injectable, UnauthorizedException, UseGuards } from '@nestjs/common';
import type { ExecutionContext, INestMicroservice } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  Args,
  GqlExecutionContext,
  GraphQLModule,
  Parent,
  Query,
  ResolveField,
  Resolver,
} from '@nestjs/graphql';
import { ClientProxyFactory, MessagePattern, Payload, RpcException, Transport } from '@nestjs/microservices';
import { MessageBody, SubscribeMessage, WebSocketGateway, WsException } from '@nestjs/websockets';
import { lastValueFrom, of, toArray } from 'rxjs';
import { io } from 'socket.io-client';
import { Degrade, SpillwayModule, Throttle } from 'spillway/nestjs';
import { spillwayOf } from '../../http/test/conformance/fixture';
import { moduleOf, nestApps } from './apps';

const limit = (count: number, per?: string) => ({ limit: count, window: '1m', per }) as const;
const options = { attributes: { caller: (sender: any) => sender.user } };

const closers: (() => unknown)[] = [];
afterEach(async () => {
  for (const close of closers.splice(0)) await close();
});
const start = nestApps();

describe('GraphQL', () => {
  const auth = {
    canActivate(context: ExecutionContext) {
      const { req } = GqlExecutionContext.create(context).getContext();
      if (!(req.user = req.headers['x-user'])) throw new UnauthorizedException();
      return true;
    },
  };

  @Injectable()
  class Stock {
    @Throttle(limit(0))
    async count() {}
  }

  @Resolver('Item')
  class Items {
    constructor(private readonly stock: Stock) {}

    @Query('me')
    @UseGuards(auth)
    @Throttle([limit(3, 'ip'), limit(1, 'caller')])
    me() {
      return 'me';
    }

    @Query('items')
    items() {
      return [{ id: 'a' }, { id: 'b' }, { id: 'a' }];
    }

    @ResolveField('price')
    @Throttle(limit(1, 'arg.0.id'))
    price(@Parent() _item: unknown) {
      return 5;
    }

    @Query('quote')
    @Degrade({ fallback: (_error, sku) => `cached ${sku}` })
    async quote(@Args('sku') _sku: string) {
      throw new Error('down');
    }

    @Query('stock')
    count() {
      return this.stock.count();
    }
  }

  async function startGraph(rules = {}) {
    const typeDefs =
      'type Item { id: ID, price: Int } type Query { me: String, items: [Item], quote(sku: String): String, stock: Int }';
    const app = await start({
      rules,
      options,
      providers: [Items, Stock],
      imports: [GraphQLModule.forRoot({ driver: ApolloDriver, typeDefs })],
    });
    const ask = async (query: string, user = '') =>
      (await app.http.post('/graphql').set('x-user', user).send({ query })).body;
    return { ...app, ask };
  }

  test('limits hold on both sides of a guard, and a refusal is a GraphQL error', async () => {
    const { ask, stats, logged } = await startGraph();
    const codes = [];
    for (const user of ['ann', 'ann', 'ann', '', 'bob', 'cy'])
      codes.push((await ask('{ me }', user)).errors?.[0].extensions.code);
    const refused = 'TOO_MANY_REQUESTS';
    expect(codes).toEqual([undefined, refused, refused, 'UNAUTHENTICATED', undefined, refused]);
    expect((await ask('{ me }', 'di')).errors).toMatchObject([
      {
        message: 'Too Many Requests',
        path: ['me'],
        extensions: { status: 429, reason: 'rate', retryAfterMs: 60_000 },
      },
    ]);
    expect(stats('Items.me')).toMatchObject({ admitted: 2, refused: 4, inFlight: 0 });
    expect(logged).toEqual([]);
  });

  test("field resolvers, fallbacks and providers' refusals", async () => {
    const { ask } = await startGraph();
    const { data, errors } = await ask('{ items { price } quote(sku: "x") stock }');
    expect(data).toEqual({
      items: [{ price: 5 }, { price: 5 }, { price: null }],
      quote: 'cached x',
      stock: null,
    });
    expect(errors.map(({ extensions }: any) => extensions.reason)).toEqual(['rate', 'rate']);
  });

  test('patterns apply to the endpoint, those that wait for guards too', async () => {
    const { ask } = await startGraph({ 'POST /graphql': { rate: limit(1, 'caller') } });
    expect([(await ask('{ me }', 'ann')).data, (await ask('{ me }', 'ann')).status]).toEqual([
      { me: 'me' },
      429,
    ]);
  });
});

describe('WebSocket gateways', () => {
  @WebSocketGateway()
  @UseGuards({
    canActivate(context) {
      const client = context.switchToWs().getClient();
      return Boolean((client.user = client.handshake.auth.user));
    },
  })
  class Chat {
    @SubscribeMessage('say')
    @Throttle([limit(3, 'ip'), limit(1, 'caller')])
    say(_client: unknown, text: string) {
      return { event: 'said', data: text };
    }

    @SubscribeMessage('quote')
    @Degrade({ fallback: (_error, sku) => ({ event: 'said', data: `cached ${sku}` }) })
    async quote(@MessageBody() sku: string) {
      throw sku === 'none' ? new WsException('no such item') : new Error('down');
    }
  }

  async function startChat() {
    const { app, logged } = await start({ options, providers: [Chat] });
    const url = await app.getUrl();
    const ask = (user: string, event: string, data: string) => {
      const socket = io(url, { auth: { user }, transports: ['websocket'], forceNew: true }).emit(event, data);
      return new Promise<any>((resolve) => socket.onAny((_event, answer) => resolve(answer))).finally(() =>
        socket.close(),
      );
    };
    return { ask, logged };
  }

  test('limits hold on both sides of a guard, and a refusal is a WsException', async () => {
    const { ask, logged } = await startChat();
    const answers = [];
    for (const user of ['ann', 'ann', '', 'bob', 'cy']) answers.push(await ask(user, 'say', 'hi'));
    const refused = {
      status: 'error',
      message: 'Too Many Requests',
      statusCode: 429,
      reason: 'rate',
      retryAfterMs: 60_000,
    };
    expect(answers).toMatchObject(['hi', refused, { message: 'Forbidden resource' }, 'hi', refused]);
    expect(logged).toEqual([]);
  });

  test("a fallback answers a failure, but not the handler's own WsException", async () => {
    const { ask } = await startChat();
    expect([await ask('ann', 'quote', 'x'), await ask('ann', 'quote', 'none')]).toMatchObject([
      'cached x',
      { message: 'no such item' },
    ]);
  });
});

describe.each(['alone', 'in a hybrid app'])('a microservice %s', (kind) => {
  @Controller()
  class Maths {
    @MessagePattern('double')
    @Throttle(limit(1, 'arg.0'))
    double(@Payload() value: number) {
      return value * 2;
    }

    @MessagePattern('count')
    @Throttle(limit(1, 'caller'))
    count() {
      return of(1, 2, 3);
    }

    @MessagePattern('quote')
    @Degrade({ fallback: () => 'cached' })
    async quote(sku: string) {
      throw sku === 'none' ? new RpcException('no such item') : new Error('down');
    }
  }

  async function startService() {
    const attributes = {
      caller: (_: unknown, context?: ExecutionContext) => context!.switchToRpc().getData(),
    };
    const tcp = { transport: Transport.TCP, options: { host: '127.0.0.1', port: 0 } };
    let service: INestMicroservice;
    if (kind === 'alone') {
      const imports = [SpillwayModule.forRoot({ spillway: spillwayOf({}).spillway, attributes })];
      service = await NestFactory.createMicroservice(moduleOf({ imports, controllers: [Maths] }), {
        ...tcp,
        logger: false,
      });
      closers.push(() => service.close());
    } else {
      await start({
        options: { attributes },
        controllers: [Maths],
        main: (app) => (service = app.connectMicroservice(tcp)),
      });
    }
    await service!.listen();
    const server = service!.unwrap<Server>();
    if (!server.listening) await once(server, 'listening');
    const { port } = server.address() as AddressInfo;
    const client = ClientProxyFactory.create({
      transport: Transport.TCP,
      options: { host: '127.0.0.1', port },
    });
    closers.unshift(() => client.close());
    return (pattern: string, data: unknown) =>
      lastValueFrom(client.send(pattern, data).pipe(toArray())).catch((error) => error);
  }

  test('a refusal is an RpcException, for values and for streams', async () => {
    const ask = await startService();
    const refused = {
      status: 'error',
      message: 'Too Many Requests',
      statusCode: 429,
      reason: 'rate',
      retryAfterMs: 60_000,
      code: 8,
    };
    expect([await ask('double', 1), await ask('double', 2), await ask('double', 1)]).toEqual([
      [2],
      [4],
      refused,
    ]);
    expect([await ask('count', 'ann'), await ask('count', 'bob'), await ask('count', 'ann')]).toEqual([
      [1, 2, 3],
      [1, 2, 3],
      refused,
    ]);
  });

  test("a fallback answers a failure, but not the handler's own RpcException", async () => {
    const ask = await startService();
    expect([await ask('quote', 'x'), await ask('quote', 'none')]).toEqual([
      ['cached'],
      { status: 'error', message: 'no such item' },
    ]);
  });
});
