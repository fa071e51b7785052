// What the other entry points build on. It is not public, and changes without notice.

export { admit } from './admission/admit';
export { Entrance } from './admission/plan';
export type { Planned } from './admission/plan';
export { Ticket } from './admission/ticket';
export type { Quota } from './gates/charge';
export type { KeyState, RuleGate } from './gates/rule-gate';
export type { Allowance } from './limiters/limiter';
export type { PressureReading } from './overload/pressure';
export type { LiveResource } from './resources/live-resource';
export type { Registry } from './resources/registry';
export { textOf } from './rules/attributes';
export { toMs } from './rules/duration';
export { notADuration, show } from './rules/hints';
export { checkOptionNames } from './rules/options';
export { listOf, POLICY_KEYS } from './rules/policy';
export { parseRoutePattern } from './rules/route-pattern';
export { formatPath } from './rules/rules-error';
export type { Path, Problem } from './rules/rules-error';
export { isRecord, policySchema } from './rules/schema';
export { validateRules } from './rules/validate';
export type { AbortListener } from './runtime/abort-hub';
export type { Runtime } from './runtime/runtime';
export type { Claim, Store, StoreHost } from './runtime/store';
export { registryOf } from './spillway';
export type { Alarm } from './time/clock';
