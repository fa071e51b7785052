import { Probe } from './probe';
import { QueueDetector } from './queue-detector';
import { smooth } from './smoothing';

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
/** The first baseline comes from so few calls that they met no queue, even if the start was overloaded. */
const FIRST_CALLS = 8;
const BASELINE_MEMORY_MS = 10_000;
/** Throughput is measured in rounds of at least this many calls and this long. */
const ROUND_CALLS = 16;
const ROUND_MS = 100;
const LONGEST_ROUND_MS = 2000;
/** A probe runs a little under the dependency's capacity, so it costs little and finds no queue. */
const PROBE_GAIN = 0.8;
/** A baseline well above the lowest of late may hold a queue, so its probes go deeper. */
const DEEP_PROBE_GAIN = 0.5;
const LOWEST_CREEP = 1.02;
/** Probes come in beats of a second, or of a power of two seconds that holds this many baselines. */
const BEAT_BASELINES = 8;
const BEATS_PER_PROBE = 4;
/** One probe moves the baseline only so far: it may be lucky, or meet a queue that other instances keep up. */
const MOST_RISE = 1.5;
const MOST_FALL = 0.6;
/** No such queue explains a latency of this many baselines, so that probe is repeated on the next beat, and then believed. */
const FAR_OFF = 3;
/** A limit that sinks to this share of its best may rest on a baseline that is out of date. */
const SUNK = 0.6;
/** The limit opens again once it has not been reached for this long. */
const CALM_MS = 1500;

/**
 * Finds a concurrency limit from the ends of calls. The limit stays open until a queue builds up. Then it is
 * throughput times baseline latency, doubled. From there on only probes move the baseline, so it cannot drift.
 */
export class LimitLaw {
  /** The limit, leaving probes aside. */
  limit = OPEN_LIMIT;
  /** The calls in flight when the queue was found, until the first probe ends. */
  private backlog = 0;
  /** The mean latency with no queue. */
  baselineMs = 0;
  private limiting = false;
  private readonly detector = new QueueDetector();
  private probe: Probe | undefined = undefined;
  private probeAt = Infinity;
  private bestLimit = 0;
  private lowestMs = 0;
  private doubted = false;
  private fullAt = -Infinity;
  /** Whether the last round reached the limit. If not, a probe would refuse calls that there is room for. */
  private pressed = false;
  private firstCalls = 0;
  private learntMs = 0;
  /** Calls a millisecond. */
  private throughput = 0;
  private roundStart = NaN;
  private roundCalls = 0;
  private roundSumMs = 0;

  /** The limit in force, which is lower during a probe. */
  get current(): number {
    return this.probe?.limit ?? this.limit;
  }

  /** Critical calls may pass the limit, and need not wait for a queue that built up before there was one. */
  get criticalLimit(): number {
    return CRITICAL_GAIN * this.limit + this.backlog;
  }

  /** Lets time pass. */
  update(now: number): void {
    if (!this.limiting) return;
    if (now - this.fullAt > Math.max(CALM_MS, GAIN * this.baselineMs)) this.open();
    else if (now < this.probeAt) return;
    else if (this.pressed) this.startProbe(now, this.limit);
    else this.probeAt = this.nextBeat(now, BEATS_PER_PROBE);
  }

  /** A call found no free slot. */
  noteFull(now: number): void {
    this.fullAt = now;
  }

  /** Takes a call that has ended. `inFlight` still counts it. */
  record(now: number, latencyMs: number, inFlight: number): void {
    if (this.probe !== undefined) return this.followProbe(this.probe, now, inFlight);
    if (Number.isNaN(this.roundStart)) this.startRound(now);
    else this.addToRound(now, latencyMs);
    if (this.limiting) return;

    if (this.firstCalls < FIRST_CALLS) this.baselineMs += (latencyMs - this.baselineMs) / ++this.firstCalls;
    else if (latencyMs > SLOW * this.baselineMs) this.lookForQueue(now, latencyMs, inFlight);
    else this.detector.noteUsual();
  }

  private open(): void {
    this.limiting = false;
    this.probe = undefined;
    this.backlog = 0;
    this.limit = this.openLimit();
    this.startRound(NaN);
  }

