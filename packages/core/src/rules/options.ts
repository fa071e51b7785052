import { show, unknownKey } from './hints';
import { isRecord } from './schema';

/** Refuses an option that `user` does not have, since a misspelt one would otherwise do nothing. */
export function checkOptionNames(user: string, options: unknown, known: readonly string[]): void {
  if (!isRecord(options)) throw new TypeError(`${user} takes an object of options, but got ${show(options)}`);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined)
    throw new TypeError(`${user}: option ${show(unknown)}: ${unknownKey(unknown, known)}`);
}
