import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const root = join(__dirname, '../../..');

function codesIn(files: string[], pattern: RegExp) {
  const codes = files.flatMap((file) => readFileSync(file, 'utf8').match(pattern) ?? []);
  return [...new Set(codes)].toSorted();
}

it('docs/warnings.md has a row for each code in the source, and no other', () => {
  const sources = readdirSync(join(root, 'packages'))
    .map((name) => join(root, 'packages', name, 'src'))
    .flatMap((src) => readdirSync(src, { recursive: true, encoding: 'utf8' }).map((file) => join(src, file)))
    .filter((file) => file.endsWith('.ts'));
  expect(codesIn([join(root, 'docs/warnings.md')], /(?<=^\| `)SPILLWAY_\w+/gm)).toEqual(
    codesIn(sources, /(?<=')SPILLWAY_\w+/g),
  );
});
