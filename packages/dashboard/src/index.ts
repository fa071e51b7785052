export { dashboard } from './dashboard';
export type { DashboardHandler } from './dashboard';
export type { DashboardOptions } from './options';
