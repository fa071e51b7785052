export { protect } from './node-http';
export type { ProtectOptions } from './node-http';
export type { FallbackError } from './options';
export { signalOf } from './signal';
