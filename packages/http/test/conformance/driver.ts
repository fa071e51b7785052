import type { IncomingMessage, Server } from 'node:http';
import type { Readable } from 'node:stream';
import type { Duration, Policy, Spillway, Value } from 'spillway';

/** An answer, in no framework's terms. */
export interface Reply {
  status?: number;
  headers?: Record<string, string>;
  /** Sent as JSON. */
  body?: object;
  stream?: Readable;
}

/** The options of `protect`. Its functions get Node's own request, and the fallback returns its answer. */
export interface Options extends Policy {
  resource?: string;
  attributes?: Record<string, (req: IncomingMessage) => Value | undefined>;
  cost?: number | ((req: IncomingMessage) => number);
  succeeded?: (req: IncomingMessage, res: { statusCode: number }) => boolean;
  fallback?: (error: Error & { status?: number; reason?: string }) => Reply | Promise<Reply>;
  headers?: 'ietf' | 'legacy' | false;
  ipv6Prefix?: number;
  abandonAfter?: Duration;
}

export interface RouteSpec {
  method: 'get' | 'post' | 'options';
  path: string;
  /** A named resource round the handler. */
  protect?: Options;
  /** The driver awaits it, so its end can be seen. */
  handle: (call: { req: IncomingMessage; signal: () => AbortSignal }) => Reply | Promise<Reply>;
}

/**
 * An app that sets `x-earlier: yes` first, parses JSON bodies, applies the app-wide `protect`, and renders
 * a throw with its `status`, or 500.
 */
export interface AppSpec {
  /** The app-wide options, or false for no app-wide `protect`. */
  options?: Options | false;
  /** How many proxies to trust. */
  trust?: 1 | 'all';
  parseBodyLate?: boolean;
  routes: RouteSpec[];
}

/** Builds apps in one framework. */
export interface Driver {
  /** Returns a server that listens on a free loopback port. */
  start(spillway: Spillway, app: AppSpec): Promise<{ server: Server; close?: () => Promise<void> }>;
  /** Set-ups that this framework has no way to get wrong, or cannot express. */
  lacks?: ('trust in every hop' | 'late body parser' | 'no app-wide protect')[];
}

/** Options whose functions take a framework's own context. */
export function adapt<C>(
  { attributes, cost, succeeded, ...rest }: Options,
  reqOf: (context: C) => IncomingMessage,
) {
  const readers = Object.entries(attributes ?? {}).map(
    ([name, read]) => [name, (context: C) => read(reqOf(context))] as const,
  );
  return {
    ...rest,
    fallback: undefined,
    attributes: attributes && Object.fromEntries(readers),
    cost: typeof cost === 'function' ? (context: C) => cost(reqOf(context)) : cost,
    succeeded: succeeded && ((context: C, res: { statusCode: number }) => succeeded(reqOf(context), res)),
  };
}
