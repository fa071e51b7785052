import { NO_SLOT } from './key-index';
import { KeyTable } from './key-table';
import type { Tenant } from './key-table';
import { Ledger } from './ledger';
import type { Allowance, Limiter } from './limiter';

/** How a rule counts, as it stands now. */
export interface Terms {
  readonly limiter: Limiter;
  allowanceOf(key: string): Allowance;
}

/** A key that has been refused. Few are, so this is kept apart from the ledger. */
interface Offence {
  refusals: number;
  bannedUntil: number;
}

/** What one rate rule knows of every key: use, refusals and bans. */
export class Usage implements Tenant {
  readonly ledger = new Ledger();
  readonly keys: KeyTable;
  private readonly offences: (Offence | undefined)[] = [];

  constructor(
    public terms: Terms,
    maxKeys: number,
    readonly evicted: () => void,
  ) {
    this.keys = new KeyTable(maxKeys, this);
  }

  /** The slot to write to, given what `keys.find` said. */
  claim(key: string, found: number, now: number): number {
    return found === NO_SLOT ? this.add(key, now) : found;
  }

  used(key: string, slot: number, now: number): number {
    return this.terms.limiter.used(this.ledger, slot, this.terms.allowanceOf(key), now);
  }

  refusals(slot: number): number {
    return this.offences[slot]?.refusals ?? 0;
  }

  /** Milliseconds left of a ban, or 0. */
  banLeft(slot: number, now: number): number {
    return Math.max(0, (this.offences[slot]?.bannedUntil ?? now) - now);
  }

  noteRefusal(slot: number): void {
    if (slot !== NO_SLOT) this.offenceAt(slot).refusals++;
  }

  ban(slot: number, until: number): void {
    this.offenceAt(slot).bannedUntil = until;
  }

  liftBan(slot: number): void {
    if (this.offences[slot] !== undefined) this.ban(slot, 0);
  }

  /** Hands what each key has in use now to another algorithm, or another pace. */
  convert(terms: Terms, now: number): void {
    for (const [key, slot] of this.keys.entries()) {
      const used = this.used(key, slot, now);
      this.ledger.clear(slot);
      this.ledger.set(slot, now, used);
    }
    this.terms = terms;
  }

  /** Refusals count, so that under a limit of 1 a persistent client still outweighs a one-off. */
  weigh(key: string, slot: number, now: number): number {
    if (this.banLeft(slot, now) > 0) return Number.MAX_VALUE;
    const used = Math.ceil(this.used(key, slot, now));
    return used === 0 ? 0 : used + this.refusals(slot);
  }

  vacate(slot: number): void {
    this.ledger.clear(slot);
    if (this.offences[slot] !== undefined) this.offences[slot] = undefined;
  }

  private add(key: string, now: number): number {
    const slot = this.keys.add(key, now);
    this.ledger.reserve(slot);
    return slot;
  }

  private offenceAt(slot: number): Offence {
    return (this.offences[slot] ??= { refusals: 0, bannedUntil: 0 });
  }
}
