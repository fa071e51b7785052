import { Redis } from 'ioredis';
import type { Policy } from 'spillway';
import { describeWith } from '../../../test-support/describe-with';
import { HOST, RedisServer } from '../../../test-support/redis-server';
import { manual } from './manual-time';

export const WINDOWS = ['sliding-window', 'fixed-window', 'token-bucket'] as const;

function setUpOn(client: () => Redis | undefined) {
  return (rate: Policy['rate'], rest: Policy = {}) => {
    const world = manual(client(), { api: { rate, ...rest } });
    const edit = (next: Policy['rate']) => world.spillway.setRules({ api: { rate: next } });
    return { ...world, edit, api: world.spillway.resource('api') };
  };
}

/** Runs one suite against both, with time that moves only when told to. */
export function inMemoryAndRedis(suite: (setUp: ReturnType<typeof setUpOn>) => void) {
  describe('in memory', () => {
    suite(setUpOn(() => undefined));
  });

  describeWith('redis-server', 'in Redis', () => {
    let server: RedisServer;
    let client: Redis;
    beforeAll(async () => {
      server = await RedisServer.start();
      await (client = new Redis(server.port, HOST)).ping();
    });
    afterAll(() => {
      client.disconnect();
      return server.stop();
    });
    suite(setUpOn(() => client));
  });
}
