import type { Snapshot } from '../src/snapshot';
import { savedToken } from './token';

const EVERY_MS = 1000;

/** After this long the page says that it is not live. The request goes on. */
const LATE_MS = 4000;

/** An overloaded service accepts connections slowly, and a new one would start at the back of its queue. */
const GIVE_UP_MS = 30_000;

/** A snapshot, the status that came in its place, or nothing if the service did not answer. */
export type Answer = Snapshot | number | undefined;

/** Asks for a snapshot each second while the page is in view, one request at a time. */
export class Feed {
  /** What to ask for: `filter` and `resource`. It keeps the page's own query, which `authorize` may read. */
  readonly query = new URLSearchParams(location.search);
  private timer: number | undefined = undefined;
  private isAsking = false;
  private isOutdated = false;

  constructor(private readonly hear: (answer: Answer) => void) {
    this.query.set('data', '');
    document.addEventListener('visibilitychange', () => this.refresh());
  }

  /** Asks now, or as soon as the request under way has ended. Aborting that would cost its connection. */
  refresh(): void {
    this.isOutdated = this.isAsking;
    if (!this.isAsking && !document.hidden) void this.poll();
  }

  private async poll(): Promise<void> {
    this.isAsking = true;
    this.after(LATE_MS, () => this.hear(undefined));
    const answer = await this.ask().catch(() => undefined);
    this.isAsking = false;
    clearTimeout(this.timer);
    if (this.isOutdated) return this.refresh();
    if (answer !== 401) this.after(EVERY_MS, () => this.refresh());
    this.hear(answer);
  }

  private after(ms: number, action: () => void): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(action, ms);
  }

  private async ask(): Promise<Answer> {
    const token = savedToken();
    const response = await fetch(`?${this.query.toString()}`, {
      headers: token === null ? {} : { Authorization: `Bearer ${token}` },
      signal: AbortSignal.timeout(GIVE_UP_MS),
    });
    return response.ok ? ((await response.json()) as Snapshot) : response.status;
  }
}
