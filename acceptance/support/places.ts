import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const CHECKOUT = join(__dirname, '..', '..');

export function readFromCheckout(path: string): string {
  return readFileSync(join(CHECKOUT, path), 'utf8');
}

export const manifest = JSON.parse(readFromCheckout('package.json')) as {
  exports: Record<string, unknown>;
  devDependencies: Record<string, string>;
  peerDependencies: Record<string, string>;
};

/** What users import: 'spillway', 'spillway/express' and so on. */
export const ENTRY_POINTS = Object.keys(manifest.exports)
  .filter((path) => /^\.(\/\w+)?$/.test(path))
  .map((path) => `spillway${path.slice(1)}`);

/** The oldest Node.js that is supported, and each long-term release since. */
export const NODES = ['20.19', '22', '24'];

/** A path in this run's temporary folder, which the global set-up makes. */
export function scratch(...path: string[]): string {
  return join(process.env.ACCEPTANCE_FOLDER!, ...path);
}

export function tarball(): string {
  return scratch('spillway.tgz');
}

export function nodeBinary(version: string): string {
  return scratch(`node-${version}`, 'node_modules/node/bin/node');
}

/** Packages at the versions that the checkout is developed with. */
export function asDeveloped(...names: string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, manifest.devDependencies[name]]));
}
