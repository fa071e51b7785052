import { randomUUID } from 'node:crypto';
import { performance } from 'node:perf_hooks';
import type { StoreEvent } from 'spillway';
import type { Courier } from './courier';
import type { KeyNames } from './key-names';
import type { Link } from './link';
import { BEAT, LEAVE } from './lua/housekeeping';

const BEAT_MS = 500;

/** An instance counts for this long after its last heartbeat. */
const ALIVE_MS = 5000;

/** Knows whether Redis is worth asking and how many instances there are, from one heartbeat. */
export class Health {
  up = true;
  instances = 1;
  private readonly id = randomUUID();
  /** A key on each server that has failed. All must take a write before the outage is over. */
  private readonly suspects = new Set<string>();
  private report: ((event: StoreEvent) => void) | undefined = undefined;
  private timer: NodeJS.Timeout | undefined = undefined;
  private beating: Promise<void> | undefined = undefined;
  /** Until then the count may not fall: after an outage, the others need time to be seen again. */
  private settlesAt = 0;
  private unheardBeats = 0;
  private skipped = 0;

  constructor(
    private readonly link: Link,
    private readonly courier: Courier,
    private readonly names: KeyNames,
  ) {}

  start(report: (event: StoreEvent) => void): void {
    this.report = report;
    this.timer = setInterval(() => this.onTimer(), BEAT_MS).unref();
    this.beat();
  }

  async stop(): Promise<void> {
    clearInterval(this.timer);
    this.report = undefined;
    await this.beating;
    if (!this.up || !this.link.isReady()) return;
    const { instances } = this.names;
    // If this fails, the others stop counting this instance a few seconds later.
    await this.courier.ask(LEAVE, this.names.slot(instances), [instances], this.id).catch(() => {});
  }

  /** A command has failed, on the server that holds `key`. */
  fail(error: Error, key = this.names.instances): void {
    if (this.report === undefined) return;
    this.suspects.add(this.names.probeBeside(key));
    if (!this.up) return;
    this.up = false;
    this.report({ state: 'down', error });
  }

  beat(): void {
    if (this.report === undefined || !this.link.isReady()) return;
    this.beating ??= this.check().finally(() => (this.beating = undefined));
  }

  private onTimer(): void {
    // A server that hangs leaves each beat in the client's queue, so they come ever more slowly until it drains.
    if (this.up || this.courier.unsettled === 0) this.unheardBeats = 0;
    else if (this.skipped++ < this.unheardBeats) return;
    else this.unheardBeats++;
    this.skipped = 0;
    if (!this.up && this.link.isReady())
      this.link.rediscover([...this.suspects].map((key) => this.names.slot(key)));
    this.beat();
  }

  private async check(): Promise<void> {
    const seen = await this.touch(this.names.instances);
    if (seen === undefined) return;
    for (const suspect of this.suspects) {
      if ((await this.touch(suspect)) === undefined) return;
      this.suspects.delete(suspect);
    }
    const now = performance.now();
    if (!this.up) this.settlesAt = now + ALIVE_MS;
    this.instances = now < this.settlesAt ? Math.max(this.instances, seen) : seen;
    if (this.up) return;
    this.up = true;
    this.report?.({ state: 'up' });
  }

  /** Writes this instance into a list, and returns the list's length, or undefined if that fails. */
  private async touch(key: string): Promise<number | undefined> {
    try {
      return Number(await this.courier.ask(BEAT, this.names.slot(key), [key], this.id, String(ALIVE_MS)));
    } catch (error) {
      this.fail(error as Error, key);
      return undefined;
    }
  }
}
