export { loadRules } from './files/load';
export { RulesFileError } from './files/rules-file-error';
export type { FileProblem } from './files/rules-file-error';
export { watchRules } from './files/watch';
export type { RulesWatcher } from './files/watch';
export { fromSentinel } from './sentinel/from-sentinel';
export type { SentinelRules } from './sentinel/from-sentinel';
