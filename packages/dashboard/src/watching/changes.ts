import type { Registry } from 'spillway/internal/core';

const KEPT = 30;

/** A breaker's transition, new rules, or the store going down or up. */
export interface Change {
  readonly at: number;
  readonly subject: string;
  readonly state: string;
  /** Not masked yet. */
  readonly key?: string;
  /** The attributes that `key` is made of. */
  readonly per?: readonly string[];
}

/** Keeps the latest changes in the array that it returns, newest first. */
export function recordChanges({ runtime, resources }: Registry, now: () => number): readonly Change[] {
  const changes: Change[] = [];
  const note = (change: Omit<Change, 'at'>): void => {
    if (changes.unshift({ at: now(), ...change }) > KEPT) changes.pop();
  };
  runtime.events.on('rules', () => note({ subject: 'Rules', state: 'changed' }));
  runtime.events.on('store', ({ state }) => note({ subject: 'Store', state }));
  runtime.events.on('breaker', ({ resource, rule, key, state }) => {
    const gate = resources.get(resource)?.live.breakers.find(({ label }) => label === rule);
    note({ subject: `${resource} · ${rule}`, state, key, per: gate?.reader.names });
  });
  return changes;
}
