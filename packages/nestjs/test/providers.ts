import type { Provider } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { Rules } from 'spillway';
import { RefusedException, SpillwayModule } from 'spillway/nestjs';
import { spillwayOf } from '../../http/test/conformance/fixture';
import { moduleOf } from './apps';

export const once = { limit: 1, window: '1m' } as const;

export async function start(providers: Provider[], rules: Rules = {}) {
  const core = spillwayOf(rules);
  const root = moduleOf({ imports: [SpillwayModule.forRoot({ spillway: core.spillway })], providers });
  return {
    ...core,
    app: await NestFactory.createApplicationContext(root, { logger: false, abortOnError: false }),
  };
}

export async function instanceOf<T>(type: new () => T, rules?: Rules) {
  const started = await start([type], rules);
  return { ...started, service: started.app.get(type) };
}

/** Whether each call in turn was admitted. */
export async function admitted(...calls: (() => unknown)[]) {
  const seen = [];
  for (const call of calls) {
    try {
      await call();
      seen.push(true);
    } catch (error) {
      if (!(error instanceof RefusedException)) throw error;
      seen.push(false);
    }
  }
  return seen;
}
