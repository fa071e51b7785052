import type { Rates, SeriesView } from '../snapshot';
import { Traffic } from './traffic';

/** The samples that charts show: five minutes. */
export const SPAN = 300;

/** The samples that a rate is the mean of. One alone would make the page flicker. */
export const RECENT = 3;

/** One more than is shown, for the sample that is still being taken. */
const RING = SPAN + 1;

/** One sample of every resource. */
export interface Tick {
  readonly index: number;
  /** Milliseconds since the epoch. */
  readonly at: number;
  /** Since the one before. A busy event loop makes it more than 1. */
  readonly seconds: number;
  /** The length of the last `RECENT` ticks. */
  readonly recentSeconds: number;
}

export const NO_RATES: Rates = { admitted: 0, refused: 0, failed: 0 };

/** Three digits are all that the page shows. */
export function rounded(value: number): number {
  return value >= 100 ? Math.round(value) : Number(value.toPrecision(3));
}

/** The last few minutes of some traffic. It must be given every tick. */
export class Series {
  rates = NO_RATES;
  private readonly admitted = new Float32Array(RING);
  private readonly refused = new Float32Array(RING);
  private readonly meanMs = new Float32Array(RING).fill(NaN);
  private readonly p95Ms = new Float32Array(RING).fill(NaN);
  private readonly recent: Traffic[] = [];

  record({ index, seconds, recentSeconds }: Tick, traffic: Traffic): void {
    const place = index % RING;
    this.admitted[place] = traffic.admitted / seconds;
    this.refused[place] = traffic.refused / seconds;
    this.meanMs[place] = traffic.meanMs;
    this.p95Ms[place] = traffic.p95Ms;

    this.recent[index % RECENT] = traffic;
    const { admitted, refused, failed, meanMs } = this.recent.reduce(
      (sum, one) => sum.add(one),
      new Traffic(),
    );
    this.rates = {
      admitted: rounded(admitted / recentSeconds),
      refused: rounded(refused / recentSeconds),
      failed: rounded(failed / recentSeconds),
      meanMs: Number.isNaN(meanMs) ? undefined : rounded(meanMs),
    };
  }

  view(ticks: readonly Tick[]): SeriesView {
    const read = (column: Float32Array): number[] => ticks.map(({ index }) => rounded(column[index % RING]));
    const withGaps = (column: Float32Array): (number | null)[] =>
      read(column).map((ms) => (Number.isNaN(ms) ? null : ms));
    return {
      times: ticks.map(({ at }) => at / 1000),
      admitted: read(this.admitted),
      refused: read(this.refused),
      meanMs: withGaps(this.meanMs),
      p95Ms: withGaps(this.p95Ms),
    };
  }
}
