import { once } from 'node:events';
import { connect, constants, createServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import Koa from 'koa';
import type { Rules, Spillway } from 'spillway';
import { protect as protectHttp, signalOf } from 'spillway/http';
import { protect as protectKoa } from 'spillway/koa';
import { spillwayOf, until } from './conformance/fixture';

type Work = (signal: AbortSignal) => Promise<void>;

describe.each([
  ['node:http2', (spillway: Spillway, work: Work) => protectHttp(spillway, {}, (req) => work(signalOf(req)))],
  [
    'Koa on HTTP/2',
    (spillway: Spillway, work: Work) =>
      new Koa()
        .use(protectKoa(spillway))
        .use((ctx) => work(signalOf(ctx)))
        .callback(),
  ],
])('%s', (_name, listenerOf) => {
  let close: () => void;
  afterEach(() => close());

  /** An app whose handler works until its signal aborts. */
  async function start(rules: Rules) {
    const core = spillwayOf(rules);
    const listener = listenerOf(core.spillway, async (signal) => {
      await once(signal, 'abort');
    });
    const server = createServer(listener as never);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const session = connect(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
    close = () => {
      session.destroy();
      server.close();
    };
    return { ...core, session };
  }

  test('a timeout is a 503', async () => {
    const { session, stats, clock } = await start({ '/*': { timeout: '10ms' } });
    const stream = session.request({ ':path': '/' });
    const response = once(stream, 'response');
    await until(() => stats('/*').inFlight === 1);
    await clock.advance(10);
    const [headers] = await response;
    expect([headers[':status'], JSON.parse(await text(stream)).reason]).toEqual([503, 'timeout']);
  });

  test.each(['GET', 'HEAD'])('a cancelled %s aborts its signal and gives its slot back', async (method) => {
    const { session, stats } = await start({ '/*': { concurrency: 1 } });
    const stream = session.request({ ':path': '/', ':method': method });
    await until(() => stats('/*').inFlight === 1);
    stream.close(constants.NGHTTP2_CANCEL);
    await until(() => stats('/*').inFlight === 0);
    expect(stats('/*').failed).toBe(0);
  });
});
