import type { AdaptiveLimit } from './adaptive-limit';

/** A key's limit takes about a kilobyte, far more than a rate counter. */
const MOST_KEYS = 10_000;

/** The adaptive limits of a rule's keys. Those not used lately are forgotten, and learnt again if they return. */
export class AdaptiveLimits {
  private recent = new Map<string, AdaptiveLimit>();
  private older = new Map<string, AdaptiveLimit>();
  private readonly generation: number;

  constructor(maxKeys: number) {
    this.generation = Math.max(1, Math.floor(Math.min(maxKeys, MOST_KEYS) / 2));
  }

  get size(): number {
    return this.recent.size + this.older.size;
  }

  find(key: string): AdaptiveLimit | undefined {
    return this.recent.get(key) ?? this.older.get(key);
  }

  /** Marks a key's limit as used. */
  keep(key: string, limit: AdaptiveLimit): void {
    if (this.recent.has(key)) return;
    this.older.delete(key);
    if (this.recent.size >= this.generation) [this.older, this.recent] = [this.recent, new Map()];
    this.recent.set(key, limit);
  }

  *values(): Generator<AdaptiveLimit, void> {
    yield* this.recent.values();
    yield* this.older.values();
  }
}
