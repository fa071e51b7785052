import type { RefusalView, Snapshot } from '../src/snapshot';
import { h } from './dom';
import type { Child } from './dom';
import { ago, number, plural } from './format';
import { badge, more, note, pick, table } from './parts';

const REASONS: Readonly<Record<string, string>> = {
  rate: 'rate limit',
  concurrency: 'too many at once',
  breaker: 'breaker open',
  degraded: 'switched off',
  shed: 'overload',
  denied: 'access denied',
  timeout: 'timed out',
  store: 'store down',
};

/** The one line that says whether anything is wrong. */
export function headline({ total }: Snapshot): string {
  return total.refused > 0
    ? `Refusing ${plural(total.refused, 'call')} a second`
    : 'Nothing is being refused';
}

function row(refusal: RefusalView, now: number): HTMLElement {
  const { resource, rule, reason, terms, dryRun, perSecond, count, lastAt } = refusal;
  const tone = perSecond === 0 ? '' : dryRun ? 'warn' : 'bad';
  return h(
    perSecond > 0 ? 'tr' : 'tr.past',
    h('td', pick(resource)),
    h('td.why', badge(dryRun ? 'dry run' : REASONS[reason], tone)),
    h('td.rule', h('b', rule), ' ', h('span.quiet', terms ?? 'no longer in force')),
    h(`td.number.${tone}`, perSecond > 0 ? h('b', `${number(perSecond)}/s`) : ago(now - lastAt)),
    h('td.number.wide', number(count)),
  );
}

export function refusalsPanel(snapshot: Snapshot): Child {
  const { total, refusals, at } = snapshot;
  const rows = refusals.items.map((refusal) => row(refusal, at));
  return [
    h(
      'div.heading',
      h(`h2.headline.${total.refused > 0 ? 'bad' : 'good'}`, headline(snapshot)),
      total.failed > 0 && badge('some calls are failing', 'warn'),
      total.admitted + total.refused === 0 && badge('no traffic'),
    ),
    rows.length === 0
      ? note('No rule has refused a call in the last five minutes.')
      : table(['Resource', 'Why', 'Rule', '#Now', '#In 5 min'], h('tbody', rows)),
    more(refusals),
  ];
}
