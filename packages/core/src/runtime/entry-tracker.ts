import { AsyncLocalStorage } from 'node:async_hooks';

const OUTSIDE: readonly string[] = [];

/**
 * Knows inside which resources a call is made, across awaits. Node slows every promise in the process while
 * an AsyncLocalStorage is in use, so this one is entered only for the resources that rules ask about.
 */
export class EntryTracker {
  private readonly storage = new AsyncLocalStorage<readonly string[]>();
  /** How many rules ask about each resource. `true` stands for every resource. */
  private readonly askers = new Map<string | true, number>();

  /** The tracked resources around the running code, outermost first. */
  current(): readonly string[] {
    return this.storage.getStore() ?? OUTSIDE;
  }

  within<T>(names: readonly string[], work: () => T): T {
    return this.storage.run([...this.current(), ...names], work);
  }

  tracks(name: string): boolean {
    return this.askers.has(name) || this.askers.has(true);
  }

  isNamed(name: string): boolean {
    return this.askers.has(name);
  }

  /** One policy stops asking about `before`, and asks about `after`. */
  replace(before: readonly (string | true)[], after: readonly (string | true)[]): void {
    for (const name of after) this.askers.set(name, (this.askers.get(name) ?? 0) + 1);
    for (const name of before) {
      const left = this.askers.get(name)! - 1;
      if (left > 0) this.askers.set(name, left);
      else this.askers.delete(name);
    }
    if (before.length > 0 && this.askers.size === 0) this.storage.disable();
  }
}
