import type { RefusalCount, ResourceStats } from 'spillway';
import type { LiveResource } from 'spillway/internal/core';
import { RECENT, rounded, Series, SPAN } from './series';
import type { Tick } from './series';
import { Traffic } from './traffic';

/** One rule's refusals for one reason, in the span of the charts. */
export class RefusalTrack {
  perSecond = 0;
  count = 0;
  lastAt = 0;
  /** The ticks in which it refused, oldest first. */
  private readonly bursts: { index: number; count: number }[] = [];

  constructor(readonly source: Omit<RefusalCount, 'count'>) {}

  record({ index, at, recentSeconds }: Tick, count: number): void {
    const { bursts } = this;
    if (count > 0) {
      bursts.push({ index, count });
      this.count += count;
      this.lastAt = at;
    }
    if (bursts[0]?.index <= index - SPAN) this.count -= bursts.shift()!.count;
    const recent = bursts.slice(-RECENT).filter((burst) => burst.index > index - RECENT);
    this.perSecond = rounded(recent.reduce((sum, burst) => sum + burst.count, 0) / recentSeconds);
  }
}

/** One resource's history. A resource that has been idle for the whole span keeps none. */
export class Track {
  series: Series | undefined = undefined;
  /** In the order of the resource's own list, which only grows. */
  readonly refusals: RefusalTrack[] = [];
  private movedAt = 0;

  /** `last` is the reading to count from. Without one, counting starts at zero. */
  constructor(private last?: ResourceStats) {}

  /** Takes a sample, and returns the traffic since the last one unless the resource is idle. */
  record(tick: Tick, resource: LiveResource): Traffic | undefined {
    const { last } = this;
    const { admitted, refused } = resource.meter;
    // Every other count changes only while a call is in flight.
    const hasMoved =
      admitted !== (last?.admitted ?? 0) || refused !== (last?.refused ?? 0) || (last?.inFlight ?? 0) > 0;
    if (hasMoved) this.movedAt = tick.index;
    else if (this.series === undefined || tick.index - this.movedAt > SPAN) return (this.series = undefined);

    const stats = (this.last = hasMoved ? resource.stats() : last!);
    const traffic = Traffic.between(last, stats);
    (this.series ??= new Series()).record(tick, traffic);
    for (const [place, tally] of stats.refusals.entries()) {
      const count = tally.count - (last?.refusals[place]?.count ?? 0);
      (this.refusals[place] ??= new RefusalTrack(tally)).record(tick, count);
    }
    return traffic;
  }
}
