import type { Algorithm } from 'spillway';

/** A rate rule as the model reads it. */
export interface ModelRule {
  algorithm: Algorithm;
  limit: number;
  windowMs: number;
  keyed: boolean;
}

export interface Admission {
  at: number;
  caller: string;
  cost: number;
}

const ROUNDING = 1e-6;

export function total(log: Admission[]) {
  return log.reduce((sum, { cost }) => sum + cost, 0);
}

/** What a bucket holds: the most by which any recent stretch of calls outran the drain. */
function level(log: Admission[], { limit, windowMs }: ModelRule, now: number) {
  return Math.max(0, ...log.map(({ at }, from) => total(log.slice(from)) - ((now - at) * limit) / windowMs));
}

/** The four algorithms, by their definitions, over a log of every admitted call. */
export function fits(rule: ModelRule, everyone: Admission[], { at: now, caller, cost }: Admission) {
  const { algorithm, limit, windowMs, keyed } = rule;
  const log = everyone.filter((call) => !keyed || call.caller === caller);
  switch (algorithm) {
    case 'sliding-window':
      return total(log.filter(({ at }) => at > now - windowMs)) + cost <= limit;
    case 'fixed-window':
      return total(log.filter(({ at }) => at >= now - (now % windowMs))) + cost <= limit;
    case 'token-bucket':
      return level(log, rule, now) + cost <= limit + ROUNDING;
    case 'leaky-bucket':
      return level(log, rule, now) <= ROUNDING;
  }
}

/** A breaker that opens at a count of errors, and whose window outlasts the test. */
export class ModelBreaker {
  state: 'closed' | 'open' | 'half-open' = 'closed';
  private spell = 0;
  private since = 0;
  private count = 0;
  private probes: { at: number }[] = [];

  constructor(private readonly rule: { errorCount: number; openForMs: number; probes: number }) {}

  /** Returns the function that ends the call, or undefined if it is refused. */
  enter(now: number) {
    const { errorCount, openForMs, probes } = this.rule;
    if (this.state === 'open' && now >= this.since + openForMs) this.become('half-open', now);
    this.probes = this.probes.filter(({ at }) => now < at + openForMs);
    if (this.state === 'open') return undefined;
    if (this.state === 'half-open' && this.probes.length + this.count >= probes) return undefined;
    const { spell } = this;
    const call = { at: now };
    if (this.state === 'half-open') this.probes.push(call);

    return (outcome: string, endedAt: number) => {
      if (spell !== this.spell) return;
      this.probes = this.probes.filter((probe) => probe !== call);
      if (outcome === 'failure' && (this.state === 'half-open' || ++this.count >= errorCount)) {
        this.become('open', endedAt);
      } else if (outcome === 'success' && this.state === 'half-open' && ++this.count >= probes) {
        this.become('closed', endedAt);
      }
    };
  }

  private become(state: ModelBreaker['state'], since: number) {
    Object.assign(this, { state, since, spell: this.spell + 1, count: 0, probes: [] });
  }
}
