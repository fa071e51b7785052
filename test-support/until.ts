import { setTimeout as sleep } from 'node:timers/promises';

/** Waits for a condition that depends on another process. */
export async function until(condition: () => unknown, limitMs = 20_000): Promise<void> {
  const end = Date.now() + limitMs;
  while (!(await condition())) {
    if (Date.now() > end) throw new Error(`Waited ${limitMs} ms in vain for ${String(condition)}`);
    await sleep(10);
  }
}
