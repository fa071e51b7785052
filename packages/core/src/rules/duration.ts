import type { Duration } from './policy';

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };

/** Nine digits keep the longest duration well within what a double counts exactly. */
export const DURATION = /^(\d{1,9}(?:\.\d+)?|\.\d+)(ms|s|m|h|d)$/;

/** The milliseconds in a duration, or NaN if it is not one. */
export function toMs(duration: Duration): number {
  const parts = DURATION.exec(duration);
  // Rounded to a microsecond, because 1.1 * 1000 is not 1100.
  return parts === null ? NaN : Math.round(Number(parts[1]) * UNIT_MS[parts[2]] * 1000) / 1000;
}
