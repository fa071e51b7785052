import { setTimeout as sleep } from 'node:timers/promises';
import type { Resource, Spillway } from 'spillway';
import { now } from '../protocol';
import type { Span } from '../protocol';

const PAUSE_MS = 10;

/** A slice is a millisecond or two of work, also when the flood has fallen behind. */
const MOST_IN_A_SLICE = 250;

/** One key in so many goes over its limit and is banned, opens its breaker, is overlong, or goes to Redis too. */
const ONE_IN = { banned: 7, failing: 11, overlong: 101, shared: 20 };

/** Sends keys that never come again through an app's own Spillway, far more of them than HTTP could carry. */
export class Flood {
  sent = 0;
  /** When the one client that keeps coming back was admitted. The flood must not wash out its count. */
  readonly regular: Span[] = [];
  private readonly local: Resource;
  private readonly shared: Resource;

  constructor(
    spillway: Spillway,
    private readonly prefix: string,
  ) {
    this.local = spillway.resource('flood');
    this.shared = spillway.resource('shared-flood');
  }

  async run(keys: number, durationMs: number): Promise<void> {
    const start = now();
    while (this.sent < keys) {
      const due = Math.min(keys, this.sent + MOST_IN_A_SLICE, ((now() - start) / durationMs) * keys);
      while (this.sent < due) this.send(++this.sent);
      const from = now();
      if (this.call('regular', 'success')) this.regular.push({ from, to: now() });
      await sleep(PAUSE_MS);
    }
  }

  private send(serial: number): void {
    const client = `${this.prefix}-${serial}`.padEnd(serial % ONE_IN.overlong === 0 ? 500 : 0, '.');
    const outcome = serial % ONE_IN.failing === 0 ? 'failure' : 'success';
    for (let calls = serial % ONE_IN.banned === 0 ? 4 : 1; calls > 0; calls--) this.call(client, outcome);
    if (serial % ONE_IN.shared !== 0) return;
    // The second is refused, so the store has a refusal to remember.
    for (let calls = 2; calls > 0; calls--) {
      void this.shared.enter({ attributes: { client } }).then((answer) => answer.ok && answer.exit());
    }
  }

  private call(client: string, outcome: 'success' | 'failure'): boolean {
    const answer = this.local.tryEnter({ attributes: { client } });
    if (answer.ok) answer.exit(outcome);
    return answer.ok;
  }
}
