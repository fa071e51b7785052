import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, NotFoundException } from '@nestjs/common';
import { Degrade, Throttle } from 'spillway/nestjs';

export interface Rate {
  readonly currency: string;
  readonly rate: number | null;
  readonly fresh: boolean;
}

const RATES = new Map([
  ['eur', 0.9],
  ['jpy', 150],
  ['slow', 1],
]);

@Injectable()
export class RatesService {
  private readonly lastSeen = new Map<string, number>();

  /** Stands in for a call to a bank, which fails for 'broken' and takes too long for 'slow'. */
  @Throttle({ name: 'hot-currency', limit: 20, per: 'arg.0' })
  @Degrade({
    timeout: '300ms',
    concurrency: 50,
    breaker: { errorCount: 3, openFor: '5s' },
    fallback: 'remembered',
  })
  async fetch(currency: string): Promise<Rate> {
    await sleep(currency === 'slow' ? 1000 : 10);
    if (currency === 'broken') throw new Error('The bank failed');
    const rate = RATES.get(currency);
    // A 4xx is an answer: it gets no fallback, and the breaker takes it for a success.
    if (rate === undefined) throw new NotFoundException();
    this.lastSeen.set(currency, rate);
    return { currency, rate, fresh: true };
  }

  remembered(_error: Error, currency: string): Rate {
    return { currency, rate: this.lastSeen.get(currency) ?? null, fresh: false };
  }
}
