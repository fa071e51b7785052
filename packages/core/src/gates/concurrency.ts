import { RETRY_SOON_MS } from '../admission/refusal';
import type { Ticket } from '../admission/ticket';
import { WaitingLine } from '../admission/waiting-line';
import { NO_KEY, Overrides } from '../rules/attributes';
import type { Attributed } from '../rules/attributes';
import { toMs } from '../rules/duration';
import type { ConcurrencyRule } from '../rules/policy';
import type { Runtime } from '../runtime/runtime';
import { Compartment } from './compartment';
import { Stage } from './gate';
import type { Verdict } from './gate';
import { RuleGate } from './rule-gate';
import type { KeyState, Placed } from './rule-gate';

/** A concurrency rule: a bulkhead. It keeps a key only while that key has calls in flight or waiting. */
export class ConcurrencyGate extends RuleGate<ConcurrencyRule> {
  readonly kind = 'concurrency';
  readonly stage = Stage.concurrency;
  maxWaitMs = 0;
  private limit = 0;
  private queue = 0;
  private overrides: Overrides<number> | undefined = undefined;
  /** The commonest key has no entry to add and remove for each call. */
  private readonly whole = new Compartment(this, NO_KEY);
  private readonly keyed = new Map<string, Compartment>();
  /** What the last check left for its commit. */
  private found = this.whole;

  constructor(runtime: Runtime, resource: string, placed: Placed<ConcurrencyRule>) {
    super(runtime, resource, placed);
    this.timed = false;
    this.configure(placed);
  }

  override configure(placed: Placed<ConcurrencyRule>): void {
    super.configure(placed);
    const { limit, queue = 0, maxWait = '1s', overrides } = placed.rule;
    this.limit = Number(limit);
    this.queue = queue;
    this.maxWaitMs = toMs(maxWait);
    this.overrides = overrides && new Overrides(this.reader, overrides, (slots) => slots);
  }

  get keys(): number {
    return this.keyed.size;
  }

  override keyOf(call: Attributed): string {
    return this.overrides?.keyOf(call, this.resource) ?? this.reader.keyOf(call);
  }

  limitOf(key: string): number {
    return this.overrides?.get(key) ?? this.limit;
  }

  protected judge(ticket: Ticket): Verdict {
    const compartment = (this.found = this.compartmentOf(ticket));
    const limit = this.limitOf(compartment.key);
    if (compartment.inFlight < limit) return undefined;

    // In a dry run nobody waits: the calls that would are in flight beyond the limit.
    const waiting = this.dryRun ? compartment.inFlight - limit : compartment.waiting;
    if (!ticket.mayWait || limit === 0 || waiting >= this.queue)
      return this.refusal('concurrency', RETRY_SOON_MS);
    compartment.line ??= new WaitingLine(this.runtime.clock, compartment);
    return { ok: 'queue', gate: this, line: compartment.line };
  }

  protected spend(ticket: Ticket): void {
    if (this.rule.watch === undefined) this.occupy(this.found, ticket);
  }

  /** Counts a call of the watched resource. */
  observe(ticket: Ticket): void {
    this.occupy(this.compartmentOf(ticket), ticket);
  }

  drop(compartment: Compartment): void {
    if (compartment !== this.whole && this.keyed.get(compartment.key) === compartment) {
      this.keyed.delete(compartment.key);
    }
  }

  /** Applies edited rules to the calls that wait. A rule that is gone lets them all try again. */
  review(inForce: boolean): void {
    if (!inForce || this.dryRun) {
      for (const { line } of this.compartments())
        while (line !== undefined && line.length > 0) line.wakeFirst();
      return;
    }
    for (const compartment of this.compartments()) {
      compartment.wake();
      compartment.line?.setAlarm();
    }
  }

  /** Slots belong to calls in flight, so there is nothing to forget. */
  reset(): void {}

  *inspect(): Generator<KeyState, void> {
    for (const { key, inFlight } of this.compartments()) {
      if (inFlight > 0 || this.reader.names.length === 0)
        yield { key, used: inFlight, limit: this.limitOf(key) };
    }
  }

  private *compartments(): Generator<Compartment, void> {
    yield this.whole;
    yield* this.keyed.values();
  }

  private compartmentOf(ticket: Ticket): Compartment {
    const key = this.keyOf(ticket);
    return key === NO_KEY ? this.whole : (this.keyed.get(key) ?? new Compartment(this, key));
  }

  private occupy(compartment: Compartment, ticket: Ticket): void {
    if (compartment.inFlight++ === 0 && compartment !== this.whole)
      this.keyed.set(compartment.key, compartment);
    ticket.hold(compartment);
  }
}
