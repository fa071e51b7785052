import { createHmac, randomBytes } from 'node:crypto';
import { isIP } from 'node:net';

/** A path can hold a token, so a parameter is shown only if both its name and its value are a plain id's. */
const ID_NAME = /^param\.(id|sku|slug|\w+(Id|_id))$/;
const ID_VALUE = /^([a-z]{1,12}-?)?\d{0,10}$/;

/** A key this long is the core's digest of a longer one. */
const DIGEST_LENGTH = 129;

function isHarmless(attribute: string, value: string): boolean {
  // An application may supply its own `ip`, and fall back on a key.
  if (attribute === 'ip') return isIP(value.split('/')[0]) !== 0;
  return attribute === 'method' || attribute === 'entry' || (ID_NAME.test(attribute) && ID_VALUE.test(value));
}

/** Hides values that may be secrets. Equal values get equal masks, so a key can be followed across the page. */
export class Mask {
  /** Without a secret, a mask could be checked against guesses. */
  private readonly secret = randomBytes(32);
  private readonly revealed: ReadonlySet<string>;

  constructor(reveal: readonly string[]) {
    this.revealed = new Set(reveal);
  }

  value(attribute: string, value: string): string {
    return isHarmless(attribute, value) || this.revealed.has(attribute) ? value : this.hide(value);
  }

  /** A counter's key, given the attributes it is made of. If those are not known, all of it is hidden. */
  key(per: readonly string[] | undefined, key: string): string {
    if (per === undefined || key.length >= DIGEST_LENGTH) return this.hide(key);
    const values = per.length > 1 && key !== '' ? (JSON.parse(key) as string[]) : [key];
    return per
      .map((name, index) => `${name} ${values[index] ? this.value(name, values[index]) : '(none)'}`)
      .join(', ');
  }

  private hide(value: string): string {
    return `•••${createHmac('sha256', this.secret).update(value).digest('hex').slice(0, 6)}`;
  }
}