  private lookForQueue(now: number, latencyMs: number, inFlight: number): void {
    const { baselineMs, throughput } = this;
    if (inFlight < Math.max(HARMLESS_CALLS, SLOW * throughput * baselineMs)) return this.detector.reset();
    if (this.detector.record(now, latencyMs, inFlight) < baselineMs + HARMLESS_MS || throughput === 0) return;
    this.detector.reset();
    this.limiting = true;
    this.fullAt = now;
    this.backlog = inFlight;
    this.lowestMs = baselineMs;
    this.doubted = false;
    this.limit = this.tightLimit();
    this.startProbe(now, inFlight);
  }

  private addToRound(now: number, latencyMs: number): void {
    this.roundCalls++;
    this.roundSumMs += latencyMs;
    const elapsed = now - this.roundStart;
    if (elapsed < Math.max(ROUND_MS, GAIN * this.baselineMs)) return;
    if (this.roundCalls < ROUND_CALLS && elapsed < LONGEST_ROUND_MS) return;
    if (this.limiting) this.followCapacity(now, this.roundCalls / elapsed);
    else this.followTraffic(elapsed);
    this.startRound(now);
  }

  private followTraffic(elapsed: number): void {
    const meanMs = this.roundSumMs / this.roundCalls;
    this.throughput = this.roundCalls / elapsed;
    if (!this.detector.suspects || meanMs < this.baselineMs) {
      const memoryMs = Math.max(Math.min(BASELINE_MEMORY_MS, (this.learntMs += elapsed)), 5 * elapsed);
      this.baselineMs = smooth(this.baselineMs, meanMs, elapsed, memoryMs);
    }
    this.limit = this.openLimit();
  }

  private followCapacity(now: number, throughput: number): void {
    this.pressed = this.fullAt >= this.roundStart;
    // A round that never reached the limit shows the demand, not the capacity.
    if (!this.pressed && throughput < this.throughput) return;
    this.throughput = (this.throughput + throughput) / 2;
    this.limit = this.tightLimit();
    this.bestLimit = Math.max(this.bestLimit, this.limit);
    if (this.limit < SUNK * this.bestLimit) this.probeAt = Math.min(this.probeAt, this.nextBeat(now, 1));
  }

  private startProbe(now: number, inFlight: number): void {
    const gain = this.baselineMs > SLOW * this.lowestMs ? DEEP_PROBE_GAIN : PROBE_GAIN;
    const limit = Math.max(1, Math.round(gain * this.throughput * this.baselineMs));
    this.probeAt = Infinity;
    this.pressed = false;
    this.probe = new Probe(limit, this.baselineMs, now + (GAIN * inFlight) / this.throughput);
  }

  private followProbe(probe: Probe, now: number, inFlight: number): void {
    const measured = probe.record(now, inFlight);
    if (measured === undefined) return;
    this.probe = undefined;
    this.backlog = 0;
    const before = this.baselineMs;
    const farOff = measured > FAR_OFF * before;
    const most = farOff && this.doubted ? measured : MOST_RISE * before;
    this.doubted = farOff && !this.doubted;
    this.baselineMs = Math.max(MOST_FALL * before, Math.min(measured, most));
    this.lowestMs = Math.min(LOWEST_CREEP * this.lowestMs, this.baselineMs);
    this.bestLimit = this.limit = this.tightLimit();
    this.probeAt = this.nextBeat(now, this.doubted ? 1 : BEATS_PER_PROBE);
    this.startRound(now);
  }

  /** Beats fall on round times of the clock, so that instances that share a dependency empty its queue together. */
  private nextBeat(now: number, beats: number): number {
    const beatMs = 1000 * 2 ** Math.max(0, Math.ceil(Math.log2((BEAT_BASELINES * this.baselineMs) / 1000)));
    return Math.ceil((now + beatMs / 4) / (beats * beatMs)) * beats * beatMs;
  }

  private startRound(now: number): void {
    this.roundStart = now;
    this.roundCalls = this.roundSumMs = 0;
  }

  private openLimit(): number {
    return Math.max(OPEN_LIMIT, Math.ceil(OPEN_GAIN * this.throughput * this.baselineMs));
  }

  private tightLimit(): number {
    return Math.round(this.throughput * (GAIN * this.baselineMs + JITTER_MS)) + SPARE_SLOTS;
  }
}
