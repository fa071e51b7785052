import type { IncomingMessage, ServerResponse } from 'node:http';

const QUEUED = Symbol.for('spillway.pipelined');

type Connection = IncomingMessage['socket'] & { [QUEUED]?: Set<() => void> };

/** Whether the exchange is over, or its client has left. */
export function isClosed(req: IncomingMessage, res: ServerResponse): boolean {
  return res.destroyed || req.socket.destroyed;
}

/** Calls `listener`, perhaps twice, when the response has been sent or its client has left. */
export function onClosed(req: IncomingMessage, res: ServerResponse, listener: () => void): void {
  res.on('close', listener);
  if (res.socket !== null) return;
  // A pipelined request that is still queued has no socket, and hears nothing when the connection closes.
  const connection: Connection = req.socket;
  let queued = connection[QUEUED];
  if (queued === undefined) {
    const listeners = (queued = connection[QUEUED] = new Set());
    connection.once('close', () => listeners.forEach((each) => each()));
  }
  queued.add(listener);
  res.on('close', () => queued.delete(listener));
}
