import type { RequestListener } from 'node:http';
import type { Express } from 'express';
import type { Spillway, SpillwayOptions } from 'spillway';
import type { AppName } from '../protocol';

export interface Example {
  readonly listener: RequestListener;
  readonly spillway: Spillway;
  readonly dashboardPath: string;
  readonly paymentsUrl?: string;
}

type Start = (options: Pick<SpillwayOptions, 'store'>) => Promise<Example>;

/** Each trusts the soak as its proxy, so that every request can come from another address. */
export const EXAMPLES: Readonly<Record<AppName, Start>> = {
  async shop(options) {
    const { createShop } = await import('../../../examples/shop/shop.js');
    const shop = await createShop(options);
    return { ...shop, listener: shop.app.set('trust proxy', 1) };
  },

  async koa(options) {
    const { createKoaApp } = await import('../../../examples/koa/app.js');
    const site = createKoaApp(options);
    // Koa would log every connection that a client breaks.
    Object.assign(site.app, { proxy: true, maxIpsCount: 1, silent: true });
    return { ...site, listener: site.app.callback() };
  },

  async nest(options) {
    const { createNestApp } = await import('../../../examples/nest/app.js');
    const bank = await createNestApp(options);
    (bank.listener as Express).set('trust proxy', 1);
    return bank;
  },
};
