import { Readable, Stream } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { Context, Response } from 'koa';
import { Takeover } from 'spillway/internal/http';

function ignore(): void {}

/** Koa closes a stream that it is given and hears its errors. One that is never sent needs the same. */
function discard(body: unknown): void {
  if (body instanceof Stream) (body as Partial<Readable> & Stream).on('error', ignore).destroy?.();
}

/**
 * A context of its own for the answer to a timeout. The handler still runs with the original, which earlier
 * middleware shares, so that one shows this answer and ignores another.
 */
export class StandIn {
  readonly ctx: Context;
  readonly takeover: Takeover;

  constructor(private readonly original: Context) {
    this.takeover = new Takeover(original.res, ignore);
    const { res } = this.takeover;
    const response = Object.create(Object.getPrototypeOf(original.response) as object) as Response;
    // Koa makes the cookie jar on first use, and one made earlier writes to the original response.
    this.ctx = Object.assign(Object.create(original) as Context, {
      res,
      response,
      cookies: undefined as never,
    });
    Object.assign(response, original.response, { res, ctx: this.ctx });

    Object.defineProperty(original.response, 'body', {
      configurable: true,
      get: () => response.body,
      set: (late) => {
        if (late !== response.body) discard(late);
      },
    });
    Object.defineProperty(original, 'respond', { configurable: true, get: () => true, set: ignore });
  }

  /** The answer is ready: earlier middleware may add headers, and Koa may send it. */
  async deliver(): Promise<void> {
    // Compression would drain a stream into a body of its own, which cannot be told from a late one.
    const { response } = this.ctx;
    if (response.body instanceof Readable) response.body = await buffer(response.body);
    this.takeover.access = 'deliver';
  }

  /** There is no answer, so the application's error handling needs the original back. */
  withdraw(): void {
    this.takeover.access = 'everything';
    Reflect.deleteProperty(this.original.response, 'body');
  }
}
