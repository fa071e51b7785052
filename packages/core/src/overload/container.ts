import { readFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { posix } from 'node:path';

/** A file's text, or nothing where the system has no such file. */
export type ReadText = (path: string) => string;

function readText(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** A quota of `max` or -1, or a missing one, is no limit. */
function coresOf(quota: string, period: string): number {
  const cores = Number(quota) / Number(period);
  return cores > 0 ? cores : Infinity;
}

/** The cores that the process may use. Node 20 counts the machine's, whatever the cgroup's quota. */
export function allowedCores(read: ReadText = readText, machine = availableParallelism()): number {
  const v1 = '/sys/fs/cgroup/cpu/cpu.cfs';
  let cores = Math.min(machine, coresOf(read(`${v1}_quota_us`), read(`${v1}_period_us`)));
  // In version 2, every group above the process's own limits it too.
  let group = /^0::(\/.*)$/m.exec(read('/proc/self/cgroup'))?.[1] ?? '/';
  for (; ; group = posix.dirname(group)) {
    const [quota, period] = read(posix.join('/sys/fs/cgroup', group, 'cpu.max')).split(' ');
    cores = Math.min(cores, coresOf(quota, period));
    if (group === '/') return cores;
  }
}

/** The bytes that the process may use. With no limit, Node reports nothing, 0 or a huge number. */
export function allowedMemory(): number {
  return Math.min(process.constrainedMemory() || Infinity, totalmem());
}
