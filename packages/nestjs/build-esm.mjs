// Adds an ES module copy of the adapter. An ESM app on Nest 12 needs one, because CommonJS cannot require
// a module that is still being imported. The core stays outside, so both copies share it.

import { writeFile } from 'node:fs/promises';
import { build } from 'esbuild';

await build({
  entryPoints: ['packages/nestjs/src/index.ts'],
  outfile: 'dist/nestjs/index.mjs',
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  keepNames: true,
  external: ['spillway', '@nestjs/*', 'rxjs'],
  define: { __filename: 'import.meta.url' },
});
await writeFile('dist/nestjs/index.d.mts', "export * from './index.js';\n");
