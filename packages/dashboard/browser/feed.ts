import type { Snapshot } from '../src/snapshot';
import { savedToken } from './token';

const EVERY_MS = 1000;
const PATIENCE_MS = 5000;

/** A snapshot, the status that came in its place, or nothing if the service did not answer. */
export type Answer = Snapshot | number | undefined;

/** Asks for a snapshot each second while the page is in view, one request at a time. */
export class Feed {
  /** What to ask for: `filter` and `resource`. It keeps the page's own query, which `authorize` may read. */
  readonly query = new URLSearchParams(location.search);
  private timer: number | undefined = undefined;
  private request = new AbortController();

  constructor(private readonly hear: (answer: Answer) => void) {
    this.query.set('data', '');
    document.addEventListener('visibilitychange', () => this.refresh());
  }

  /** Asks now. An answer to an earlier question is dropped. */
  refresh(): void {
    clearTimeout(this.timer);
    this.request.abort();
    if (!document.hidden) void this.poll((this.request = new AbortController()).signal);
  }

  private async poll(superseded: AbortSignal): Promise<void> {
    const answer = await this.ask(superseded).catch(() => undefined);
    if (superseded.aborted) return;
    if (answer !== 401) this.timer = setTimeout(() => this.refresh(), EVERY_MS);
    this.hear(answer);
  }

  private async ask(superseded: AbortSignal): Promise<Answer> {
    const token = savedToken();
    const response = await fetch(`?${this.query.toString()}`, {
      headers: token === null ? {} : { Authorization: `Bearer ${token}` },
      signal: AbortSignal.any([superseded, AbortSignal.timeout(PATIENCE_MS)]),
    });
    return response.ok ? ((await response.json()) as Snapshot) : response.status;
  }
}
