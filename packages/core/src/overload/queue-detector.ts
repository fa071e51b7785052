/** Slow calls are judged in batches of at least this many, over at least this long. */
const BATCH_CALLS = 6;
const BATCH_MS = 40;
/** Calls that came through one queue took about as long: the fastest took this share of their mean. */
const ALIKE = 0.6;
/** A step is a fastest call this far above the mean at the last step. */
const STEP = 1.1;
/** A climb is over when the fastest call falls by this factor, or has not stepped for this many of its lengths. */
const FALL = 0.85;
const LEVEL_LENGTHS = 20;
const STEPS = 2;
/** One step will do if batches fill at once and this many more calls are in flight. */
const FLOOD_CALLS = 32;
/** More are needed while other calls are as quick as ever. */
const MIXED_STEPS = 3;

interface Batch {
  readonly end: number;
  readonly fastestMs: number;
  readonly meanMs: number;
  readonly inFlight: number;
}

/** Latency that may be on its way up, from its first batch. */
interface Climb {
  readonly first: Batch;
  last: Batch;
  steps: number;
  calls: number;
  mixed: boolean;
}

/** A queue that is growing. */
export interface Queueing {
  readonly latencyMs: number;
  /** The latency as it began to grow. */
  readonly onsetMs: number;
  /** The calls a millisecond that have come through it. */
  readonly throughput: number;
}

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
  private climb: Climb | undefined = undefined;

  /** Whether latency has begun to climb. */
  get suspects(): boolean {
    return this.climb !== undefined && this.climb.steps > 0;
  }

  /** A call took its usual time. */
  noteUsual(): void {
    if (this.climb !== undefined) this.climb.mixed = true;
  }

  /** Takes a call that was slower than usual. */
  record(now: number, latencyMs: number, inFlight: number): Queueing | undefined {
    if (this.calls++ === 0) this.start = now;
    this.sumMs += latencyMs;
    this.fastestMs = Math.min(this.fastestMs, latencyMs);
    if (this.calls < BATCH_CALLS || now - this.start < BATCH_MS) return undefined;

    const { calls, fastestMs } = this;
    const climb = this.follow({ end: now, fastestMs, meanMs: this.sumMs / calls, inFlight }, calls);
    this.reset();
    this.climb = climb;
    if (climb === undefined) return undefined;
    const { first, steps, mixed } = climb;
    const growth = inFlight - first.inFlight;
    const flooded = growth >= FLOOD_CALLS && now - this.start < 2 * BATCH_MS;
    if (growth < 0 || steps < (mixed ? MIXED_STEPS : flooded ? 1 : STEPS)) return undefined;
    return { latencyMs: fastestMs, onsetMs: first.fastestMs, throughput: climb.calls / (now - first.end) };
  }

  reset(): void {
    this.calls = this.sumMs = 0;
    this.fastestMs = Infinity;
    this.climb = undefined;
  }

  private follow(batch: Batch, calls: number): Climb | undefined {
    const { climb } = this;
    const { end, fastestMs, meanMs } = batch;
    if (fastestMs < ALIKE * meanMs) return undefined;
    const goesOn =
      climb !== undefined &&
      fastestMs >= FALL * climb.last.fastestMs &&
      end - climb.last.end < LEVEL_LENGTHS * Math.max(BATCH_MS, fastestMs);
    if (!goesOn) return { first: batch, last: batch, steps: 0, calls: 0, mixed: false };
    climb.calls += calls;
    if (fastestMs >= STEP * climb.last.meanMs) {
      climb.steps++;
      climb.last = batch;
    }
    return climb;
  }
}
