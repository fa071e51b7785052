import { Registry } from 'prom-client';
import { Spillway } from 'spillway';
import type { Rules } from 'spillway';
import { dashboard } from 'spillway/dashboard';
import { protect } from 'spillway/express';
import { registerMetrics } from 'spillway/prometheus';
import { manyRules } from '../core/kinds';
import { report } from '../harness';
import { expressApp } from './express';
import { get } from './load';
import type { RequestOf } from './load';
import { added, OK, OK_WITH_QUOTA, PLENTY } from './workload';
import type { Subject, Workload } from './workload';

const CLIENTS = 10_000;
const PRODUCTS: Rules = { 'GET /products/:id': { rate: { limit: PLENTY, window: '1m', per: 'ip' } } };

const fromIpv4: RequestOf = (n) =>
  get('/products/42', `X-Forwarded-For: 10.0.${(n % CLIENTS) >> 8}.${(n % CLIENTS) & 255}`);
const fromIpv6: RequestOf = (n) =>
  get('/products/42', `X-Forwarded-For: 2001:db8:${(n % CLIENTS).toString(16)}:1a2b:8d3:1319:8a2e:370`);

function subject(rules: Rules, request: RequestOf, attach: (spillway: Spillway) => void = () => {}): Subject {
  const create: Subject['create'] = () => {
    const spillway = new Spillway({ rules });
    attach(spillway);
    return expressApp(protect(spillway), true);
  };
  return { create, request, expected: OK_WITH_QUOTA };
}

export const scale: Workload = {
  subjects: {
    bare: { create: () => expressApp(undefined, true), request: fromIpv4, expected: OK },
    '1 route pattern': subject(PRODUCTS, fromIpv4),
    '1,000 route patterns': subject({ ...manyRules(999), ...PRODUCTS }, fromIpv4),
    'IPv6 clients': subject(PRODUCTS, fromIpv6),
    'metrics and dashboard attached': subject(PRODUCTS, fromIpv4, (spillway) => {
      registerMetrics(spillway, new Registry());
      dashboard(spillway, { authorize: () => false });
    }),
  },
  report(results) {
    report(
      `Express behind a proxy, 10,000 clients: CPU added to a request of ${results.bare.median.toFixed(0)} µs`,
      'µs',
      added(results),
    );
  },
};
