import { spawnSync } from 'node:child_process';

/** The full path of a program on PATH. */
export function findProgram(command: string): string | undefined {
  const { status, stdout } = spawnSync('sh', ['-c', 'command -v "$0"', command], { encoding: 'utf8' });
  return status === 0 ? stdout.trim() : undefined;
}

/** The line that installs a Debian package. */
export function installLine(debianPackage: string): string {
  return `sudo apt-get update && sudo apt-get install -y ${debianPackage}`;
}

/** Runs apt-get as root, or through sudo if that needs no password. False if it may not, or fails. */
function aptGet(...args: string[]): boolean {
  const asRoot = process.getuid?.() === 0 ? [] : ['sudo', '--non-interactive'];
  const [command, ...rest] = [...asRoot, 'env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq', ...args];
  return spawnSync(command, rest, { stdio: 'ignore' }).status === 0;
}

/** The path of a program. If it is missing, installs its Debian package where that is allowed, or says how to. */
export function obtainProgram(command: string, debianPackage: string): string | undefined {
  const found = findProgram(command);
  if (found !== undefined) return found;
  console.warn(`\n${command} is not on PATH. Trying to install Debian's ${debianPackage}.`);
  if (aptGet('update')) aptGet('install', '-y', '--no-install-recommends', debianPackage);
  const installed = findProgram(command);
  if (installed === undefined) {
    console.warn(`Could not, so its tests are skipped. To install it, run:\n  ${installLine(debianPackage)}`);
  }
  return installed;
}
