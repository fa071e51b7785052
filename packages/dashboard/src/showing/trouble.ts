import type { LiveResource } from 'spillway/internal/core';
import type { Rates } from '../snapshot';
import { NO_RATES } from '../watching/series';
import type { RefusalTrack, Track } from '../watching/track';

/** A resource, and how it is doing. */
export interface Standing {
  readonly resource: LiveResource;
  readonly rates: Rates;
  readonly refusals: readonly RefusalTrack[];
  /** Signs of trouble, the gravest first. */
  readonly signs: readonly number[];
}

/** Rates within a factor of two count as equal, so that rows hold still while they are read. */
function magnitude(rate: number): number {
  return Math.ceil(Math.log2(1 + rate));
}

export function standingOf(resource: LiveResource, track: Track | undefined): Standing {
  const rates = track?.series?.rates ?? NO_RATES;
  const refusals = track?.refusals.filter(({ count }) => count > 0) ?? [];
  const signs = [
    magnitude(rates.refused),
    Number(resource.live.breakers.some(({ state }) => state !== 'closed')),
    magnitude(rates.failed),
    Number(refusals.length > 0),
    magnitude(rates.admitted),
  ];
  return { resource, rates, refusals, signs };
}

export function troubledFirst(a: Standing, b: Standing): number {
  const differs = a.signs.findIndex((sign, index) => sign !== b.signs[index]);
  if (differs >= 0) return b.signs[differs] - a.signs[differs];
  return a.resource.name < b.resource.name ? -1 : 1;
}

/** What is being refused now comes first, then what a dry run would refuse, then what was refused before. */
export function loudestFirst(a: RefusalTrack, b: RefusalTrack): number {
  const urgency = ({ perSecond, source }: RefusalTrack): number =>
    perSecond > 0 ? (source.dryRun ? 1 : 2) : 0;
  return urgency(b) - urgency(a) || magnitude(b.perSecond) - magnitude(a.perSecond) || b.lastAt - a.lastAt;
}
