const SHARDS = 16;

/** V8 keeps shorter substrings as copies, and longer ones as views that hold on to the whole original. */
const SHORTEST_VIEW = 13;

function shardOf(key: string): number {
  const { length } = key;
  return length === 0 ? 0 : (key.charCodeAt(length - 1) + 5 * key.charCodeAt(length >> 2)) & (SHARDS - 1);
}

/** A copy that does not keep alive the header or URL that the key was cut from. */
function detached(key: string): string {
  return key.length < SHORTEST_VIEW ? key : [key[0], key.slice(1)].join('');
}

/**
 * A map from key to slot, split into shards: one `Map` of a quarter of a million keys stops the event loop
 * for tens of milliseconds each time it rehashes.
 */
export class KeyIndex {
  private readonly shards = Array.from<Map<string, number> | undefined>({ length: SHARDS });
  private readonly hands = Array.from<Iterator<string, undefined> | undefined>({ length: SHARDS });
  private turn = 0;
  size = 0;

  get(key: string): number | undefined {
    return this.shards[shardOf(key)]?.get(key);
  }

  /** Adds a key that is not there, and returns the copy that is kept. */
  add(key: string, slot: number): string {
    const kept = detached(key);
    (this.shards[shardOf(key)] ??= new Map()).set(kept, slot);
    this.size++;
    return kept;
  }

  delete(key: string): void {
    if (this.shards[shardOf(key)]?.delete(key)) this.size--;
  }

  /** The next key of an endless round that takes the shards in turn, each from its oldest key. Never call it when empty. */
  next(): string {
    for (;;) {
      const index = this.turn++ & (SHARDS - 1);
      const shard = this.shards[index];
      if (shard === undefined || shard.size === 0) continue;
      return this.hands[index]?.next().value ?? (this.hands[index] = shard.keys()).next().value!;
    }
  }

  *[Symbol.iterator](): Generator<[key: string, slot: number], void> {
    for (const shard of this.shards) if (shard !== undefined) yield* shard;
  }
}
