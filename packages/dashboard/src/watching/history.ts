import type { LiveResource, Registry } from 'spillway/internal/core';
import type { Rates, SeriesView } from '../snapshot';
import { RECENT, Series, SPAN } from './series';
import type { Tick } from './series';
import { SlicedJob } from './sliced-job';
import { Track } from './track';
import { Traffic } from './traffic';

/** Samples every resource's counters each second, viewers or not, so that the page opens on what just happened. */
export class History {
  private readonly total = new Series();
  private readonly tracks = new WeakMap<LiveResource, Track>();
  private readonly ticks: Tick[] = [];
  /** Wall-clock time moves only with the monotonic clock, so a jump cannot fold a chart. */
  private readonly origin = Date.now() - performance.now();
  private sampledAt = this.now();

  constructor(private readonly registry: Registry) {
    for (const resource of registry.resources.values())
      this.tracks.set(resource, new Track(resource.stats()));
    const job = new SlicedJob(() => this.sample());
    const timer = setInterval(() => job.start(), 1000).unref();
    registry.runtime.onClose(() => {
      clearInterval(timer);
      job.stop();
    });
  }

  /** The sums over all resources. */
  get rates(): Rates {
    return this.total.rates;
  }

  /** Milliseconds since the epoch. */
  now(): number {
    return this.origin + performance.now();
  }

  of(resource: LiveResource): Track | undefined {
    return this.tracks.get(resource);
  }

  /** The charts of one resource, or of all. */
  view(resource: LiveResource | undefined): SeriesView {
    const series = resource === undefined ? this.total : (this.of(resource)?.series ?? new Series());
    return series.view(this.ticks);
  }

  private *sample(): Generator<void, void> {
    const tick = this.nextTick();
    const sum = new Traffic();
    for (const resource of this.registry.resources.values()) {
      let track = this.tracks.get(resource);
      if (track === undefined) this.tracks.set(resource, (track = new Track()));
      const traffic = track.record(tick, resource);
      if (traffic !== undefined) sum.add(traffic);
      yield;
    }
    this.total.record(tick, sum);
    if (this.ticks.push(tick) > SPAN) this.ticks.shift();
  }

  private nextTick(): Tick {
    const { ticks } = this;
    const at = this.now();
    const seconds = (at - this.sampledAt) / 1000;
    this.sampledAt = at;
    const recentSeconds = ticks.slice(1 - RECENT).reduce((sum, tick) => sum + tick.seconds, seconds);
    return { index: (ticks.at(-1)?.index ?? -1) + 1, at: Math.round(at), seconds, recentSeconds };
  }
}
