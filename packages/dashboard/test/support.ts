import { once } from 'node:events';
import { createServer } from 'node:http';
import type { RequestListener, Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Spillway } from 'spillway';
import type { SpillwayOptions, Warning } from 'spillway';
import { dashboard } from 'spillway/dashboard';
import request from 'supertest';
import type { Snapshot } from '../src/snapshot';

export const TOKEN = 'c2VjcmV0+dG9rZW4/Zm9yIHRlc3Rz==';
export const BEARER = { Authorization: `Bearer ${TOKEN}` };

/** Makes Spillways and servers that are closed after each test. */
export function fixtures() {
  const closers: (() => unknown)[] = [];
  const later = (close: () => unknown) => void closers.push(close);
  afterEach(() => Promise.all(closers.splice(0).map(async (close) => close())));

  function create(options?: SpillwayOptions) {
    const warnings: Warning[] = [];
    const spillway = new Spillway(options).on('warning', (warning) => warnings.push(warning));
    later(() => spillway.close());
    return { spillway, warnings, codes: () => warnings.map(({ code }) => code) };
  }

  async function listen(listener: RequestListener, port = 0) {
    const server = createServer(listener).listen(port, '127.0.0.1');
    later(() => stop(server));
    await once(server, 'listening');
    port = (server.address() as AddressInfo).port;
    return { server, port, url: `http://127.0.0.1:${port}` };
  }

  /** A Spillway with its dashboard on a server of its own. */
  async function watch(options?: SpillwayOptions, reveal?: string[], created = create(options)) {
    const handler = dashboard(created.spillway, { token: TOKEN, reveal });
    const served = await listen(handler);
    const look = async (query = {}): Promise<Snapshot> =>
      (await request(served.url).get('/?data').query(query).set(BEARER).expect(200)).body;
    return { ...created, ...served, handler, look };
  }

  return { create, listen, watch, later };
}

export function stop(server: Server) {
  server.close().closeAllConnections();
}

/** Makes calls that end at once. */
export function call(spillway: Spillway, name: string, times = 1, attributes = {}, outcome?: 'failure') {
  for (let made = 0; made < times; made++) {
    const permit = spillway.resource(name).tryEnter({ attributes });
    if (permit.ok) permit.exit(outcome);
  }
}

/** Sampling and scanning then move only when a test moves them. Sockets work as ever. */
export function useFakeTimers() {
  beforeEach(() => jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] }));
  afterEach(() => jest.useRealTimers());
}

/** A store that only tells how it is doing. Shared rules are judged on the local share by `tryEnter`. */
export function storeWith(health: { available: boolean; instances: number }) {
  return {
    ...health,
    onOutage: 'local' as const,
    report(_event: { state: 'up' | 'down'; error?: Error }) {},
    open(host: any) {
      this.report = host.report;
    },
    judge: (_claims: unknown, done: (answered: boolean) => void) => done(false),
    giveBack() {},
    reset: async () => {},
    close: async () => {},
  };
}
