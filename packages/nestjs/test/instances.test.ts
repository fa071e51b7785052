import { EventEmitter } from 'node:events';
import { Inject, Injectable, Scope } from '@nestjs/common';
import type { Provider } from '@nestjs/common';
import { LazyModuleLoader, NestFactory } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { Degrade, Protect, SkipThrottle, SpillwayModule, Throttle } from 'spillway/nestjs';
import { moduleOf } from './apps';
import { admitted, instanceOf, once, start } from './providers';

describe('which instances and methods', () => {
  class Base {
    @Throttle(once)
    async call() {}
  }
  @Injectable({ scope: Scope.REQUEST })
  class PerRequest extends Base {}
  @Injectable({ scope: Scope.TRANSIENT })
  class Transient extends Base {}
  class Overriding extends Base {
    override call() {
      return super.call();
    }
  }

  test.each<[string, () => Provider]>([
    ['request-scoped', () => ({ provide: 'it', useClass: PerRequest })],
    ['transient', () => ({ provide: 'it', useClass: Transient })],
    ['overriding', () => ({ provide: 'it', useClass: Overriding })],
    ['useValue', () => ({ provide: 'it', useValue: new Base() })],
    ['useFactory', () => ({ provide: 'it', useFactory: async () => new Base() })],
    [
      'request-scoped useFactory',
      () => ({ provide: 'it', useFactory: () => new Base(), scope: Scope.REQUEST }),
    ],
  ])('a %s provider finds its own app', async (_, provider) => {
    const apps = [await start([Base, provider()]), await start([provider()])];
    const [a, b] = apps.map(
      ({ app }) =>
        async () =>
          (await app.resolve('it')).call(),
    );
    expect(await admitted(a, a, b, b)).toEqual([true, false, true, false]);
  });

  test('a useValue instance starts afresh in the next app', async () => {
    const service = new Base();
    const call = () => service.call();
    for (let run = 0; run < 2; run++) {
      const { app } = await start([{ provide: 'it', useValue: service }]);
      expect(await admitted(call, call)).toEqual([true, false]);
      await app.close();
    }
  });

  test("a subclass of another library's class is protected, and leaves that class as it was", async () => {
    const before = Object.getOwnPropertyDescriptors(EventEmitter.prototype);
    @Throttle(once)
    class Bus extends EventEmitter {}
    const { service } = await instanceOf(Bus);
    const emit = () => service.emit('news');
    expect(await admitted(emit, emit)).toEqual([true, false]);
    expect(Object.getOwnPropertyDescriptors(EventEmitter.prototype)).toEqual(before);
  });

  test.each([0, 1])(
    'an inherited method is one call, and still async, in either order (%i)',
    async (flip) => {
      class Parent {
        @Throttle(once)
        async call() {}
      }
      class Child extends Parent {}
      const { app } = await start(flip ? [Parent, Child] : [Child, Parent], {
        'Child.call': { degrade: true },
      });
      await expect(app.get(Child).call()).rejects.toMatchObject({ resource: 'Child.call' });
      const call = () => app.get(Parent).call();
      expect(await admitted(call, call)).toEqual([true, false]);
    },
  );

  test("a factory's instance is protected in the onModuleInit of a module imported earlier", async () => {
    class Warmer {
      seen: boolean[] = [];

      constructor(@Inject('it') private readonly service: Base) {}

      async onModuleInit() {
        const call = () => this.service.call();
        this.seen = await admitted(call, call);
      }
    }
    const earlier = moduleOf({ providers: [Warmer, { provide: 'it', useFactory: () => new Base() }] });
    const root = moduleOf({ imports: [moduleOf({ imports: [earlier] }), SpillwayModule.forRoot()] });
    const app = await NestFactory.createApplicationContext(root, { logger: false });
    expect(app.get(Warmer).seen).toEqual([true, false]);
  });

  test('in a testing module that mocks what is missing, it just runs', async () => {
    const testing = await Test.createTestingModule({ providers: [Base] })
      .useMocker(() => ({}))
      .compile();
    const call = () => testing.get(Base).call();
    expect(await admitted(call, call)).toEqual([true, true]);
  });

  test('a lazily loaded provider is protected', async () => {
    class Lazy {
      @Throttle(once)
      async call() {}
    }
    const { app } = await start([]);
    const service = (await app.get(LazyModuleLoader).load(() => moduleOf({ providers: [Lazy] }))).get(Lazy);
    expect(
      await admitted(
        () => service.call(),
        () => service.call(),
      ),
    ).toEqual([true, false]);
  });

  test('an instance made by hand belongs to no app, and just runs', async () => {
    await start([Base]);
    const service = new Base();
    expect(
      await admitted(
        () => service.call(),
        () => service.call(),
      ),
    ).toEqual([true, true]);
  });

  test('on a class, it leaves out lifecycle hooks and the fallback, and @SkipThrottle leaves out rate rules', async () => {
    @Protect()
    @Degrade({ fallback: 'instead' })
    class Service {
      onModuleInit() {}

      async a() {}

      @SkipThrottle()
      async b() {}

      instead() {}
    }
    const { service, spillway } = await instanceOf(Service, {
      'Service.a': { rate: once },
      'Service.b': { rate: once },
    });
    const [a, b] = [() => service.a(), () => service.b()];
    expect(await admitted(a, a, b, b)).toEqual([true, false, true, true]);
    expect(Object.keys(spillway.stats())).toEqual(['Service.a', 'Service.b']);
  });

  test('methods may share a named resource, and classes of one name share nothing', async () => {
    const define = () => {
      class Twin {
        @Throttle(once)
        async own() {}

        @Protect({ resource: 'shared' })
        async shared() {}
      }
      return Twin;
    };
    const types = [define(), define()];
    const { app, spillway } = await start(types, { shared: { rate: once } });
    const [a, b] = types.map((type) => app.get(type));
    expect(
      await admitted(
        () => a.own(),
        () => b.own(),
        () => a.shared(),
        () => b.shared(),
      ),
    ).toEqual([true, true, true, false]);
    expect(Object.keys(spillway.stats())).toEqual(['shared', 'Twin.own', 'Twin#2.own']);
  });
});
