/** Policies by resource name or route pattern. */
export type Rules = Record<string, Policy>;

/** An attribute's value. Values compare as text, so `42` is `'42'`. */
export type Value = string | number;

/** A length of time with its unit: `'250ms'`, `'1.5s'`, `'15m'`, `'1h'`, `'30d'`. */
export type Duration = `${number}${'ms' | 's' | 'm' | 'h' | 'd'}`;

/** Every attribute must match. A list means any of its values, `true` means present, and `ip` takes CIDR. */
export type Match = Record<string, Value | readonly Value[] | true>;

/** Under overload, `low` is refused first and `critical` last. */
export type Priority = 'critical' | 'normal' | 'low';

/** How a rate rule counts. */
export type Algorithm = 'sliding-window' | 'fixed-window' | 'token-bucket' | 'leaky-bucket';

/** The rules that protect one resource, as plain data. */
export interface Policy {
  /** Limits calls in a span of time. */
  rate?: RateRule | readonly RateRule[];
  /** Limits calls in flight. */
  concurrency?: number | 'adaptive' | ConcurrencyRule | readonly ConcurrencyRule[];
  /** Stops calling work that keeps failing or is too slow. */
  breaker?: BreakerRule | readonly BreakerRule[];
  /** Refuses everyone else, including calls that lack the attribute. */
  allow?: Match;
  /** Refuses the calls that match. */
  deny?: Match;
  /** Refuses the excess when the process cannot keep up. */
  shed?: boolean | ShedRule;
  /** Who gives way under overload. Default `'normal'`. */
  priority?: Priority;
  /** A manual switch: do not run the work, go straight to the fallback. */
  degrade?: boolean;
  /** On a route pattern: no other pattern applies to these requests. */
  exempt?: boolean;
  /** For each attempt, from its admission. */
  timeout?: Duration;
  /** Further attempts after a failure. For outbound calls only. */
  retry?: number | RetryRule;
}

/** What rate, concurrency and breaker rules have in common. */
export interface Scope {
  /** Shown in refusals, headers and metrics. */
  name?: string;
  /** One counter for each value of these attributes. Omitted: one for the whole resource. */
  per?: string | readonly string[];
  /** Applies the rule only to calls that match. */
  when?: Match;
  /** Spares the calls that match. */
  unless?: Match;
  /** Reports what would be refused, and refuses nothing. */
  dryRun?: boolean;
}

/** A limit on calls in a span of time. */
export interface RateRule extends Scope {
  /** The cost admitted in each window. 0 refuses everything. */
  limit: number;
  /** Default `'1s'`. */
  window?: Duration;
  /** Default `'sliding-window'`. */
  algorithm?: Algorithm;
  /** A token bucket's capacity. Default `limit`. The bucket starts full. */
  burst?: number;
  /** Buckets only: how long a call may wait for its turn. Default `'500ms'` for leaky, none for token. */
  maxWait?: Duration;
  /** A cold resource starts at a third of `limit` and reaches all of it after this long under load. */
  warmUp?: Duration;
  /** Another limit for named values of `per`. */
  overrides?: Record<string, number>;
  /** Judges by that resource's traffic, not this one's. */
  watch?: string;
  /** `'failures'` charges on entry and refunds on success. Default `'all'`. */
  count?: 'all' | 'failures';
  /** Once a key is over the limit, refuses it for this long. */
  ban?: Duration;
  /** Counts across instances. Default `true` when there is a store, except with `warmUp` or `watch`. */
  shared?: boolean;
}

/** A limit on calls in flight: a bulkhead. */
export interface ConcurrencyRule extends Scope {
  /** `'adaptive'` finds the limit from latency and throughput. */
  limit: number | 'adaptive';
  /** How many calls may wait for a slot. Default 0. */
  queue?: number;
  /** How long a call may stay in the queue. Default `'1s'`. */
  maxWait?: Duration;
  /** Another limit for named values of `per`. */
  overrides?: Record<string, number>;
  /** Judges by that resource's calls in flight, not this one's. */
  watch?: string;
}

/** A circuit breaker. It opens when any given measure reaches its value. */
export interface BreakerRule extends Scope {
  /** The share of calls that failed, above 0 and up to 1. */
  errorRatio?: number;
  /** The number of calls that failed. Does not wait for `minCalls`. */
  errorCount?: number;
  /** The mean time that calls took. */
  meanLatency?: Duration;
  /** A call that takes longer than this is slow. */
  slowCall?: Duration;
  /** The share of calls that were slow. Default 0.5. */
  slowRatio?: number;
  /** The sliding span that is measured. Default `'10s'`. */
  window?: Duration;
  /** Fewer calls than this in the window prove nothing. Default 10. */
  minCalls?: number;
  /** How long it refuses before it lets probes through. Default `'10s'`. */
  openFor?: Duration;
  /** How many probes must succeed to close it. Default 1. */
  probes?: number;
}

/** Retries with exponential backoff and jitter. */
export interface RetryRule {
  /** Attempts after the first. */
  retries: number;
  /** The first pause, doubled each time. Default `'100ms'`. */
  backoff?: Duration;
  /** The longest pause. Default `'5s'`. */
  maxBackoff?: Duration;
  /** Retries stay under this share of calls, above a small floor. Default 0.2. */
  budget?: number;
}

/** Thresholds past which a share of calls is refused. */
export interface ShedRule {
  /** How long the event loop may keep work waiting. */
  eventLoopDelay?: Duration;
  /** The share of the CPU available to the process, above 0 and up to 1. */
  cpu?: number;
  /** The share of the memory available to the process, above 0 and up to 1. */
  memory?: number;
  /** The one-minute load average. */
  load?: number;
  /** The mean time that this resource's calls take. */
  latency?: Duration;
}

/** The keys of a policy, for options that hold one among other things. */
export const POLICY_KEYS: readonly (keyof Policy)[] = [
  'rate',
  'concurrency',
  'breaker',
  'allow',
  'deny',
  'shed',
  'priority',
  'degrade',
  'exempt',
  'timeout',
  'retry',
];

/** Reads a setting that takes one item or a list. */
export function listOf<T>(setting: T | readonly T[] | undefined): readonly T[] {
  if (setting === undefined) return [];
  return Array.isArray(setting) ? (setting as readonly T[]) : [setting as T];
}

/** A policy's concurrency rules, with the short forms written out. */
export function concurrencyRules({ concurrency }: Policy): readonly ConcurrencyRule[] {
  return typeof concurrency === 'number' || concurrency === 'adaptive'
    ? [{ limit: concurrency }]
    : listOf(concurrency);
}

/** Every rule of a policy that has a scope. */
export function scopedRules(policy: Policy): readonly (Scope & { watch?: string })[] {
  return [...listOf(policy.rate), ...concurrencyRules(policy), ...listOf(policy.breaker)];
}

/** Every match that a policy holds. */
export function matchesOf(policy: Policy): Match[] {
  const scoped = scopedRules(policy).flatMap((rule) => [rule.when, rule.unless]);
  return [policy.allow, policy.deny, ...scoped].filter((match) => match !== undefined);
}
