/** Slow calls are judged in batches of at least this many, over at least this long. */
const BATCH_CALLS = 6;
const BATCH_MS = 40;
/** Calls that came through one queue took about as long: the fastest took this share of their mean. */
const ALIKE = 0.6;
/** A step is a fastest call this far above the mean at the last step. A fall by the other factor starts afresh. */
const STEP = 1.1;
const FALL = 0.85;
const STEPS = 2;
/** One step will do if batches fill at once and this many more calls are in flight. */
const FLOOD_CALLS = 32;
/** More are needed while other calls are as quick as ever. */
const MIXED_STEPS = 3;
const NO_STEP = { fastestMs: Infinity, meanMs: Infinity };

/**
 * Tells a growing queue from calls that are merely slow. In a queue each call waits longer than those before it,
 * so the fastest of the slow calls climbs step by step. A slow route stays level, a spread of slow calls keeps its
 * fast end, and after a burst or a pause the calls in flight go down while the latency climbs.
 */
export class QueueDetector {
  private start = NaN;
  private calls = 0;
  private sumMs = 0;
  private fastestMs = Infinity;
  private steps = 0;
  private mixed = false;
  /** The batch at the last step, and the calls in flight before the first. */
  private step = NO_STEP;
  private inFlightBefore = 0;

  /** Whether latency has begun to climb. */
  get suspects(): boolean {
    return this.steps > 0;
  }

  /** A call took its usual time. */
  noteUsual(): void {
    this.mixed = true;
  }

  /** Takes a call that was slower than usual. Returns the latency of a queue that it has found, or else 0. */
  record(now: number, latencyMs: number, inFlight: number): number {
    if (this.calls++ === 0) this.start = now;
    this.sumMs += latencyMs;
    this.fastestMs = Math.min(this.fastestMs, latencyMs);
    if (this.calls < BATCH_CALLS || now - this.start < BATCH_MS) return 0;

    const { fastestMs } = this;
    const meanMs = this.sumMs / this.calls;
    this.calls = this.sumMs = 0;
    this.fastestMs = Infinity;
    if (fastestMs < ALIKE * meanMs) this.reset();
    else if (fastestMs < FALL * this.step.fastestMs) {
      this.steps = 0;
      this.mixed = false;
      this.step = { fastestMs, meanMs };
      this.inFlightBefore = inFlight;
    } else if (fastestMs >= STEP * this.step.meanMs) {
      this.steps++;
      this.step = { fastestMs, meanMs };
    }
    const growth = inFlight - this.inFlightBefore;
    const flooded = growth >= FLOOD_CALLS && now - this.start < 2 * BATCH_MS;
    return growth >= 0 && this.steps >= (this.mixed ? MIXED_STEPS : flooded ? 1 : STEPS) ? fastestMs : 0;
  }

  reset(): void {
    this.calls = this.sumMs = this.steps = 0;
    this.fastestMs = Infinity;
    this.step = NO_STEP;
  }
}
