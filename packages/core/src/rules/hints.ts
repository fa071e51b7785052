import { inspect } from 'node:util';
import { closest, distance } from 'fastest-levenshtein';

/** What other libraries call our settings. */
const FOREIGN_KEYS: ReadonlyMap<string, string> = new Map([
  ['max', 'limit'],
  ['points', 'limit'],
  ['ttl', 'window'],
  ['windowMs', 'window'],
  ['duration', 'window'],
  ['blockDuration', 'ban'],
  ['keyGenerator', 'per'],
  ['rateLimit', 'rate'],
  ['circuitBreaker', 'breaker'],
  ['bulkhead', 'concurrency'],
  ['retries', 'retry'],
  ['resetTimeout', 'openFor'],
  ['volumeThreshold', 'minCalls'],
  ['errorThresholdPercentage', 'errorRatio'],
]);

/** A value as a message quotes it: on one line, and short. */
export function show(value: unknown): string {
  return inspect(value, { depth: 1, breakLength: Infinity, maxStringLength: 60, maxArrayLength: 5 });
}

/** The message for a key that is not among `known`. */
export function unknownKey(key: string, known: readonly string[]): string {
  if (known.includes('rate') && (key === 'limit' || key === 'window')) {
    return `unknown key. It belongs in a rate rule: rate: { limit: 100, window: '1m' }`;
  }
  const foreign = FOREIGN_KEYS.get(key);
  if (foreign !== undefined && known.includes(foreign)) return `unknown key. Write '${foreign}' instead`;
  const nearest = closest(key.slice(0, 40), known);
  return distance(key.slice(0, 40), nearest) <= 2
    ? `unknown key. Did you mean '${nearest}'?`
    : `unknown key. The keys here are ${known.join(', ')}`;
}

/** The message for a value that is not a duration. */
export function notADuration(value: unknown): string {
  const bare =
    (typeof value === 'number' || typeof value === 'string') && /^\d+(\.\d+)?$/.test(String(value));
  return bare
    ? `${value} has no unit. Write '${value}s' for seconds or '${value}ms' for milliseconds`
    : `expected a duration such as '250ms', '1.5s', '15m', '1h' or '30d', but got ${show(value)}`;
}
