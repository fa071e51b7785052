import { Controller, Get, HttpCode, Inject, Param, Post, Req, UseGuards } from '@nestjs/common';
import { SkipThrottle, Throttle } from 'spillway/nestjs';
import { AuthGuard } from './auth.guard';
import type { SignedInRequest } from './auth.guard';
import { RatesService } from './rates.service';
import type { Rate } from './rates.service';

@Controller()
export class BankController {
  constructor(@Inject(RatesService) private readonly rates: RatesService) {}

  @Get('health')
  @SkipThrottle()
  health(): object {
    return { ok: true };
  }

  /** A limit by IP is judged before the guard, so wrong keys count. */
  @Post('login')
  @HttpCode(200)
  @UseGuards(AuthGuard)
  @Throttle({ limit: 3, window: '1m', per: 'ip', count: 'failures' })
  login(@Req() { user }: SignedInRequest): object {
    return { user };
  }

  /** A limit per caller is judged after it. */
  @Get('statement')
  @UseGuards(AuthGuard)
  @Throttle({ limit: 2, window: '10s', per: 'caller' })
  statement(@Req() { user }: SignedInRequest): object {
    return { user, balance: 100 };
  }

  @Get('rates/:currency')
  rate(@Param('currency') currency: string): Promise<Rate> {
    return this.rates.fetch(currency);
  }
}
