import { RETRY_SOON_MS } from '../admission/refusal';
import type { Refusal } from '../admission/refusal';
import type { WaitingLine, LineOwner } from '../admission/waiting-line';
import type { ConcurrencyGate } from './concurrency';
import type { Hold } from './gate';

/** One key's slots and line. It is the hold of every call that has one of its slots. */
export class Compartment implements Hold, LineOwner {
  inFlight = 0;
  line: WaitingLine | undefined = undefined;

  constructor(
    private readonly gate: ConcurrencyGate,
    readonly key: string,
  ) {}

  get waiting(): number {
    return this.line?.length ?? 0;
  }

  get maxWaitMs(): number {
    return this.gate.maxWaitMs;
  }

  release(): void {
    this.inFlight--;
  }

  wake(): void {
    const { line } = this;
    while (line !== undefined && line.length > 0 && this.inFlight < this.gate.limitOf(this.key))
      line.wakeFirst();
    this.emptied();
  }

  timedOut(): Refusal {
    return this.gate.refusal('concurrency', RETRY_SOON_MS);
  }

  emptied(): void {
    if (this.inFlight === 0 && this.waiting === 0) this.gate.drop(this);
  }
}
