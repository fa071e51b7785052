import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { scratch } from './scratch';

const { folder, fileWith } = scratch();

test('a watcher does not keep the process alive', async () => {
  const outfile = join(folder(), 'program.js');
  const contents = `
    import { Spillway } from 'spillway';
    import { watchRules } from 'spillway/config';
    const spillway = new Spillway();
    watchRules(spillway, process.argv[2]).then(() => console.log(Object.keys(spillway.stats()).join()));`;
  const tsconfig = join(__dirname, '../tsconfig.json');
  await build({
    stdin: { contents, resolveDir: __dirname },
    tsconfig,
    bundle: true,
    platform: 'node',
    outfile,
  });
  const { stdout } = await promisify(execFile)(process.execPath, [outfile, fileWith('a: {}')], {
    timeout: 20_000,
  });
  expect(stdout).toBe('a\n');
});
