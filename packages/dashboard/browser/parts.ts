import type { Fill, Listing } from '../src/snapshot';
import { h, withAttributes } from './dom';
import type { Child } from './dom';
import { number } from './format';

export type Tone = 'bad' | 'warn' | 'good' | '';

const STATE_TONES: Readonly<Record<string, Tone>> = {
  open: 'bad',
  down: 'bad',
  banned: 'bad',
  tripped: 'bad',
  'half-open': 'warn',
  'dry run': 'warn',
  closed: 'good',
  up: 'good',
};

export function badge(text: string, tone: Tone = STATE_TONES[text] ?? ''): HTMLElement {
  return h(`span.badge.${tone}`, text);
}

/** A button that charts a resource. An empty name stands for all of them. */
export function pick(resource: string, text = resource): HTMLElement {
  return withAttributes(h('button.link', text), { type: 'button', 'data-resource': resource });
}

/** A bar that repeats the figure beside it. */
export function bar(share: number): HTMLElement {
  const tone = share >= 0.95 ? 'bad' : share >= 0.75 ? 'warn' : '';
  return withAttributes(h(`progress.${tone}`), {
    value: Math.min(1, share).toFixed(2),
    'aria-hidden': 'true',
  });
}

export function fill({ used, limit }: Fill, unit = ''): HTMLElement {
  if (limit === undefined)
    return used > 0 ? h('span.fill', number(used), unit) : h('span.fill.quiet', 'unused');
  return h('span.fill', `${number(used)} of ${number(limit)}${unit}`, bar(limit === 0 ? 1 : used / limit));
}

/** Headings that start with `#` are over numbers. */
export function table(headings: readonly string[], rows: Child): HTMLElement {
  const cells = headings.map((text) =>
    text.startsWith('#') ? h('th.number', text.slice(1)) : h('th', text),
  );
  return h('table', h('thead', h('tr', cells)), rows);
}

export function note(text: string): HTMLElement {
  return h('p.note', text);
}

/** Says how many items a list leaves out, if any. */
export function more({ items, count }: Listing<unknown>, advice = ''): Child {
  return count > items.length && note(`And ${number(count - items.length)} more. ${advice}`);
}
