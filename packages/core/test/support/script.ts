import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { buildSync } from 'esbuild';

const ROOT = join(__dirname, '../../../..');

/** Runs a script against the source in its own process, and returns what it printed. Throws if it does not exit. */
export function runScript(contents: string, flags: string[] = []) {
  const { outputFiles } = buildSync({
    stdin: { contents, resolveDir: ROOT },
    tsconfig: join(ROOT, 'tsconfig.base.json'),
    bundle: true,
    platform: 'node',
    packages: 'external',
    write: false,
  });
  const input = outputFiles[0].text;
  return execFileSync(process.execPath, flags, {
    input,
    cwd: ROOT,
    timeout: 25_000,
    encoding: 'utf8',
  }).trim();
}
