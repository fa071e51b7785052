import { Spillway } from 'spillway';
import type { Resource } from 'spillway';
import { interleave, table } from '../harness';
import type { Round } from '../harness';
import { addresses, picker, timeEach } from './keys';
import { ADMITTING, REFUSING } from './kinds';

// Every kind of rule runs in this one process, as in a real service, so no call site stays tuned to one.

const CALLS = 20_000;
const next = picker(addresses(10_000));
const work = async (): Promise<number> => 1;
const fallback = (): number => 0;

/** Each makes a round of calls, and says how many were admitted. */
const INTERFACES: Record<string, (resource: Resource) => Promise<number>> = {
  async tryEnter(resource) {
    let admitted = 0;
    for (let n = 0; n < CALLS; n++) {
      const permit = resource.tryEnter({ attributes: { ip: next(), method: 'GET' } });
      if (!permit.ok) continue;
      permit.exit();
      admitted++;
    }
    return admitted;
  },
  async enter(resource) {
    let admitted = 0;
    for (let n = 0; n < CALLS; n++) {
      const permit = await resource.enter({ attributes: { ip: next(), method: 'GET' } });
      if (!permit.ok) continue;
      permit.exit();
      admitted++;
    }
    return admitted;
  },
  async run(resource) {
    let admitted = 0;
    for (let n = 0; n < CALLS; n++)
      admitted += await resource.run(work, { attributes: { ip: next(), method: 'GET' }, fallback });
    return admitted;
  },
};

async function main(): Promise<void> {
  // A loop of calls that never yields is an overload to `shed`, so that is timed through HTTP only.
  const { shed: _, ...admitting } = ADMITTING;
  const rules = { ...admitting, ...REFUSING };
  const spillway = new Spillway({ rules });
  const rounds: Record<string, Round> = {};
  for (const kind of Object.keys(rules)) {
    for (const [name, loop] of Object.entries(INTERFACES)) {
      rounds[`${kind}/${name}`] = () =>
        timeEach(CALLS, async () => {
          const admitted = await loop(spillway.resource(kind));
          if (kind in admitting !== (admitted === CALLS))
            throw new Error(`${kind} admitted ${admitted} calls`);
        });
    }
  }
  const results = await interleave(rounds, { rounds: 5, warmUp: 2 });
  table(
    'Nanoseconds a call, 10,000 keys, all kinds in one process',
    Object.keys(rules),
    Object.keys(INTERFACES),
    (kind, name) => results[`${kind}/${name}`].median,
  );
}

void main();
