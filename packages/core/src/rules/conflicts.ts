import { isAddressOrRange } from './addresses';
import { attributeProblem } from './attribute-names';
import { toMs } from './duration';
import { show } from './hints';
import { listOf } from './policy';
import type { BreakerRule, ConcurrencyRule, Match, Policy, RateRule, Scope } from './policy';
import type { Path, Problem } from './rules-error';

type Problems = Generator<Problem, void>;

/** The schema library skips these keys, so their values would go unchecked. */
const RESERVED_KEYS = ['__proto__', 'constructor', 'prototype'];

function problem(at: Path, key: string, message: string): Problem {
  return { path: [...at, key], message };
}

/** Finds the settings of a well-shaped policy that cannot work together. */
export function* conflicts(resource: string, policy: Policy): Problems {
  const at = [resource];
  yield* inMatch([...at, 'allow'], policy.allow);
  yield* inMatch([...at, 'deny'], policy.deny);
  yield* inRules([...at, 'rate'], policy.rate, inRate);
  yield* inRules([...at, 'breaker'], policy.breaker, inBreaker);
  if (typeof policy.concurrency === 'object') {
    yield* inRules([...at, 'concurrency'], policy.concurrency, inConcurrency);
  }
  if (typeof policy.retry === 'object') {
    const { backoff, maxBackoff } = policy.retry;
    if (backoff !== undefined && maxBackoff !== undefined && toMs(backoff) > toMs(maxBackoff)) {
      yield problem(
        [...at, 'retry'],
        'maxBackoff',
        `is shorter than backoff. Raise it to '${backoff}' or more`,
      );
    }
  }
}

function* inRules<R extends Scope>(
  at: Path,
  rules: R | readonly R[] | undefined,
  inRule: (at: Path, rule: R) => Problems,
): Problems {
  const names = new Set<string | undefined>();
  for (const [index, rule] of listOf(rules).entries()) {
    const ruleAt = Array.isArray(rules) ? [...at, index] : at;
    if (rule.name !== undefined && names.has(rule.name)) {
      yield problem(ruleAt, 'name', `another rule here is named ${show(rule.name)}. Give each its own name`);
    }
    names.add(rule.name);
    for (const name of listOf(rule.per)) yield* inAttribute([...ruleAt, 'per'], name);
    yield* inMatch([...ruleAt, 'when'], rule.when);
    yield* inMatch([...ruleAt, 'unless'], rule.unless);
    yield* inRule(ruleAt, rule);
  }
}

function* inKeys(at: Path, record: object): Problems {
  for (const key of RESERVED_KEYS) {
    if (Object.hasOwn(record, key)) yield problem(at, key, 'is reserved by JavaScript. Use another name');
  }
}

function* inAttribute(at: Path, name: string): Problems {
  const message = attributeProblem(name);
  if (message !== undefined) yield { path: at, message };
}

function* inMatch(at: Path, match: Match | undefined): Problems {
  if (match === undefined) return;
  if (Object.keys(match).length === 0) {
    yield { path: at, message: "names no attribute. Write one, as in { caller: 'billing' }, or remove it" };
  }
  yield* inKeys(at, match);
  for (const name of Object.keys(match)) yield* inAttribute([...at, name], name);
  if (match.ip === true) return;
  for (const ip of listOf(match.ip)) {
    if (!isAddressOrRange(String(ip))) {
      yield problem(at, 'ip', `expected an address or a range such as '10.0.0.0/8', but got ${show(ip)}`);
    }
  }
}

function* inLimit(at: Path, rule: RateRule | ConcurrencyRule): Problems {
  if (rule.watch === at[0]) yield problem(at, 'watch', 'names this same resource. Remove it');
  if (rule.overrides === undefined) return;
  yield* inKeys([...at, 'overrides'], rule.overrides);
  if (listOf(rule.per).length !== 1) {
    yield problem(at, 'overrides', "needs exactly one attribute in per, as in per: 'param.id'");
  } else if (listOf(rule.per)[0] === 'ip') {
    // An IPv6 prefix can be a counter's key, but an IPv4 range never is.
    for (const range of Object.keys(rule.overrides).filter((value) => /^[\d.]+\/\d+$/.test(value))) {
      const message = `is a range, and overrides name single addresses. Give it a rule with when: { ip: '${range}' }`;
      yield problem([...at, 'overrides'], range, message);
    }
  }
}

function* inRate(at: Path, rule: RateRule): Problems {
  yield* inLimit(at, rule);
  const isBucket = rule.algorithm === 'token-bucket' || rule.algorithm === 'leaky-bucket';
  if (rule.burst !== undefined && rule.algorithm !== 'token-bucket') {
    yield problem(at, 'burst', "is a token bucket's capacity. Add algorithm: 'token-bucket', or remove it");
  }
  if (rule.maxWait !== undefined && !isBucket) {
    yield problem(at, 'maxWait', "only a bucket can wait. Add algorithm: 'leaky-bucket', or remove it");
  }
  if (rule.warmUp !== undefined && rule.per !== undefined) {
    yield problem(
      at,
      'warmUp',
      'warms a whole resource, so it cannot go with per. Make it a rule of its own',
    );
  }
  for (const key of ['warmUp', 'watch'] as const) {
    if (rule.shared === true && rule[key] !== undefined) {
      yield problem(at, 'shared', `a rule with ${key} is always local. Remove shared`);
    }
  }
  for (const key of ['maxWait', 'ban'] as const) {
    if (rule.watch !== undefined && rule[key] !== undefined) {
      yield problem(at, key, `cannot go with watch, whose calls are not the ones counted. Remove ${key}`);
    }
  }
}

function* inConcurrency(at: Path, rule: ConcurrencyRule): Problems {
  yield* inLimit(at, rule);
  if (rule.maxWait !== undefined && !rule.queue) {
    yield problem(at, 'maxWait', 'nothing waits without a queue. Add one, as in queue: 100, or remove it');
  }
  if (rule.limit === 'adaptive' && rule.watch !== undefined) {
    yield problem(at, 'watch', 'an adaptive limit learns from its own calls. Give limit a number');
  }
}

function* inBreaker(at: Path, rule: BreakerRule): Problems {
  if (rule.slowRatio !== undefined && rule.slowCall === undefined) {
    yield problem(at, 'slowRatio', "needs slowCall to say what is slow, as in slowCall: '1s'");
  } else if ((rule.errorRatio ?? rule.errorCount ?? rule.meanLatency ?? rule.slowCall) === undefined) {
    yield { path: at, message: 'would never open. Add errorRatio, errorCount, meanLatency or slowCall' };
  }
}
