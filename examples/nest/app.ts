import 'reflect-metadata';
import { randomBytes } from 'node:crypto';
import type { RequestListener } from 'node:http';
import { Module } from '@nestjs/common';
import type { DynamicModule, INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Spillway } from 'spillway';
import type { SpillwayOptions } from 'spillway';
import { dashboard } from 'spillway/dashboard';
import { SpillwayModule } from 'spillway/nestjs';
import type { SignedInRequest } from './auth.guard';
import { BankController } from './bank.controller';
import { RatesService } from './rates.service';

type Options = Pick<SpillwayOptions, 'store'>;

export interface NestExample {
  /** Initialised, and not listening yet. Closing it closes the Spillway. */
  readonly app: INestApplication;
  /** The app as a `node:http` handler. */
  readonly listener: RequestListener;
  readonly spillway: Spillway;
  /** With its token. */
  readonly dashboardPath: string;
}

@Module({ controllers: [BankController], providers: [RatesService] })
class AppModule {
  static using({ store }: Options): DynamicModule {
    const spillway = SpillwayModule.forRoot({
      store,
      rules: { '/*': { shed: true, rate: { name: 'per-client', limit: 1000, per: 'ip' } } },
      attributes: { caller: (request: SignedInRequest) => request.user },
    });
    return { module: AppModule, imports: [spillway] };
  }
}

/** Makes a small bank. */
export async function createNestApp(options: Options = {}): Promise<NestExample> {
  const app = await NestFactory.create(AppModule.using(options), { logger: ['error', 'warn'] });
  const spillway = app.get(Spillway);
  const token = randomBytes(16).toString('hex');
  // What is mounted before init comes before the route patterns, so no rule can shut the dashboard out.
  app.use('/dashboard', dashboard(spillway, { token }));
  await app.init();
  const listener = app.getHttpAdapter().getInstance() as RequestListener;
  return { app, listener, spillway, dashboardPath: `/dashboard#token=${token}` };
}
