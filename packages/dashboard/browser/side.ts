import type { KeyView, Snapshot } from '../src/snapshot';
import { h } from './dom';
import type { Child } from './dom';
import { number, timeOfDay } from './format';
import { badge, fill, note, pick, table } from './parts';

export function selectionHeading({ selected }: Snapshot): Child {
  return selected === undefined
    ? [h('h2', 'All resources, summed'), h('span.quiet', 'Select one to see its own')]
    : [h('h2', selected), pick('', 'Show all')];
}

function keyRow(hot: KeyView): HTMLElement {
  const tone = hot.dryRun ? 'warn' : 'bad';
  return h(
    'tr',
    h(
      'td',
      h('bdi.key', hot.key),
      hot.state && [' ', badge(hot.state)],
      hot.dryRun && [' ', badge('dry run')],
      h('div.quiet', `${hot.resource} · ${hot.rule}`),
    ),
    h(`td.number.${hot.refused > 0 ? tone : 'quiet'}`, hot.refused > 0 ? number(hot.refused) : '–'),
    h('td.number', hot.state !== 'tripped' && fill(hot, hot.kind === 'breaker' ? ' failed' : '')),
  );
}

export function hotKeyList({ hotKeys }: Snapshot): Child {
  if (hotKeys.length === 0) return note('No key is in use.');
  return table(['Key', '#Refused', '#In use'], h('tbody', hotKeys.map(keyRow)));
}

export function changesPanel({ changes }: Snapshot): Child {
  const lines = changes.map(({ at, subject, key, state }) =>
    h(
      'li',
      h('span', h('time.quiet', timeOfDay(at)), subject, key !== undefined && [' ', h('bdi.key', key)]),
      badge(state),
    ),
  );
  return [
    h('h2', 'Recent changes'),
    lines.length === 0 ? note('No breaker, rule or store has changed.') : h('ul.log', lines),
  ];
}
