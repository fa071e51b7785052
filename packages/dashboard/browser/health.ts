import type { BreakerView, Snapshot, StoreView } from '../src/snapshot';
import { h } from './dom';
import type { Child } from './dom';
import { duration, number, percent, plural } from './format';
import { badge, bar, more, pick } from './parts';

/** A delay that fills its bar: every answer is then noticeably late. */
const LONG_DELAY_MS = 100;

const DURING_OUTAGE: Readonly<Record<StoreView['onOutage'], string>> = {
  local: 'Each instance enforces its own share.',
  allow: 'Shared rules admit every call.',
  refuse: 'Shared rules refuse every call.',
};

function gauge(name: string, text: string, share?: number): HTMLElement {
  return h('li', name, h('span.fill', text, share !== undefined && bar(share)));
}

function storeLine(store: StoreView | undefined): HTMLElement {
  if (store === undefined) return h('li.quiet', 'None. Limits count in this process.');
  return store.available
    ? h(
        'li',
        `Shared by ${plural(store.instances, 'instance')}. Usage here is this one's share.`,
        badge('up'),
      )
    : h('li.bad', DURING_OUTAGE[store.onOutage], badge('down'));
}

function breakerLine({ resource, rule, state }: BreakerView): HTMLElement {
  return h('li', h('span', pick(resource), ' ', h('span.quiet', rule)), badge(state));
}

export function healthPanel({ pressure, store, breakers }: Snapshot): Child {
  const { eventLoopDelayMs, cpu, memory, load, shedding } = pressure;
  return [
    h(
      'div.heading',
      h('h2', 'Process'),
      shedding ? badge('shedding load', 'bad') : badge('not shedding', 'good'),
    ),
    h(
      'ul',
      gauge('Event loop delay', duration(eventLoopDelayMs), eventLoopDelayMs / LONG_DELAY_MS),
      gauge('CPU', percent(cpu), cpu),
      gauge('Memory', percent(memory), memory),
      gauge('Load average', number(load)),
    ),
    h('h3', 'Store'),
    h('ul', storeLine(store)),
    h('h3', 'Breakers'),
    h('ul', breakers.count === 0 ? h('li.quiet', 'None is open.') : breakers.items.map(breakerLine)),
    more(breakers),
  ];
}
