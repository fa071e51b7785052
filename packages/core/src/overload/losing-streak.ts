/** Fewer calls in a row may be lost by chance. */
const LEAST_CALLS = 8;
/** A pause or a blip loses the calls in flight, and is over sooner than this. */
const LEAST_MS = 500;

/**
 * Calls that were lost in a row: each failed or was abandoned, and not quickly. A timeout cuts a call short,
 * so such calls show neither how long the dependency takes nor how many it serves.
 */
export class LosingStreak {
  private calls = 0;
  private since = 0;

  get isOn(): boolean {
    return this.calls >= LEAST_CALLS;
  }

  end(): void {
    this.calls = 0;
  }

  /** Takes a lost call. Returns true each time that the streak has outlasted the calls that were in flight. */
  extend(now: number, latencyMs: number): boolean {
    if (this.calls++ === 0) this.since = now;
    if (!this.isOn || now - this.since < Math.max(LEAST_MS, latencyMs)) return false;
    this.since = now;
    return true;
  }
}
