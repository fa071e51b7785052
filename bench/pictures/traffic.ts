import { ManualClock, Spillway } from 'spillway';
import type { Algorithm, RateRule } from 'spillway';

export const ALGORITHMS: readonly Algorithm[] = [
  'sliding-window',
  'fixed-window',
  'token-bucket',
  'leaky-bucket',
];

/** The times, in milliseconds, of calls that come at an even pace. */
export function evenly(perSecond: number, fromMs: number, toMs: number): number[] {
  const length = Math.round(((toMs - fromMs) * perSecond) / 1000);
  return Array.from({ length }, (_, index) => fromMs + (index * 1000) / perSecond);
}

/** Offers calls to a rule at the given times, and returns the times at which their work began. */
export async function admissions(rate: RateRule, arrivals: readonly number[]): Promise<number[]> {
  const clock = new ManualClock();
  const resource = new Spillway({ clock }).resource('picture', { rate });
  const admitted: number[] = [];
  for (const time of arrivals) {
    clock.at(time, () => void resource.run(() => admitted.push(clock.now()), { fallback: () => 0 }));
  }
  await clock.advance(arrivals.at(-1)! + 1000);
  return admitted;
}

/** How many of the times fall in the second that starts at `fromMs`. */
export function inSecond(times: readonly number[], fromMs: number): number {
  // Rounded to a microsecond, because a paced turn may fall a hair short of a whole second.
  return times.map((time) => Math.round((time - fromMs) * 1000)).filter((us) => us >= 0 && us < 1e6).length;
}
