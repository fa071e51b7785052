import type { KeyState, Registry, RuleGate } from 'spillway/internal/core';
import { Top } from '../top';
import { SlicedJob } from './sliced-job';

export const HOT_KEYS = 8;

const KEYS_A_STEP = 256;

/** A pass is followed by a rest this many times its work, so scanning takes a twentieth of a core at most. */
const REST_FACTOR = 20;
const LEAST_REST_MS = 500;

/** Findings that nobody has asked for in this long are too old to show. */
const STALE_MS = 10_000;

/** What a pass found in one rule. */
export interface Findings {
  readonly fullest: KeyState | undefined;
  readonly hottest: readonly KeyState[];
}

function fullness({ used, limit }: KeyState): number {
  return limit ? used / limit : 0;
}

function metLimit(state: KeyState): number {
  return Number(state.blocked === true || Boolean(state.refused) || fullness(state) >= 1);
}

/** Keys that have met their limit come first, then those that asked for most. */
export function hottestFirst(a: KeyState, b: KeyState): number {
  return metLimit(b) - metLimit(a) || b.used + (b.refused ?? 0) - (a.used + (a.refused ?? 0));
}

/** Finds each rule's fullest and hottest keys, in passes that all viewers share and only viewers start. */
export class KeyScan {
  private findings = new WeakMap<RuleGate, Findings>();
  private readonly job = new SlicedJob(() => this.pass());
  private askedAt = -Infinity;

  constructor(private readonly registry: Registry) {
    registry.runtime.onClose(() => this.job.stop());
  }

  /** Somebody is looking. */
  refresh(): void {
    const { job } = this;
    const now = performance.now();
    if (now - this.askedAt > STALE_MS) this.findings = new WeakMap();
    this.askedAt = now;
    if (now - job.endedAt >= Math.max(LEAST_REST_MS, REST_FACTOR * job.workedMs)) job.start();
  }

  of(gate: RuleGate): Findings | undefined {
    return this.findings.get(gate);
  }

  private *pass(): Generator<void, void> {
    for (const { live } of this.registry.resources.values()) {
      for (const gate of live.scoped) {
        const found = yield* scan(gate);
        this.findings.set(gate, found);
        yield;
      }
    }
  }
}

function* scan(gate: RuleGate): Generator<void, Findings> {
  const hottest = new Top(HOT_KEYS, hottestFirst);
  let fullest: KeyState | undefined;
  // Keys that arrive meanwhile are visited too, so a flood could keep a pass from ever ending.
  let left = 2 * gate.keys + KEYS_A_STEP;
  for (const state of gate.inspect()) {
    if (fullest === undefined || fullness(state) > fullness(fullest)) fullest = state;
    if (state.used > 0 || state.blocked) hottest.offer(state);
    if (--left === 0) break;
    if (left % KEYS_A_STEP === 0) yield;
  }
  // A key that was forgotten and came back has been seen twice.
  const distinct = new Map(hottest.items.map((state) => [state.key, state]));
  return { fullest, hottest: [...distinct.values()] };
}
