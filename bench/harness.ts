import { fork } from 'node:child_process';
import type { ChildProcess } from 'node:child_process';

/** One measurement of a subject. It returns one number, such as nanoseconds a call. */
export type Round = () => number | Promise<number>;

/** Sets subjects up, by name. Each gets the arguments given to `compare`. */
export type Subjects = Record<string, (...args: string[]) => Round | Promise<Round>>;

/** A subject's rounds, and their median. */
export interface Result {
  readonly median: number;
  readonly rounds: readonly number[];
}

export interface CompareOptions {
  readonly args?: readonly string[];
  readonly rounds?: number;
  /** Rounds that are run first and not counted. */
  readonly warmUp?: number;
}

const SUBJECT = 'BENCH_SUBJECT';

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The next message from a child process. Rejects if it exits first. */
export function reply<T>(child: ChildProcess): Promise<T> {
  return new Promise((resolve, reject) => {
    const onExit = (code: number | null): void => reject(new Error(`A subject exited with code ${code}`));
    child.once('exit', onExit).once('message', (message) => {
      child.off('exit', onExit);
      resolve(message as T);
    });
  });
}

/** Starts `file` again as the process of one subject. */
export function startSubject(file: string, name: string, args: readonly string[] = []): ChildProcess {
  return fork(file, args, { env: { ...process.env, [SUBJECT]: name }, execArgv: ['--expose-gc'] });
}

/** The subject that this process was started for, if any. */
export function subjectName(): string | undefined {
  return process.env[SUBJECT];
}

/** Runs rounds of several subjects in turn, in an order that rotates, so that drift touches all alike. */
export async function interleave(
  subjects: Readonly<Record<string, Round>>,
  { rounds = 7, warmUp = 1 }: CompareOptions,
): Promise<Record<string, Result>> {
  const names = Object.keys(subjects);
  const measured = names.map((): number[] => []);
  for (let round = 0; round < warmUp + rounds; round++) {
    for (let turn = 0; turn < names.length; turn++) {
      const index = (round + turn) % names.length;
      const value = await subjects[names[index]]();
      if (round >= warmUp) measured[index].push(value);
    }
  }
  return Object.fromEntries(
    names.map((name, index) => [name, { median: median(measured[index]), rounds: measured[index] }]),
  );
}

/** Measures the named subjects of `file`, each in a process of its own. */
export async function compare(
  file: string,
  names: readonly string[],
  options: CompareOptions = {},
): Promise<Record<string, Result>> {
  const children = names.map((name) => startSubject(file, name, options.args));
  try {
    await Promise.all(children.map(reply));
    const rounds = children.map((child): Round => () => {
      child.send('round');
      return reply<number>(child);
    });
    return await interleave(Object.fromEntries(names.map((name, index) => [name, rounds[index]])), options);
  } finally {
    for (const child of children) child.kill();
  }
}

/** The entry of a benchmark's file: it serves one subject in a process that `compare` started, and else runs `main`. */
export function benchmark(subjects: Subjects, main: () => Promise<void>): void {
  const name = subjectName();
  void (name === undefined ? main() : serve(subjects[name]));
}

async function serve(setUp: Subjects[string]): Promise<void> {
  const round = await setUp(...process.argv.slice(2));
  process.on('message', async () => process.send!(await round()));
  process.on('disconnect', () => process.exit());
  process.send!('ready');
}

/** Prints results, and whether each target is met. A target is a ratio and the least it should be. */
export function report(
  title: string,
  unit: string,
  results: Readonly<Record<string, Pick<Result, 'median'>>>,
  targets: readonly (readonly [label: string, ratio: number, least: number])[] = [],
): void {
  console.log(`\n${title}`);
  for (const [name, result] of Object.entries(results)) {
    console.log(`  ${name.padEnd(44)}${figure(result.median).padStart(10)} ${unit}`);
  }
  for (const [label, ratio, least] of targets) {
    const found = ratio === Infinity ? 'adds nothing' : `${ratio.toFixed(2)}×`;
    console.log(`  ${ratio >= least ? 'met   ' : 'MISSED'} ${label}: ${found}, target ${least}×`);
  }
}

/** Prints a figure for each row and column. */
export function table(
  title: string,
  rows: readonly string[],
  columns: readonly string[],
  cell: (row: string, column: string) => number,
): void {
  console.log(`\n${title}\n  ${''.padEnd(32)}${columns.map((column) => column.padStart(10)).join('')}`);
  for (const row of rows) {
    console.log(
      `  ${row.padEnd(32)}${columns.map((column) => figure(cell(row, column)).padStart(10)).join('')}`,
    );
  }
}

function figure(value: number): string {
  return value.toLocaleString('en', { maximumFractionDigits: Math.abs(value) < 100 ? 1 : 0 });
}
