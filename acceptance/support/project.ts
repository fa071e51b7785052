import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { freePort, HOST } from '../../test-support/redis-server';
import { until } from '../../test-support/until';
import { asDeveloped, CHECKOUT, nodeBinary, scratch, tarball } from './places';
import { run, userEnvironment } from './run';

/** How a user's compiler may be set to find modules. Nest 10 apps use node10, which TypeScript 6 deprecates. */
const RESOLUTIONS = {
  node10: { typescript: 5, module: 'commonjs', moduleResolution: 'node10' },
  node16: { typescript: 6, module: 'node16', moduleResolution: 'node16' },
  nodenext: { typescript: 6, module: 'nodenext', moduleResolution: 'nodenext' },
  bundler: { typescript: 6, module: 'esnext', moduleResolution: 'bundler' },
};

export type Resolution = keyof typeof RESOLUTIONS;

/** A source file's extension, and that of what it compiles to, for each way to load a package. */
export const LOADERS = [
  { loader: 'require', source: 'cts', output: 'cjs' },
  { loader: 'import', source: 'mts', output: 'mjs' },
];

const PROGRAM_LIMIT_MS = 60_000;

function accepts(port: number): Promise<boolean> {
  const socket = connect(port, HOST);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** A user's project, in a temporary folder. */
export class Project {
  private constructor(readonly folder: string) {}

  /** A project of just these packages. */
  static async of(name: string, dependencies: Record<string, string>): Promise<Project> {
    const project = new Project(scratch(name));
    // The `node` package fetches its binary in an install script.
    const allowScripts = { node: true };
    project.write('package.json', JSON.stringify({ private: true, dependencies, allowScripts }));
    await run('npm', ['install', '--no-audit', '--no-fund'], { cwd: project.folder });
    return project;
  }

  /** A project of the tarball, Node's types and these packages. */
  static withSpillway(name: string, dependencies: Record<string, string> = {}): Promise<Project> {
    return Project.of(name, {
      spillway: `file:${tarball()}`,
      ...asDeveloped('@types/node'),
      ...dependencies,
    });
  }

  path(file: string): string {
    return join(this.folder, file);
  }

  write(file: string, text: string): string {
    mkdirSync(dirname(this.path(file)), { recursive: true });
    writeFileSync(this.path(file), text);
    return file;
  }

  /** Writes one program as CommonJS and as an ES module. */
  writeBoth(name: string, text: string): string[] {
    return LOADERS.map(({ source }) => this.write(`${name}.${source}`, text));
  }

  /** Compiles strictly, libraries' declarations too, each file to one beside it. Gives the compiler's complaints. */
  compile(files: readonly string[], resolution: Resolution, options: object = {}): Promise<string> {
    const { typescript, ...modules } = RESOLUTIONS[resolution];
    const compilerOptions = {
      ...modules,
      target: 'es2022',
      types: ['node'],
      strict: true,
      skipLibCheck: false,
      skipDefaultLibCheck: true,
      esModuleInterop: true,
      experimentalDecorators: true,
      emitDecoratorMetadata: true,
      ...options,
    };
    this.write('tsconfig.json', JSON.stringify({ compilerOptions, files }));
    const tsc = join(
      typescript === 5 ? scratch('typescript-5') : CHECKOUT,
      'node_modules/typescript/bin/tsc',
    );
    return run(process.execPath, [tsc], { cwd: this.folder }).catch((error: Error) => error.message);
  }

  /** Runs a program that must exit by itself, and gives its output. */
  run(node: string, file: string, env: NodeJS.ProcessEnv = {}): Promise<string> {
    const options = { cwd: this.folder, env: { TMPDIR: this.folder, ...env }, timeout: PROGRAM_LIMIT_MS };
    return run(nodeBinary(node), [file], options);
  }

  /** Runs a program that listens on `PORT`, for as long as `use` takes. */
  async serve<T>(node: string, args: readonly string[], use: (url: string) => Promise<T>): Promise<T> {
    const port = await freePort();
    const env = userEnvironment({ PORT: String(port) });
    const child = spawn(nodeBinary(node), args, {
      cwd: this.folder,
      env,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const closed = once(child, 'close');
    let errors = '';
    child.stderr.on('data', (chunk: Buffer) => (errors += chunk.toString()));
    try {
      await until(() => {
        if (child.exitCode !== null) throw new Error(`${args[0]} ended before it listened:\n${errors}`);
        return accepts(port);
      }, PROGRAM_LIMIT_MS);
      return await use(`http://${HOST}:${port}`);
    } finally {
      child.kill('SIGKILL');
      await closed;
    }
  }
}
