import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Figures } from './scenarios';
import { wordsOf } from './trials';
import type { Trial } from './trials';

export interface Result extends Trial, Figures {
  /** The unprotected server's answers a second. */
  readonly capacity: number;
}

const FILE = join(__dirname, '../../overload.json');

export function savedResults(): Result[] {
  return existsSync(FILE) ? (JSON.parse(readFileSync(FILE, 'utf8')) as Result[]) : [];
}

/** Replaces the same trial's earlier result, so that slices add up to a full run. */
export function save(result: Result): void {
  const others = savedResults().filter((other) => wordsOf(other).join() !== wordsOf(result).join());
  writeFileSync(FILE, JSON.stringify([...others, result], undefined, 1));
}

/** Spillway's targets that a result misses. */
function misses({
  scenario,
  workload,
  load,
  goodput = 1,
  hung,
  criticalServed = 1,
  refused = 0,
}: Result): string[] {
  const met = {
    goodput: load < 1 || goodput >= (workload.startsWith('pool') ? 0.9 : 0.85),
    hung: hung < 0.01,
    critical: criticalServed >= 0.99,
    refused: scenario === 'healthy' ? refused < 0.001 : refused === 0,
  };
  return Object.entries(met).flatMap(([target, isMet]) => (isMet ? [] : [target]));
}

export function lineOf(result: Result): string {
  const { goodput, hung, criticalServed: critical, refused } = result;
  const figures = Object.entries({ goodput, hung, critical, refused }).flatMap(([name, share]) =>
    share === undefined ? [] : [`${name} ${(share * 100).toFixed(1).padStart(5)}%`],
  );
  const missed = result.subject === 'spillway' ? misses(result) : [];
  return [
    wordsOf(result).join(' ').padEnd(48),
    `capacity ${result.capacity.toFixed(0).padStart(4)}/s`,
    ...figures,
    ...(missed.length > 0 ? [`MISSED ${missed.join(', ')}`] : []),
  ].join('  ');
}
