const BUCKETS = 10;

/** A few counters over a sliding window, which moves in tenths and never drops a count early. */
export class RollingCounts {
  /** The totals, then each tenth, then the tenth that is filling. */
  private readonly cells: number[];
  private head = 1;
  private headEnds = -Infinity;

  constructor(private readonly width: number) {
    this.cells = Array<number>((BUCKETS + 2) * width).fill(0);
  }

  /** Moves the window so that it ends at `now`. */
  slide(now: number, windowMs: number): void {
    if (now >= this.headEnds) this.rotate(now, windowMs);
    // The window may have been shortened since this tenth began.
    else this.headEnds = Math.min(this.headEnds, now + windowMs / BUCKETS);
  }

  private rotate(now: number, windowMs: number): void {
    const bucketMs = windowMs / BUCKETS;
    const steps = Math.floor((now - this.headEnds) / bucketMs) + 1;
    if (steps > BUCKETS) {
      this.cells.fill(0);
      this.headEnds = now + bucketMs;
      return;
    }
    this.headEnds += steps * bucketMs;
    for (let step = 0; step < steps; step++) {
      this.head = (this.head % (BUCKETS + 1)) + 1;
      for (let counter = 0; counter < this.width; counter++) {
        this.add(counter, -this.cells[this.head * this.width + counter]);
      }
    }
  }

  add(counter: number, amount: number): void {
    this.cells[counter] += amount;
    this.cells[this.head * this.width + counter] += amount;
  }

  total(counter: number): number {
    return this.cells[counter];
  }
}
