import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Gives the tests of one file a folder each, and removes them all afterwards. */
export function scratch() {
  const root = mkdtempSync(join(tmpdir(), 'spillway-config-'));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  const folder = () => mkdtempSync(join(root, 'case-'));
  const fileWith = (content: string | Buffer, name = 'rules.yaml') => {
    const file = join(folder(), name);
    writeFileSync(file, content);
    return file;
  };
  return { folder, fileWith };
}
