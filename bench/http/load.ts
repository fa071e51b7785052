import { once } from 'node:events';
import { connect } from 'node:net';
import type { Socket } from 'node:net';

const CONNECTIONS = 32;

/** The text of the n-th request. */
export type RequestOf = (n: number) => string;

export function get(path: string, ...headers: string[]): string {
  return [`GET ${path} HTTP/1.1`, 'Host: bench', ...headers, '', ''].join('\r\n');
}

/** Keep-alive clients on loopback, each from its own address, with one request in flight each. */
export class Clients {
  private sent = 0;

  private constructor(private readonly sockets: readonly Socket[]) {}

  static async connect(port: number): Promise<Clients> {
    const sockets = Array.from({ length: CONNECTIONS }, (_, index) =>
      connect({
        port,
        host: '127.0.0.1',
        noDelay: true,
        ...(process.platform === 'linux' && { localAddress: `127.0.0.${index + 2}` }),
      }),
    );
    await Promise.all(sockets.map((socket) => once(socket, 'connect')));
    return new Clients(sockets);
  }

  /** Sends `count` requests. Rejects if any answer lacks the `expected` pattern, so that no subject wins by skipping its job. */
  async send(count: number, requestOf: RequestOf, expected: RegExp): Promise<void> {
    const end = this.sent + count;
    const drive = (socket: Socket): Promise<void> =>
      new Promise((resolve, reject) => {
        const next = (): void => {
          if (this.sent < end) return void socket.write(requestOf(this.sent++));
          socket.off('data', onData);
          resolve();
        };
        const onData = (chunk: Buffer): void => {
          const text = chunk.toString('latin1');
          if (expected.test(text)) next();
          else reject(new Error(`Expected ${expected}, but got ${text}`));
        };
        socket.on('data', onData);
        next();
      });
    await Promise.all(this.sockets.map(drive));
  }

  close(): void {
    for (const socket of this.sockets) socket.destroy();
  }
}
