import type { RefusalCount, ResourceStats, Spillway } from 'spillway';
import { registryOf } from 'spillway/internal/core';
import type { LiveResource, Store } from 'spillway/internal/core';

/** What one scrape sees. */
export interface Snapshot {
  readonly resources: readonly (readonly [name: string, stats: ResourceStats])[];
  readonly store: Pick<Store, 'available' | 'instances'> | undefined;
}

/** Starts the timing of calls, and returns the function that takes a snapshot. */
export function observe(spillway: Spillway): () => Snapshot {
  const { runtime, resources } = registryOf(spillway, 'registerMetrics');
  runtime.measureLatency();
  return () => ({
    resources: Object.entries(spillway.stats()).map(([name, stats]) => [
      name,
      { ...stats, refusals: withZeros(stats.refusals, resources.get(name)!) },
    ]),
    store: runtime.store,
  });
}

/** A series that first appears at 50 shows no increase, so an alert would miss a rule's first burst. */
function withZeros(counted: readonly RefusalCount[], { live }: LiveResource): RefusalCount[] {
  const zeros = live.scoped.map(({ kind, label, rule }) => ({
    reason: kind,
    rule: label,
    dryRun: rule.dryRun ?? false,
    count: 0,
  }));
  const bySeries = [...zeros, ...counted].map(
    (each) => [`${each.reason} ${each.dryRun} ${each.rule}`, each] as const,
  );
  return [...new Map(bySeries).values()];
}
