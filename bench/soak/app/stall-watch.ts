import { createHook, executionAsyncResource } from 'node:async_hooks';
import { openSync, readSync } from 'node:fs';
import { PerformanceObserver } from 'node:perf_hooks';
import { now } from '../protocol';
import type { Span, Stalls } from '../protocol';

/** A gap also holds whatever else ran since the last tick, so a stall can read this much too long. */
const TICK_MS = 2;

const KEPT = 5;

/** Collections are reported a turn or two late. */
const SETTLE_MS = 1000;

interface Gap extends Span {
  readonly cpuMs: number;
}

function overlap(a: Span, b: Span): number {
  return Math.max(0, Math.min(a.to, b.to) - Math.max(a.from, b.from));
}

/**
 * Finds the longest turns of the event loop, or its longest callbacks. It counts the main thread's CPU time between two ticks of a timer,
 * which does not run on while the machine is busy with other processes. That count comes from Linux.
 */
export class StallWatch {
  private readonly schedstat = openSync('/proc/thread-self/schedstat', 'r');
  private readonly buffer = Buffer.alloc(64);
  private readonly origin = now() - performance.now();
  private readonly gcPausesMs: number[] = [];
  private readonly excused: Span[] = [];
  private readonly observer = new PerformanceObserver((list) => {
    for (const { startTime, duration } of list.getEntries()) {
      this.onCollection({ from: this.origin + startTime, to: this.origin + startTime + duration });
    }
  });
  private readonly timer = setInterval(() => this.tick(), TICK_MS);
  /** A promise's continuations count with the callback that set them off. */
  private readonly beforeCallbacks = createHook({
    before: () => {
      if (now() - this.tickedAt >= TICK_MS && !(executionAsyncResource() instanceof Promise)) this.tick();
    },
  });
  private longest: Stalls['longest'] = [];
  private unsettled: Gap[] = [];
  private tickedAt = now();
  private cpuAtTick = this.cpuMs();

  constructor(unit: 'turn' | 'callback') {
    if (unit === 'callback') this.beforeCallbacks.enable();
    this.observer.observe({ entryTypes: ['gc'] });
  }

  /** Runs the soak's own heavy work, which is then neither a stall nor a pause. */
  excuse(work: () => void): void {
    this.tick();
    work();
    this.excused.push({ from: this.tickedAt, to: now() });
    this.tickedAt = now();
    this.cpuAtTick = this.cpuMs();
  }

  stop(): Stalls {
    clearInterval(this.timer);
    this.beforeCallbacks.disable();
    this.observer.disconnect();
    this.settle(Infinity);
    return { longest: this.longest, gcPausesMs: this.gcPausesMs };
  }

  private cpuMs(): number {
    const length = readSync(this.schedstat, this.buffer, 0, this.buffer.length, 0);
    return parseInt(this.buffer.toString('latin1', 0, length)) / 1e6;
  }

  private tick(): void {
    const [to, cpuMs] = [now(), this.cpuMs()];
    // Linux updates its count in steps of a few milliseconds, so it can show more than the time that has passed.
    const spentMs = Math.min(cpuMs - this.cpuAtTick, to - this.tickedAt);
    this.unsettled.push({ from: this.tickedAt, to, cpuMs: spentMs });
    [this.tickedAt, this.cpuAtTick] = [to, cpuMs];
    if (this.unsettled[0].to < to - 2 * SETTLE_MS) this.settle(to - SETTLE_MS);
  }

  private onCollection(pause: Span): void {
    if (this.excused.some((span) => overlap(span, pause) > 0)) return;
    this.gcPausesMs.push(pause.to - pause.from);
    this.unsettled = this.unsettled.map((gap) => ({ ...gap, cpuMs: gap.cpuMs - overlap(gap, pause) }));
  }

  /** The latest gap always stays, as its collections may not be known yet. */
  private settle(before: number): void {
    const isSettled = ({ to }: Gap): boolean => to < before;
    const settled = this.unsettled.filter(isSettled).map(({ from, cpuMs }) => ({ at: from, cpuMs }));
    this.unsettled = this.unsettled.filter((gap) => !isSettled(gap));
    this.longest = [...this.longest, ...settled].toSorted((a, b) => b.cpuMs - a.cpuMs).slice(0, KEPT);
  }
}
