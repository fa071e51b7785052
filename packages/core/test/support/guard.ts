import { ManualClock, Spillway } from 'spillway';
import type {
  Call,
  Outcome,
  Permit,
  Policy,
  Refusal,
  Resource,
  Rules,
  SpillwayOptions,
  Warning,
} from 'spillway';

export const ALGORITHMS = ['sliding-window', 'fixed-window', 'token-bucket', 'leaky-bucket'] as const;

/** The algorithms that admit a whole limit at once. */
export const BURSTING = ['sliding-window', 'fixed-window', 'token-bucket'] as const;

export function setUp(rules: Rules, options: SpillwayOptions = {}) {
  const clock = new ManualClock();
  const spillway = new Spillway({ rules, clock, ...options });
  const warnings: Warning[] = [];
  spillway.on('warning', (warning) => void warnings.push(warning));
  return { clock, spillway, warnings };
}

/** One resource, named `api`, on a manual clock. */
export function guard(policy: Policy, options?: SpillwayOptions) {
  const parts = setUp({ api: policy }, options);
  const edit = (next: Policy) => parts.spillway.setRules({ api: next });
  return { ...parts, api: parts.spillway.resource('api'), edit };
}

/** Makes calls that end at once, and returns how many were admitted. */
export function burst(resource: Resource, calls: number, call?: Call, outcome?: Outcome) {
  let admitted = 0;
  for (let made = 0; made < calls; made++) {
    const answer = resource.tryEnter(call);
    if (!answer.ok) continue;
    admitted++;
    answer.exit(outcome);
  }
  return admitted;
}

export function by(caller: string | number): Call {
  return { attributes: { caller } };
}

export function permitOf(answer: Permit | Refusal | undefined): Permit {
  if (!answer?.ok) throw new Error(`Expected a permit, but got ${JSON.stringify(answer)}`);
  return answer;
}

export function refusalOf(answer: Permit | Refusal | undefined): Refusal {
  if (answer?.ok !== false) throw new Error('Expected a refusal');
  return answer;
}

/** A promise's state, readable without waiting for it. */
export function track<T>(promise: Promise<T>) {
  const seen: { state: 'pending' | 'resolved' | 'rejected'; value?: T; error?: any } = { state: 'pending' };
  promise.then(
    (value) => Object.assign(seen, { state: 'resolved', value }),
    (error) => Object.assign(seen, { state: 'rejected', error }),
  );
  return seen;
}

export function sleep(clock: ManualClock, ms: number) {
  return new Promise<void>((resolve) => clock.at(clock.now() + ms, resolve));
}

export function fail(): never {
  throw new Error('down');
}

export function never() {
  return new Promise<never>(() => {});
}

export function times<T>(length: number, make: (index: number) => T): T[] {
  return Array.from({ length }, (_, index) => make(index));
}
