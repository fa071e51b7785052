import type { IncomingMessage } from 'node:http';
import { checkOptionNames, show } from 'spillway/internal/core';

interface WithToken {
  /** The secret that viewers must give. Open the page as `/your/path#token=...`, or type it in there. */
  token: string;
  authorize?: undefined;
}

interface WithAuthorize<Req> {
  /** Decides on each request. Only `true` lets it in, and a throw denies. */
  authorize: (req: Req) => boolean | Promise<boolean>;
  token?: undefined;
}

/** Who may see the dashboard, and what they see. One of `token` and `authorize` is required. */
export type DashboardOptions<Req extends IncomingMessage = IncomingMessage> = (
  WithToken | WithAuthorize<Req>
) & {
  /** Attributes whose values are shown, such as `['plan']`. Addresses and plain ids in paths always are. */
  reveal?: readonly string[];
};

/** What an `Authorization` header carries unchanged. */
const VISIBLE_ASCII = /^[!-~]+$/;

/** What a variable that is not set turns into. */
const UNSET = new Set(['', 'undefined', 'null']);

/** Refuses options that would leave the dashboard open, or shut for good. No message holds the token. */
export function checkOptions(options: unknown = {}): void {
  if (typeof options === 'string')
    throw new TypeError('dashboard() takes its token in an object, as { token }');
  checkOptionNames('dashboard()', options, ['token', 'authorize', 'reveal']);
  const { token, authorize, reveal = [] } = options as Record<string, unknown>;
  if (!Array.isArray(reveal) || reveal.some((name) => typeof name !== 'string')) {
    throw new TypeError(
      `dashboard(): reveal takes attributes' names, as in ['plan'], but got ${show(reveal)}`,
    );
  }
  if (authorize === undefined) return checkToken(token);
  if (token !== undefined)
    throw new TypeError('dashboard() takes token or authorize, but got both. Remove one');
  if (typeof authorize !== 'function') {
    throw new TypeError(
      'dashboard(): authorize must be a function, as in (req) => req.user?.isAdmin === true',
    );
  }
}

function checkToken(token: unknown): void {
  if (typeof token !== 'string' || UNSET.has(token.trim())) {
    throw new TypeError(
      'dashboard() needs a secret token, as text, or an authorize function. ' +
        'If the token comes from an environment variable, check that it is set',
    );
  }
  if (!VISIBLE_ASCII.test(token)) {
    throw new TypeError(
      'dashboard(): token is sent in a header, so it can hold only visible ASCII characters. ' +
        'Remove spaces and line breaks',
    );
  }
}
