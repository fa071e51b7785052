import { execFile } from 'node:child_process';
import type { ExecFileOptions } from 'node:child_process';

/** `npm run` passes its settings down as variables, which would tie a user's project to the checkout. */
export function userEnvironment(extra: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  const tied = /^(NODE_ENV|NODE_PATH|npm_package_|npm_config_(local_prefix|allow_scripts))/;
  const kept = Object.entries(process.env).filter(([name]) => !tied.test(name));
  return { ...Object.fromEntries(kept), ...extra };
}

/** Runs a program to its end and gives its output. If it fails, the error holds all that it printed. */
export function run(command: string, args: readonly string[], options: ExecFileOptions): Promise<string> {
  return new Promise((resolve, reject) => {
    const env = userEnvironment(options.env);
    execFile(command, args, { ...options, env, encoding: 'utf8' }, (error, stdout) => {
      if (error === null) resolve(stdout);
      else reject(new Error(`${error.killed ? 'Did not exit in time. ' : ''}${error.message}${stdout}`));
    });
  });
}
