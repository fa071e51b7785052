// The process of one example app.
import { Redis } from 'ioredis';
import { Registry } from 'prom-client';
import { watchRules } from 'spillway/config';
import { registryOf } from 'spillway/internal/core';
import { registerMetrics } from 'spillway/prometheus';
import { RedisStore } from 'spillway/redis';
import { serve } from '../../../examples/serve';
import type { AppName, Greeting, Order } from '../protocol';
import { EXAMPLES } from './examples';
import { Witness } from './witness';

async function main(name: AppName, redisUrl: string): Promise<void> {
  // With one prefix, the three apps share limits as the instances of one service do.
  const store = new RedisStore(new Redis(redisUrl));
  const { listener, spillway, dashboardPath, paymentsUrl } = await EXAMPLES[name]({ store });
  const resources = [...registryOf(spillway, 'The soak').resources.values()];
  const rules = Object.fromEntries(resources.map((resource) => [resource.name, resource.policy]));
  const witness = new Witness(spillway, name);
  const metrics = new Registry();
  registerMetrics(spillway, metrics);
  const { url } = await serve(async (req, res) => {
    if (req.url === '/metrics') res.end(await metrics.metrics());
    else listener(req, res);
  });

  process.on('message', async (order: Order) => {
    if (order.to === 'watch') await watchRules(spillway, order.rulesPath);
    if (order.to === 'flood') await witness.watchFlood(order.keys, order.durationMs);
    process.send!(order.to === 'report' ? witness.report() : 'done');
  });
  process.send!({ url, dashboardPath, paymentsUrl, rules } satisfies Greeting);
}

process.on('disconnect', () => process.exit());
void main(process.argv[2] as AppName, process.argv[3]);
