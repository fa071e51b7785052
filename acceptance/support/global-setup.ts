import { mkdtempSync, renameSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { obtainProgram } from '../../test-support/system-package';
import { CHECKOUT, NODES, scratch, tarball } from './places';
import { Project } from './project';
import { run } from './run';

/** Packs what is built, and fetches the runtimes and the older compiler. */
export default async function globalSetup(): Promise<void> {
  process.env.ACCEPTANCE_FOLDER = mkdtempSync(join(tmpdir(), 'spillway-acceptance-'));
  obtainProgram('redis-server', 'redis-server');

  const pack = ['pack', '--ignore-scripts', '--pack-destination', scratch()];
  const packed = await run('npm', pack, { cwd: CHECKOUT });
  renameSync(scratch(packed.trim().split('\n').at(-1)!), tarball());

  await Promise.all([
    Project.of('typescript-5', { typescript: '5' }),
    ...NODES.map((node) => Project.of(`node-${node}`, { node })),
  ]);
}
