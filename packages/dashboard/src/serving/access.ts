import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { Runtime } from 'spillway/internal/core';

/** Whether a request may see the data. It never throws. */
type AccessCheck<Req> = (req: Req) => boolean | Promise<boolean>;

/** No rule limits guesses at the token, so its length has to. */
const SAFE_TOKEN_LENGTH = 16;

/** Digests are all of one length, so comparing them tells nothing of the token's. */
function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

export function tokenCheck(token: string, events: Runtime['events']): AccessCheck<IncomingMessage> {
  if (token.length < SAFE_TOKEN_LENGTH) {
    events.warn(
      'SPILLWAY_WEAK_TOKEN',
      `The dashboard's token is short enough to guess. Use ${SAFE_TOKEN_LENGTH} random characters or more.`,
    );
  }
  const expected = digest(token);
  return (req) => {
    // Never from the query, which access logs keep.
    const given = /^Bearer +(\S+)$/i.exec(req.headers.authorization ?? '')?.[1] ?? '';
    return timingSafeEqual(digest(given), expected);
  };
}

export function authorizeCheck<Req>(
  authorize: (req: Req) => unknown,
  events: Runtime['events'],
): AccessCheck<Req> {
  const code = 'SPILLWAY_AUTHORIZE_FAILED';
  return async (req) => {
    try {
      const answer = await authorize(req);
      if (answer && answer !== true) {
        events.warn(
          code,
          "The dashboard's authorize gave no boolean, so it denied. Return true to let a viewer in.",
        );
      }
      return answer === true;
    } catch (error) {
      events.warn(code, "The dashboard's authorize threw, so it denied. Catch errors inside it.", error);
      return false;
    }
  };
}
