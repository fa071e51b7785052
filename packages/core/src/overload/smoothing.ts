/** Moves a running mean towards a value that held for `elapsedMs`. It forgets with a time constant of `memoryMs`. */
export function smooth(mean: number, value: number, elapsedMs: number, memoryMs: number): number {
  return value + (mean - value) * Math.exp(-elapsedMs / memoryMs);
}
