import type { Rules } from 'spillway';

/**
 * What the soak adds to each example's own rules. Each edition changes the pace of a bucket whose key table is
 * full, which is the dearest edit there is, and every other one changes its algorithm too.
 */
export function soakRules(edition: number): Rules {
  return {
    'GET /*': {
      rate: {
        name: 'ration',
        limit: 30,
        window: '5s',
        per: 'header.x-ration',
        when: { 'header.x-ration': true },
      },
      concurrency: { limit: 2, queue: 10, maxWait: '500ms', when: { 'header.x-queue': true } },
    },
    flood: {
      rate: [
        { name: 'window', limit: 3, window: '1m', per: 'client', ban: '10s', shared: false },
        {
          name: 'bucket',
          algorithm: edition % 4 < 2 ? 'token-bucket' : 'sliding-window',
          limit: 10 + (edition % 2),
          window: '1h',
          per: 'client',
          unless: { client: 'regular' },
          shared: false,
        },
      ],
      breaker: { per: 'client', errorCount: 1, window: '1m', openFor: '5s' },
      concurrency: { per: 'client', limit: 1 },
    },
    'shared-flood': {
      rate: [
        { limit: 1, window: '10s', per: 'client' },
        { algorithm: 'token-bucket', limit: 1 + (edition % 2), window: '30s', per: 'client' },
      ],
    },
  };
}
