import { Baseline } from './baseline';
import { QueueDetector } from './queue-detector';

/** The limit while no queue has been found, unless healthy traffic needs more. It only bounds a pile-up. */
export const OPEN_LIMIT = 1000;
const OPEN_GAIN = 4;
/** Under overload, twice the calls that the dependency serves at once: one in service and one ready for it. */
const GAIN = 2;
/** Room for the event loop's own jitter, which dwarfs the latency of a very fast dependency. */
const JITTER_MS = 5;
const SPARE_SLOTS = 2;
const CRITICAL_GAIN = 2;
/** A call is slow at this multiple of the baseline. */
const SLOW = 1.5;
/** A queue that is shorter than this, in time or in calls, does no harm. */
const HARMLESS_MS = 50;
const HARMLESS_CALLS = 16;
/** Throughput is measured in rounds of at least this many calls and this long. */
const ROUND_CALLS = 16;
const ROUND_MS = 100;
const LONGEST_ROUND_MS = 2000;
/** A limit that sinks to this share of its best may rest on a baseline that is out of date. */
const SUNK = 0.6;
/** The limit opens again once it has not been reached for this long. */
const CALM_MS = 1500;

/**
 * Finds a concurrency limit from the ends of calls. The limit stays open until a queue builds up.
 * Then it is throughput times baseline latency, doubled.
 */
export class LimitLaw {
  /** The limit, leaving probes aside. */
  limit = OPEN_LIMIT;
  readonly baseline = new Baseline();
  private readonly detector = new QueueDetector();
  private limiting = false;
  /** The calls in flight when the queue was found, until the first probe ends. */
  private backlog = 0;
  private bestLimit = 0;
  private fullAt = -Infinity;
  /** Whether the last round reached the limit. If not, a probe would refuse calls that there is room for. */
  private pressed = false;
  /** Calls a millisecond. */
  private throughput = 0;
  private roundStart = NaN;
  private roundCalls = 0;
  private roundSumMs = 0;

  /** The limit in force, which is lower during a probe. */
  get current(): number {
    return this.baseline.probe?.limit ?? this.limit;
  }

  /** Critical calls may pass the limit, and need not wait for a queue that built up before there was one. */
  get criticalLimit(): number {
    return CRITICAL_GAIN * this.limit + this.backlog;
  }

  /** Lets time pass. */
  update(now: number): void {
    const { baseline } = this;
    if (!this.limiting) return;
    if (now - this.fullAt > Math.max(CALM_MS, GAIN * baseline.ms)) return this.open();
    if (now < baseline.probeAt) return;
    if (this.pressed) this.startProbe(now, this.limit);
    else baseline.planProbe(now, false);
  }

  /** A call found no free slot. */
  noteFull(now: number): void {
    this.fullAt = now;
  }

  /** Takes a call that has ended. `inFlight` still counts it. */
  record(now: number, latencyMs: number, inFlight: number): void {
    const { baseline } = this;
    if (baseline.probe !== undefined) {
      const measuredMs = baseline.probe.record(now, inFlight);
      if (measuredMs !== undefined) this.endProbe(now, measuredMs);
      return;
    }
    if (Number.isNaN(this.roundStart)) this.startRound(now);
    else this.addToRound(now, latencyMs);
    if (this.limiting || baseline.seed(latencyMs)) return;
    if (latencyMs > SLOW * baseline.ms) this.lookForQueue(now, latencyMs, inFlight);
    else this.detector.noteUsual();
  }

  private open(): void {
    this.limiting = false;
    this.baseline.probe = undefined;
    this.backlog = 0;
    this.limit = this.openLimit();
    this.startRound(NaN);
  }

  private lookForQueue(now: number, latencyMs: number, inFlight: number): void {
    const { baseline, detector, throughput } = this;
    if (inFlight < Math.max(HARMLESS_CALLS, SLOW * throughput * baseline.ms)) return detector.reset();
    const queue = detector.record(now, latencyMs, inFlight);
    if (queue === undefined || queue.latencyMs < baseline.ms + HARMLESS_MS) return;
    detector.reset();
    baseline.beginOverload(queue.onsetMs);
    this.limiting = true;
    this.fullAt = now;
    this.backlog = inFlight;
    // The last round may date from before the surge.
    this.throughput = Math.max(throughput, queue.throughput);
    this.limit = this.tightLimit();
    this.startProbe(now, inFlight);
  }

  private addToRound(now: number, latencyMs: number): void {
    this.roundCalls++;
    this.roundSumMs += latencyMs;
    const elapsed = now - this.roundStart;
    if (elapsed < Math.max(ROUND_MS, GAIN * this.baseline.ms)) return;
    if (this.roundCalls < ROUND_CALLS && elapsed < LONGEST_ROUND_MS) return;
    if (this.limiting) this.followCapacity(now, this.roundCalls / elapsed);
    else this.followTraffic(elapsed);
    this.startRound(now);
  }

  private followTraffic(elapsed: number): void {
    const meanMs = this.roundSumMs / this.roundCalls;
    this.throughput = this.roundCalls / elapsed;
    if (!this.detector.suspects || meanMs < this.baseline.ms) this.baseline.follow(meanMs, elapsed);
    this.limit = this.openLimit();
  }

  private followCapacity(now: number, throughput: number): void {
    this.pressed = this.fullAt >= this.roundStart;
    // A round that never reached the limit shows the demand, not the capacity.
    if (!this.pressed && throughput < this.throughput) return;
    this.throughput = (this.throughput + throughput) / 2;
    this.limit = this.tightLimit();
    this.bestLimit = Math.max(this.bestLimit, this.limit);
    if (this.limit >= SUNK * this.bestLimit) return;
    this.bestLimit = this.limit;
    this.baseline.planProbe(now, true);
  }

  private startProbe(now: number, inFlight: number): void {
    this.pressed = false;
    this.baseline.startProbe(this.throughput, now + (GAIN * inFlight) / this.throughput);
  }

  private endProbe(now: number, measuredMs: number): void {
    this.baseline.endProbe(now, measuredMs);
    this.backlog = 0;
    this.bestLimit = this.limit = this.tightLimit();
    this.startRound(now);
  }

  private startRound(now: number): void {
    this.roundStart = now;
    this.roundCalls = this.roundSumMs = 0;
  }

  private openLimit(): number {
    return Math.max(OPEN_LIMIT, Math.ceil(OPEN_GAIN * this.throughput * this.baseline.ms));
  }

  private tightLimit(): number {
    return Math.round(this.throughput * (GAIN * this.baseline.ms + JITTER_MS)) + SPARE_SLOTS;
  }
}
