import { once } from 'node:events';
import { createServer } from 'node:http';
import type { RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';

/** A server that is listening. */
export interface Served {
  readonly url: string;
  close(): Promise<void>;
}

/** Serves on loopback only. Port 0 takes any that is free. */
export async function serve(listener: RequestListener, port = 0): Promise<Served> {
  const server = createServer(listener).listen(port, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

/** Serves on the port that PORT names, or else 3000. If that cannot be had, says why and exits. */
export async function serveOnPort(listener: RequestListener): Promise<Served> {
  const port = process.env.PORT || '3000';
  try {
    return await serve(listener, Number(port));
  } catch (error) {
    console.error(`Cannot listen on port ${port}: ${(error as Error).message}\nSet PORT to a free one.`);
    return process.exit(1);
  }
}
