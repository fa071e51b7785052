// What the server tells the page. It imports nothing, because the browser's code shares it.

/** Everything on the page at one moment. Rates are a second's mean over the last few seconds. */
export interface Snapshot {
  /** Milliseconds since the epoch, by the server's clock. */
  readonly at: number;
  readonly instance: string;
  readonly total: Rates;
  readonly refusals: Listing<RefusalView>;
  readonly resources: Listing<ResourceView>;
  /** The breaker rules that have a circuit open or half-open. */
  readonly breakers: Listing<BreakerView>;
  readonly changes: readonly ChangeView[];
  /** The resource that `series` and `hotKeys` are about. Absent for all of them. */
  readonly selected?: string;
  readonly series: SeriesView;
  readonly hotKeys: readonly KeyView[];
  readonly pressure: PressureView;
  readonly store?: StoreView;
}

/** The first items of a list, and how long the whole is. */
export interface Listing<T> {
  readonly items: readonly T[];
  readonly count: number;
}

export interface Rates {
  readonly admitted: number;
  readonly refused: number;
  readonly failed: number;
  readonly meanMs?: number;
}

/** A rule that has refused lately. */
export interface RefusalView {
  readonly resource: string;
  readonly rule: string;
  readonly reason: string;
  /** Absent once the rule is gone. */
  readonly terms?: string;
  readonly dryRun: boolean;
  readonly perSecond: number;
  readonly count: number;
  readonly lastAt: number;
}

export interface ResourceView extends Rates {
  readonly name: string;
  readonly inFlight: number;
  readonly waiting: number;
  readonly rules: Listing<RuleView>;
}

export interface RuleView {
  readonly label: string;
  readonly terms: string;
  readonly dryRun: boolean;
  readonly refusing: boolean;
  readonly breaker?: string;
  readonly keys?: number;
  /** Its fullest key. Absent if the rule has no such number, or has not been scanned yet. */
  readonly fullest?: Fill;
}

export interface Fill {
  readonly used: number;
  readonly limit?: number;
}

export interface KeyView extends Fill {
  readonly resource: string;
  readonly rule: string;
  readonly kind: 'rate' | 'concurrency' | 'breaker';
  readonly key: string;
  /** In a dry run, the calls that would have been. */
  readonly refused: number;
  readonly dryRun: boolean;
  readonly state?: 'banned' | 'tripped';
}

export interface BreakerView {
  readonly resource: string;
  readonly rule: string;
  readonly state: string;
}

export interface ChangeView {
  readonly at: number;
  readonly subject: string;
  readonly key?: string;
  readonly state: string;
}

/** Columns of equal length. Times are seconds since the epoch, and a latency is null where no call ended. */
export interface SeriesView {
  readonly times: number[];
  readonly admitted: number[];
  readonly refused: number[];
  readonly meanMs: (number | null)[];
  readonly p95Ms: (number | null)[];
}

export interface PressureView {
  readonly eventLoopDelayMs: number;
  readonly cpu: number;
  readonly memory: number;
  readonly load: number;
  readonly shedding: boolean;
}

export interface StoreView {
  readonly available: boolean;
  readonly instances: number;
  readonly onOutage: 'local' | 'allow' | 'refuse';
}
