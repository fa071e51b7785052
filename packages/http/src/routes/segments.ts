import { unescape } from 'node:querystring';
import type { LiveResource } from 'spillway/internal/core';
import type { Spelling } from '../framework';

type Pattern = NonNullable<LiveResource['pattern']>;

/** Decodes a path segment. A bad escape is left as it is. */
export function decode(segment: string): string {
  return segment.includes('%') ? unescape(segment) : segment;
}

/** The one form in which literal segments compare, whichever way a router would take them. */
export function fold(segment: string): string {
  return decode(segment).toLowerCase();
}

/** The value that a path gives one of its pattern's parameters. */
export function parameter(pattern: Pattern, name: string, path: string): string | undefined {
  const index = pattern.segments.indexOf(`:${name}`);
  if (index === -1) return undefined;
  const all = path.split('/').slice(1);
  const filled = all.filter((segment) => segment !== '');
  return decode((filled.length >= pattern.segments.length ? filled : all)[index] ?? '');
}

/**
 * Whether the router is sure to take a matching path for this pattern. Rules match every doubtful spelling,
 * which is the safe side for a limit. For an exemption it is the other one.
 */
export function isPlainSpelling(pattern: Pattern, path: string, spelling: Spelling): boolean {
  const lenient = spelling === 'lenient';
  const segments = path.split('/').slice(1);
  if (segments.at(-1) === '' && (lenient || pattern.wildcard || path === '/')) segments.pop();
  return segments.every((segment, index) => {
    const wanted = pattern.segments.at(index);
    if (wanted === undefined || wanted.startsWith(':')) return !/^\.{0,2}$|\\/.test(decode(segment));
    const [got, ...forms] = [segment, wanted, encodeURI(decode(wanted))].map((text) =>
      lenient ? text.toLowerCase() : text,
    );
    return forms.includes(got);
  });
}
