import type { ResourceView, RuleView, Snapshot } from '../src/snapshot';
import { h } from './dom';
import type { Child } from './dom';
import { duration, number, plural } from './format';
import { badge, fill, more, note, pick, table } from './parts';
import type { Tone } from './parts';

function figure(value: number | undefined, tone: Tone = '', format = number): HTMLElement {
  return value ? h(`td.number.${tone}`, format(value)) : h('td.number.quiet', '–');
}

function ruleLine({ label, terms, dryRun, refusing, breaker, keys, fullest }: RuleView): HTMLElement {
  return h(
    'li',
    h(
      'span',
      h(refusing ? `b.${dryRun ? 'warn' : 'bad'}` : 'b', label),
      ' ',
      h('span.quiet', terms, keys ? ` · ${plural(keys, 'key')}` : ''),
      dryRun && [' ', badge('dry run')],
    ),
    breaker === undefined ? fullest && fill(fullest) : badge(breaker),
  );
}

function resourceRows(resource: ResourceView, isSelected: boolean): HTMLElement {
  const { name, admitted, refused, failed, meanMs, inFlight, waiting, rules } = resource;
  const advice = isSelected ? '' : 'Select the resource to see them.';
  return h(
    `tbody.${isSelected ? 'selected' : ''}`,
    h(
      'tr',
      h('td', pick(name), waiting > 0 && [' ', badge(`${number(waiting)} waiting`, 'warn')]),
      figure(admitted),
      figure(refused, 'bad'),
      figure(failed, 'warn'),
      figure(meanMs, '', duration),
      figure(inFlight),
    ),
    rules.count > 0 &&
      h(
        'tr.rules',
        Object.assign(h('td', h('ul', rules.items.map(ruleLine)), more(rules, advice)), { colSpan: 6 }),
      ),
  );
}

export function resourceList({ resources, selected }: Snapshot, filter: string): Child {
  if (resources.count === 0) {
    return note(
      filter === '' ? 'No resources yet. They appear when rules or code name them.' : 'No name matches.',
    );
  }
  return [
    table(
      ['Resource', '#Admitted/s', '#Refused/s', '#Failed/s', '#Latency', '#In flight'],
      resources.items.map((resource) => resourceRows(resource, resource.name === selected)),
    ),
    more(resources, 'The most troubled come first. Filter to find the others.'),
  ];
}
