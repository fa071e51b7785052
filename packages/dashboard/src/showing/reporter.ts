import { hostname } from 'node:os';
import type { KeyState, LiveResource, Registry, RuleGate } from 'spillway/internal/core';
import type { BreakerView, Fill, KeyView, RefusalView, ResourceView, RuleView, Snapshot } from '../snapshot';
import { Top } from '../top';
import { recordChanges } from '../watching/changes';
import type { Change } from '../watching/changes';
import { History } from '../watching/history';
import { HOT_KEYS, hottestFirst, KeyScan } from '../watching/key-scan';
import { rounded } from '../watching/series';
import type { RefusalTrack } from '../watching/track';
import type { Mask } from './mask';
import { Terms } from './terms';
import type { Described } from './terms';
import { loudestFirst, standingOf, troubledFirst } from './trouble';
import type { Standing } from './trouble';

/** The most that a snapshot lists of each, which bounds its size and the page's. */
const MOST = { resources: 50, refusals: 8, breakers: 5, rules: 6, rulesOfSelected: 100, keysOfOneRule: 3 };

function isBy({ source }: RefusalTrack, { label, reasons }: Described): boolean {
  return source.rule === label && reasons.includes(source.reason);
}

function fillOf({ used, limit }: KeyState): Fill {
  return { used: rounded(used), limit: limit && rounded(limit) };
}

/** Turns what has been watched into snapshots. Nothing leaves it unmasked. */
export class Reporter {
  private readonly history: History;
  private readonly scan: KeyScan;
  private readonly changes: readonly Change[];
  private readonly terms: Terms;

  constructor(
    private readonly registry: Registry,
    private readonly mask: Mask,
  ) {
    registry.runtime.measureLatency();
    this.history = new History(registry);
    this.scan = new KeyScan(registry);
    this.changes = recordChanges(registry, () => this.history.now());
    this.terms = new Terms(mask);
  }

  /** `filter` narrows the list of resources by name, and `name` picks the one to chart. */
  snapshot(filter: string, name: string | undefined): Snapshot {
    const { history, registry } = this;
    const { store, pressure } = registry.runtime;
    this.scan.refresh();
    const selected = name === undefined ? undefined : registry.resources.get(name);
    const wanted = filter.trim().toLowerCase();

    const resources = new Top(MOST.resources, troubledFirst);
    const refusals = new Top<[RefusalTrack, LiveResource]>(MOST.refusals, ([a], [b]) => loudestFirst(a, b));
    const breakers = new Top<BreakerView>(
      MOST.breakers,
      (a, b) => +(b.state === 'open') - +(a.state === 'open'),
    );
    for (const resource of registry.resources.values()) {
      const standing = standingOf(resource, history.of(resource));
      if (resource.name.toLowerCase().includes(wanted)) resources.offer(standing);
      for (const track of standing.refusals) refusals.offer([track, resource]);
      for (const { label, state } of resource.live.breakers) {
        if (state !== 'closed') breakers.offer({ resource: resource.name, rule: label, state });
      }
    }

    return {
      at: history.now(),
      instance: `${hostname()}, process ${process.pid}`,
      total: history.rates,
      refusals: refusals.list(([track, resource]) => this.refusal(track, resource)),
      resources: resources.list((standing) => this.resource(standing, standing.resource === selected)),
      breakers: breakers.list((breaker) => breaker),
      changes: this.changes.map(({ at, subject, state, key, per }) => ({
        at,
        subject,
        state,
        key: key === undefined ? undefined : this.mask.key(per, key),
      })),
      selected: selected?.name,
      series: history.view(selected),
      hotKeys: this.hotKeys(selected),
      pressure: pressure.read(),
      store: store && { available: store.available, instances: store.instances, onOutage: store.onOutage },
    };
  }

  private refusal(track: RefusalTrack, resource: LiveResource): RefusalView {
    const { source, perSecond, count, lastAt } = track;
    const { rule, reason, dryRun } = source;
    const terms = this.terms.of(resource).find((described) => isBy(track, described))?.terms;
    return { resource: resource.name, rule, reason, terms, dryRun, perSecond, count, lastAt };
  }

  private resource({ resource, rates, refusals }: Standing, isSelected: boolean): ResourceView {
    const { name, meter } = resource;
    const current = refusals.filter(({ perSecond }) => perSecond > 0);
    const most = isSelected ? MOST.rulesOfSelected : MOST.rules;
    const rules = new Top<[Described, boolean]>(most, ([, a], [, b]) => +b - +a);
    for (const rule of this.terms.of(resource))
      rules.offer([rule, current.some((track) => isBy(track, rule))]);
    return {
      name,
      ...rates,
      inFlight: meter.inFlight,
      waiting: meter.waiting,
      rules: rules.list(([rule, refusing]) => this.rule(resource, rule, refusing)),
    };
  }

  private rule({ live }: LiveResource, { label, terms, gate }: Described, refusing: boolean): RuleView {
    const findings = gate && this.scan.of(gate);
    const fullest = findings?.fullest;
    return {
      label,
      terms,
      dryRun: gate?.rule.dryRun ?? false,
      refusing,
      breaker: live.breakers.find((breaker) => breaker === gate)?.state,
      keys: gate?.reader.names.length ? gate.keys : undefined,
      fullest: fullest === undefined ? findings && { used: 0 } : fillOf(fullest),
    };
  }

  private hotKeys(selected: LiveResource | undefined): KeyView[] {
    const hottest = new Top<[KeyState, RuleGate]>(HOT_KEYS, ([a], [b]) => hottestFirst(a, b));
    for (const { live } of selected === undefined ? this.registry.resources.values() : [selected]) {
      for (const gate of live.scoped) {
        if (gate.reader.names.length === 0) continue;
        const states = this.scan.of(gate)?.hottest.slice(0, selected ? HOT_KEYS : MOST.keysOfOneRule);
        for (const state of states ?? []) hottest.offer([state, gate]);
      }
    }
    return hottest.items.map(([state, { resource, label, reader, kind, rule }]) => ({
      resource,
      rule: label,
      kind,
      key: this.mask.key(reader.names, state.key),
      ...fillOf(state),
      refused: state.refused ?? 0,
      dryRun: rule.dryRun ?? false,
      state: state.blocked ? (kind === 'rate' ? 'banned' : 'tripped') : undefined,
    }));
  }
}
