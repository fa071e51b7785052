import type { Rules } from 'spillway';

export const APP_NAMES = ['shop', 'koa', 'nest'] as const;
export type AppName = (typeof APP_NAMES)[number];

/** Milliseconds on a clock that all the processes share. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** A stretch of time, by `now`. */
export interface Span {
  readonly from: number;
  to: number;
}

/** What an app says once it listens. */
export interface Greeting {
  readonly url: string;
  readonly dashboardPath: string;
  readonly paymentsUrl: string | undefined;
  /** The example's own rules. */
  readonly rules: Rules;
}

export interface Stalls {
  /** The longest turns or callbacks, less garbage collection. The longest is first. */
  readonly longest: readonly { readonly at: number; readonly cpuMs: number }[];
  readonly gcPausesMs: readonly number[];
}

/** What an app saw from the inside. */
export interface Findings {
  readonly keys: number;
  readonly heapBytes: readonly number[];
  readonly turns: Stalls;
  readonly callbacks: Stalls;
  readonly outages: readonly Span[];
  /** When the flood's one regular client was admitted. */
  readonly regular: readonly Span[];
  /** Counts of events, by names such as `refused rate` or `warning SPILLWAY_KEYS_FULL`. */
  readonly events: Readonly<Record<string, number>>;
  /** The resources that still have a call in flight or waiting. */
  readonly busy: readonly string[];
  readonly rejections: readonly string[];
  readonly cpuMs: number;
}

/** What the soak tells an app to do. Each order gets one answer. */
export type Order =
  | { readonly to: 'watch'; readonly rulesPath: string }
  | { readonly to: 'flood'; readonly keys: number; readonly durationMs: number }
  | { readonly to: 'report' };

export class Tally {
  readonly counts: Record<string, number> = {};

  add(name: string): void {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }
}
