import type { LatencyStats, ResourceStats } from 'spillway';

type Buckets = LatencyStats['buckets'];

/** The calls of some span of time. */
export class Traffic {
  admitted = 0;
  refused = 0;
  failed = 0;
  private timed = 0;
  private sumMs = 0;
  private readonly counts: number[] = [];
  private bounds: Buckets = [];

  /** What happened between two readings of one resource. */
  static between(before: ResourceStats | undefined, after: ResourceStats): Traffic {
    const traffic = new Traffic();
    traffic.admitted = after.admitted - (before?.admitted ?? 0);
    traffic.refused = after.refused - (before?.refused ?? 0);
    traffic.failed = after.failed - (before?.failed ?? 0);
    if (after.latency === undefined) return traffic;
    const earlier = before?.latency;
    traffic.timed = after.latency.count - (earlier?.count ?? 0);
    traffic.sumMs = after.latency.sumMs - (earlier?.sumMs ?? 0);
    traffic.bounds = after.latency.buckets;
    for (const [index, { count }] of traffic.bounds.entries()) {
      traffic.counts[index] = count - (earlier?.buckets[index].count ?? 0);
    }
    return traffic;
  }

  /** NaN if no call ended. */
  get meanMs(): number {
    return this.sumMs / this.timed;
  }

  /** An estimate, which takes calls to be spread evenly within a bucket. NaN if no call ended. */
  get p95Ms(): number {
    let rank = 0.95 * this.timed;
    let fromMs = 0;
    for (const [index, { upToMs }] of this.bounds.entries()) {
      const count = this.counts[index];
      if (count > 0 && rank <= count) {
        return upToMs === Infinity
          ? Math.max(fromMs, this.meanMs)
          : fromMs + ((upToMs - fromMs) * rank) / count;
      }
      rank -= count;
      fromMs = upToMs;
    }
    return NaN;
  }

  add(other: Traffic): this {
    this.admitted += other.admitted;
    this.refused += other.refused;
    this.failed += other.failed;
    this.timed += other.timed;
    this.sumMs += other.sumMs;
    if (other.bounds.length > 0) this.bounds = other.bounds;
    for (const [index, count] of other.counts.entries())
      this.counts[index] = (this.counts[index] ?? 0) + count;
    return this;
  }
}
