import { findProgram, installLine } from './system-package';

/**
 * `describe` for a suite that needs a program, which the global set-up has tried to obtain. The suite gets its
 * path. Without the program the suite is skipped, and in CI it fails.
 */
export function describeWith(program: string, title: string, suite: (path: string) => void): void {
  const path = findProgram(program);
  if (path !== undefined) return describe(`${title}`, () => suite(path));
  if (!process.env.CI) return describe.skip(`${title} (needs ${program})`, () => suite(program));
  test(`${title} has ${program}`, () => {
    throw new Error(`${program} is missing, and CI skips nothing. Run: ${installLine(program)}`);
  });
}
