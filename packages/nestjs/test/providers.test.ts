import { HttpException, NotFoundException } from '@nestjs/common';
import {
  concat,
  defer,
  firstValueFrom,
  lastValueFrom,
  Observable,
  of,
  Subject,
  throwError,
  toArray,
} from 'rxjs';
import { RefusedError } from 'spillway';
import { Degrade, Protect, RefusedException, Throttle } from 'spillway/nestjs';
import { until } from '../../http/test/conformance/fixture';
import { admitted, instanceOf, once } from './providers';

describe('methods that return promises', () => {
  test('arguments and their fields are attributes, and a refusal is both kinds of error', async () => {
    class Catalog {
      @Throttle({ ...once, per: ['arg.0', 'arg.1.shop'] })
      async find(id: number, _where: { shop: string }) {
        return id;
      }
    }
    const { service } = await instanceOf(Catalog);
    const find = (id: number, shop: string) => () => service.find(id, { shop });
    expect(await admitted(find(1, 'a'), find(2, 'a'), find(1, 'b'), find(1, 'a'))).toEqual([
      true,
      true,
      true,
      false,
    ]);
    const error = await find(1, 'a')().catch((thrown) => thrown);
    expect([error instanceof HttpException, error instanceof RefusedError, error.getStatus()]).toEqual([
      true,
      true,
      429,
    ]);
    expect(error).toMatchObject({ reason: 'rate', resource: 'Catalog.find', retryAfterMs: 60_000 });
  });

  test('a negative index counts from the last argument', async () => {
    class Catalog {
      @Throttle({ ...once, per: 'arg.-1' })
      async find(..._keys: string[]) {}
    }
    const { service } = await instanceOf(Catalog);
    const calls = [['a', 'b'], ['a', 'c'], ['b']].map((keys) => () => service.find(...keys));
    expect(await admitted(...calls)).toEqual([true, true, false]);
  });

  test('with no declared type, it is refused at once until a call has shown that it can wait', async () => {
    let end = () => {};
    @Protect({ resource: 'pool', concurrency: { limit: 1, queue: 1 } })
    class Pool {
      hold() {
        return new Promise<void>((resolve) => (end = resolve));
      }

      query() {
        return Promise.resolve('rows');
      }
    }
    const { service } = await instanceOf(Pool);
    const first = service.hold();
    expect(() => service.query()).toThrow(RefusedException);
    end();
    await first;
    await service.query();
    const [, queued] = [service.hold(), service.query()];
    end();
    expect(await queued).toBe('rows');
  });

  test('it retries, then falls back, but neither for a 4xx nor a 429', async () => {
    class Payments {
      attempts = 0;

      @Degrade({
        retry: 2,
        fallback(error, order) {
          return `${order} later: ${error.message} after ${this.attempts}`;
        },
      })
      @Throttle({ limit: 4, window: '1h' })
      async charge(order: string): Promise<string> {
        this.attempts++;
        throw order === 'none' ? new NotFoundException() : new Error('down');
      }
    }
    const { service, clock, stats } = await instanceOf(Payments);
    const result = service.charge('a');
    await clock.advance(10_000);
    expect(await result).toBe('a later: down after 3');
    await expect(service.charge('none')).rejects.toThrow(NotFoundException);
    await expect(service.charge('b')).rejects.toMatchObject({ reason: 'rate' });
    expect(stats('Payments.charge')).toMatchObject({ admitted: 4, failed: 3, retries: 2, fallbacks: 1 });
  });

  test('with no declared type, a slot is held past the timeout, until the work ends', async () => {
    const ends: (() => void)[] = [];
    class Slow {
      @Degrade({ timeout: '10ms', concurrency: { limit: 1, queue: 1 } })
      call() {
        return new Promise<void>((resolve) => ends.push(resolve));
      }
    }
    const { service, clock, stats } = await instanceOf(Slow);
    const [first, second] = [service.call().catch((error) => error.reason), service.call()];
    await clock.advance(10);
    expect([await first, ends.length]).toEqual(['timeout', 1]);
    ends[0]();
    await until(() => ends.length === 2);
    ends[1]();
    await second;
    expect(stats('Slow.call')).toMatchObject({ admitted: 2, failed: 1, inFlight: 0 });
  });

  test('an attribute that a provider cannot have gets a warning', async () => {
    class Catalog {
      @Throttle({ ...once, per: 'ip' })
      async find() {}
    }
    const { service, codes } = await instanceOf(Catalog);
    await service.find();
    expect(codes()).toEqual(['SPILLWAY_ATTRIBUTE_MISSING']);
  });
});

