import { execFileSync } from 'node:child_process';
import { Spillway } from 'spillway';
import { interleave, report } from '../harness';
import type { Round } from '../harness';
import { timeEach } from './keys';
import { manyRules } from './kinds';

const CALLS = 200_000;

/** One call leaves, the oldest waiter takes its slot, and a new call joins the queue. */
async function queueOf(waiters: number): Promise<Round> {
  const resource = new Spillway().resource('pool', {
    concurrency: { limit: 1, queue: waiters + 1, maxWait: '1h' },
  });
  const calls = Array.from({ length: waiters + 1 }, () => resource.enter());
  let oldest = 0;
  return () =>
    timeEach(CALLS, async () => {
      for (let n = 0; n < CALLS; n++, oldest = (oldest + 1) % calls.length) {
        const permit = await calls[oldest];
        if (!permit.ok) throw new Error('Refused');
        permit.exit();
        calls[oldest] = resource.enter();
      }
    });
}

/** Every call has a key that was never seen, made as a request would make it. */
function flood(maxKeys: number): Round {
  const spillway = new Spillway({ maxKeys }).on('warning', () => {});
  const resource = spillway.resource('api', { rate: { limit: 100, window: '1h', per: 'ip' } });
  let seen = 0;
  return () =>
    timeEach(CALLS, () => {
      for (let n = 0; n < CALLS; n++, seen++) {
        const permit = resource.tryEnter({
          attributes: { ip: `10.${seen >> 16}.${(seen >> 8) & 255}.${seen & 255}` },
        });
        if (!permit.ok) throw new Error('Refused');
        permit.exit();
      }
    });
}

function settingRules(edit: (round: number) => number | undefined, fresh = false): Round {
  const spillway = new Spillway({ rules: fresh ? {} : manyRules(10_000) });
  let round = 0;
  return async () => {
    const rules = manyRules(10_000, edit(++round));
    return (await timeEach(1, () => (fresh ? new Spillway() : spillway).setRules(rules))) / 1e6;
  };
}

function importing(name: string, ...before: string[]): Round {
  const peers = before.map((peer) => `require('${peer}');`).join('');
  const script = `${peers} const t = performance.now(); require('${name}'); console.log(performance.now() - t)`;
  return () => Number(execFileSync(process.execPath, ['-e', script], { encoding: 'utf8' }));
}

async function main(): Promise<void> {
  const queues = await interleave(
    { '10 waiters': await queueOf(10), '100,000 waiters': await queueOf(100_000) },
    { rounds: 5 },
  );
  report('A call through a full queue', 'ns', queues);
  report(
    'A new key in a full table',
    'ns',
    await interleave({ '1,000 keys': flood(1000), '250,000 keys': flood(250_000) }, { rounds: 5, warmUp: 2 }),
  );
  const edits = {
    'all new': settingRules(() => undefined, true),
    'all edited': settingRules((round) => round),
    unchanged: settingRules(() => undefined),
  };
  report('setRules with 10,000 resources', 'ms', await interleave(edits, { rounds: 3 }));
  const imports = {
    spillway: importing('spillway'),
    'spillway/express': importing('spillway/express', 'express'),
    'spillway/koa': importing('spillway/koa', 'koa'),
    'spillway/nestjs': importing('spillway/nestjs', '@nestjs/common', '@nestjs/core'),
  };
  report('Import time, after the framework', 'ms', await interleave(imports, { rounds: 3, warmUp: 0 }));
  // The queues still have waiters.
  process.exit();
}

void main();
