import { setTimeout as sleep } from 'node:timers/promises';

export type Work = () => void | Promise<void>;

/** `sync-5` is 5 ms of CPU, `async-5` twice awaits 10 ms and then uses 2.5, and `pool-50` holds a connection for 50. */
export type Workload = `${'sync' | 'async' | 'pool'}-${number}`;

const POOL_SIZE = 10;

export function burn(ms: number): void {
  const end = performance.now() + ms;
  while (performance.now() < end);
}

function pooled(ms: number): Work {
  const line: (() => void)[] = [];
  let free = POOL_SIZE;
  return async () => {
    if (free > 0) free--;
    else await new Promise<void>((resolve) => line.push(resolve));
    await sleep(ms);
    const next = line.shift();
    if (next === undefined) free++;
    else next();
  };
}

export function workOf(workload: Workload): Work {
  const [kind, cost] = workload.split('-');
  const ms = Number(cost);
  if (kind === 'sync') return () => burn(ms);
  if (kind === 'pool') return pooled(ms);
  return async () => {
    for (let half = 0; half < 2; half++) {
      await sleep(10);
      burn(ms / 2);
    }
  };
}

/** What each path does before it answers. `/events` is apart, because it never ends its answer. */
export function routesOf(workload: Workload): Record<string, Work> {
  const work = workOf(workload);
  return { work, critical: work, cheap: () => {}, slow: () => sleep(800), pause: () => burn(200) };
}
