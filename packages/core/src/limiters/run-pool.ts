/** The end of a list of runs. */
export const NO_RUN = 0;

const EMPTY = new Float64Array(0);
const NO_LINKS = new Int32Array(0);

/** Linked runs of admissions, each a time and an amount, in typed arrays that the garbage collector skips. */
export class RunPool {
  private values = EMPTY;
  private links = NO_LINKS;
  private free = NO_RUN;
  private made = 0;

  at(run: number): number {
    return this.values[2 * run];
  }

  amount(run: number): number {
    return this.values[2 * run + 1];
  }

  setAmount(run: number, amount: number): void {
    this.values[2 * run + 1] = amount;
  }

  next(run: number): number {
    return this.links[run];
  }

  /** Makes a run that follows `last`, which may be `NO_RUN`. */
  append(last: number, at: number, amount: number): number {
    let run = this.free;
    if (run !== NO_RUN) this.free = this.links[run];
    else if ((run = ++this.made) >= this.links.length) this.grow();
    this.values[2 * run] = at;
    this.values[2 * run + 1] = amount;
    this.links[run] = NO_RUN;
    if (last !== NO_RUN) this.links[last] = run;
    return run;
  }

  /** Takes back the runs from `first` to `last`. */
  release(first: number, last: number): void {
    this.links[last] = this.free;
    this.free = first;
  }

  private grow(): void {
    const { values, links } = this;
    const length = Math.ceil(links.length * 1.5) + 8;
    (this.values = new Float64Array(2 * length)).set(values);
    (this.links = new Int32Array(length)).set(links);
  }
}
