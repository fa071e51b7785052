export { signalOf } from 'spillway/internal/http';
export type { FallbackError } from 'spillway/internal/http';
export { protect } from './protect';
export type { ProtectOptions } from './protect';
