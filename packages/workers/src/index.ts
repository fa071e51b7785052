export { isolate } from './isolate';
export type { Isolated, TaskOptions } from './isolate';
export type { IsolateOptions } from './options';
