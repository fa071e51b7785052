/** Distinct IPv4 addresses, as flat strings. */
export function addresses(count: number): string[] {
  return Array.from({ length: count }, (_, n) =>
    [10 + (n >> 24), (n >> 16) & 255, (n >> 8) & 255, n & 255].join('.'),
  );
}

/** Picks from `keys` in a random order that is the same in every process. */
export function picker(keys: readonly string[]): () => string {
  let state = 0x2545f491;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return keys[(state >>> 2) % keys.length];
  };
}

/** Nanoseconds for each of `count` operations. */
export async function timeEach(count: number, run: (count: number) => unknown): Promise<number> {
  const start = performance.now();
  await run(count);
  return ((performance.now() - start) * 1e6) / count;
}
