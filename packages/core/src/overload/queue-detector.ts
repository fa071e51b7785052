/** Slow calls are judged in batches of at least this many, over at least this long. */
const BATCH_CALLS = 8;
const BATCH_MS = 40;
/** Calls that came through one queue took about as long: the fastest took this share of their mean. */
const ALIKE = 0.6;
/** A step is a rise of the batch's fastest call by this factor, and a fall by the other one starts afresh. */
const STEP = 1.2;
const FALL = 0.85;
const STEPS = 2;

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
  /** The fastest call at the last step, and the calls in flight before the first. */
  private stepMs = Infinity;
  private inFlightBefore = 0;

  /** Whether latency has begun to climb. */
  get suspects(): boolean {
    return this.steps > 0;
  }

  /** Takes a call that was slower than usual. Returns the latency of a queue that it has found, or else 0. */
  record(now: number, latencyMs: number, inFlight: number): number {
    if (this.calls++ === 0) this.start = now;
    this.sumMs += latencyMs;
    this.fastestMs = Math.min(this.fastestMs, latencyMs);
    if (this.calls < BATCH_CALLS || now - this.start < BATCH_MS) return 0;

    const { fastestMs } = this;
    const alike = fastestMs >= (ALIKE * this.sumMs) / this.calls;
    this.calls = this.sumMs = 0;
    this.fastestMs = Infinity;
    if (!alike) this.reset();
    else if (fastestMs < FALL * this.stepMs) {
      this.steps = 0;
      this.stepMs = fastestMs;
      this.inFlightBefore = inFlight;
    } else if (fastestMs >= STEP * this.stepMs) {
      this.steps++;
      this.stepMs = fastestMs;
    }
    return this.steps >= STEPS && inFlight >= this.inFlightBefore ? fastestMs : 0;
  }

  reset(): void {
    this.calls = this.sumMs = this.steps = 0;
    this.fastestMs = this.stepMs = Infinity;
  }
}