test('a synchronous method stays synchronous', async () => {
  class Prices {
    @Throttle({ limit: 2 })
    @Degrade({ fallback: () => 0 })
    half(price: number) {
      if (price < 0) throw new Error('negative');
      return price / 2;
    }
  }
  const { service, stats } = await instanceOf(Prices);
  expect([service.half(4), service.half(-1)]).toEqual([2, 0]);
  expect(() => service.half(4)).toThrow(RefusedException);
  expect(stats('Prices.half')).toMatchObject({ admitted: 2, failed: 1, inFlight: 0 });
});

test('a synchronous method gives its slot back when isFailure throws', async () => {
  class Prices {
    @Degrade({ concurrency: 1, isFailure: (error) => error.response.status >= 500 })
    load() {
      throw new Error('no response');
    }
  }
  const { service, stats } = await instanceOf(Prices);
  expect(() => service.load()).toThrow(/status/);
  expect(stats('Prices.load')).toMatchObject({ failed: 1, inFlight: 0 });
});

describe('methods that return observables', () => {
  test.each(['typed', 'untyped'] as const)(
    'each subscription is a call, and none is none (%s)',
    async (name) => {
      @Throttle({ limit: 2 })
      @Degrade({ concurrency: 1 })
      class Feed {
        typed(): Observable<number> {
          return of(1, 2);
        }

        untyped() {
          return of(1, 2);
        }
      }
      const { service, stats } = await instanceOf(Feed);
      const values = service[name]();
      expect(stats(`Feed.${name}`)).toMatchObject({ admitted: 0, inFlight: 0 });
      expect(await firstValueFrom(values)).toBe(1);
      expect(await lastValueFrom(values.pipe(toArray()))).toEqual([1, 2]);
      await expect(lastValueFrom(service[name]())).rejects.toThrow(RefusedException);
    },
  );

  test('a timeout ends the subscription and falls back, unless values have begun', async () => {
    const source = new Subject<string>();
    class Feed {
      @Degrade({ timeout: '10ms', concurrency: 1, fallback: (error) => of(error.reason) })
      watch(): Observable<string> {
        return source;
      }
    }
    const { service, clock, stats } = await instanceOf(Feed);
    const all = () => lastValueFrom(service.watch().pipe(toArray()));
    const silent = all();
    expect(await all()).toEqual(['concurrency']);
    await clock.advance(10);
    expect([await silent, source.observed]).toEqual([['timeout'], false]);

    const lively = all();
    source.next('a');
    await clock.advance(1000);
    expect(stats('Feed.watch').inFlight).toBe(1);
    source.next('b');
    source.complete();
    expect([await lively, stats('Feed.watch').inFlight]).toEqual([['a', 'b'], 0]);
  });

  test('it retries before the first value, and never after it', async () => {
    const attempts = [
      throwError(() => new Error('first')),
      concat(
        of(1),
        throwError(() => new Error('second')),
      ),
    ];
    class Feed {
      @Degrade({ retry: 5, fallback: () => of(0) })
      watch(): Observable<number> {
        return defer(() => attempts.shift()!);
      }
    }
    const { service, clock } = await instanceOf(Feed);
    const seen: unknown[] = [];
    service
      .watch()
      .subscribe({ next: (value) => seen.push(value), error: ({ message }) => seen.push(message) });
    await clock.advance(10_000);
    expect(seen).toEqual([1, 'second']);
  });

  test('unsubscribing leaves the queue, or frees the slot, and is no failure', async () => {
    const source = new Subject<string>();
    class Feed {
      @Degrade({ concurrency: { limit: 1, queue: 1 } })
      watch(): Observable<string> {
        return source;
      }
    }
    const { service, stats } = await instanceOf(Feed);
    const [running, queued] = [service.watch().subscribe(), service.watch().subscribe()];
    expect(stats('Feed.watch')).toMatchObject({ inFlight: 1, waiting: 1 });
    queued.unsubscribe();
    running.unsubscribe();
    expect(stats('Feed.watch')).toMatchObject({ inFlight: 0, waiting: 0, admitted: 1, failed: 0 });
    expect(source.observed).toBe(false);
  });
});
