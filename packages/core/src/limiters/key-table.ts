import { KeyIndex } from './key-index';

/** The slot of every key that is not in the table. Its state is always empty. */
export const NO_SLOT = 0;

/** Keys looked at for each new key. Two keeps idle keys under half of the table. */
const SWEEP = 2;

/** The most keys looked at to find one to evict. */
const SAMPLE = 16;

/** Whoever keeps the state that slots stand for. */
export interface Tenant {
  /** How much would be lost with this key. 0 is nothing, and frees the slot. */
  weigh(key: string, slot: number, now: number): number;
  /** Empties a slot's state. */
  vacate(slot: number): void;
  /** Hears that a key in use had to go. */
  evicted(): void;
}

/** Gives each key a small number, its slot, and holds at most `maxKeys`. New keys do the housekeeping. */
export class KeyTable {
  private readonly index = new KeyIndex();
  private readonly vacant: number[] = [];
  /** The key added last, as the table keeps it. */
  newest = '';

  constructor(
    private readonly maxKeys: number,
    private readonly tenant: Tenant,
  ) {}

  get size(): number {
    return this.index.size;
  }

  find(key: string): number {
    return this.index.get(key) ?? NO_SLOT;
  }

  /** Gives a slot to a key that has none. */
  add(key: string, now: number): number {
    if (this.size >= this.maxKeys) this.evict(now);
    else this.sweep(now);
    const slot = this.vacant.pop() ?? this.size + 1;
    this.newest = this.index.add(key, slot);
    return slot;
  }

  delete(key: string): void {
    const slot = this.find(key);
    if (slot === NO_SLOT) return;
    this.index.delete(key);
    this.tenant.vacate(slot);
    this.vacant.push(slot);
  }

  entries(): Iterable<[key: string, slot: number]> {
    return this.index;
  }

  private weigh(key: string, now: number): number {
    const slot = this.find(key);
    return slot === NO_SLOT ? Infinity : this.tenant.weigh(key, slot, now);
  }

  private sweep(now: number): void {
    for (let step = 0; step < SWEEP && this.size > 0; step++) {
      const key = this.index.next();
      if (this.weigh(key, now) === 0) this.delete(key);
    }
  }

  /**
   * In a flood the newest key is a one-off, so its weight is the yardstick: the first key that is no heavier
   * goes. Where the hand finds only keys twice as heavy or more, the newest goes itself.
   */
  private evict(now: number): void {
    const yardstick = this.weigh(this.newest, now);
    let lightest = this.index.next();
    let least = this.weigh(lightest, now);
    for (let step = 1; step < SAMPLE && (least > yardstick || yardstick > 1); step++) {
      const key = this.index.next();
      const weight = this.weigh(key, now);
      if (weight < least) [lightest, least] = [key, weight];
    }
    if (least >= 2 * yardstick && this.find(this.newest) !== NO_SLOT)
      [lightest, least] = [this.newest, yardstick];
    this.delete(lightest);
    if (least > 0) this.tenant.evicted();
  }
}
