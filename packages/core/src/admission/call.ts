import type { Priority, Value } from '../rules/policy';

/** One use of a resource. */
export interface Call {
  /** What `per`, `when`, `unless`, `allow` and `deny` read. */
  attributes?: Readonly<Record<string, Value | undefined>>;
  /** How much of a rate limit it uses. Default 1. */
  cost?: number;
  /** Replaces the policy's priority. */
  priority?: Priority;
  /** Aborts the call's waiting and its work. */
  signal?: AbortSignal;
}

/** How a call ended. `'ignored'` tells a breaker nothing. */
export type Outcome = 'success' | 'failure' | 'ignored';

/** Leave to do the work. */
export interface Permit {
  readonly ok: true;
  /** Aborts when the policy's `timeout` passes or the call's own signal aborts. Made when first read. */
  readonly signal: AbortSignal;
  /** Call it when the work has ended. Only the first call counts. Default `'success'`. */
  exit(outcome?: Outcome): void;
}
