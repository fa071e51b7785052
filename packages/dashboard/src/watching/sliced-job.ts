const SLICE_MS = 2;

/** Between slices the loop idles, so that looking at the process adds little to its pressure. */
const PAUSE_MS = 6;

/** Long work, done a little at a time. Each `yield` is a place where it may be put down. */
export class SlicedJob {
  /** The time that its latest run has had of the event loop. */
  workedMs = 0;
  endedAt = -Infinity;
  private steps: Iterator<void> | undefined = undefined;
  private timer: NodeJS.Timeout | undefined = undefined;

  constructor(private readonly work: () => Iterator<void>) {}

  /** Does the first slice now, unless a run is under way. */
  start(): void {
    if (this.steps !== undefined) return;
    this.workedMs = 0;
    this.slice((this.steps = this.work()));
  }

  stop(): void {
    clearTimeout(this.timer);
    this.steps = undefined;
    this.endedAt = performance.now();
  }

  private slice(steps: Iterator<void>): void {
    const began = performance.now();
    let done = false;
    while (!done && performance.now() - began < SLICE_MS) done = steps.next().done === true;
    this.workedMs += performance.now() - began;
    if (done) this.stop();
    else this.timer = setTimeout(() => this.slice(steps), PAUSE_MS).unref();
  }
}
