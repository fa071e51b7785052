import { answers } from './answers';
import { attributes } from './attributes';
import type { Driver } from './driver';
import { apps } from './fixture';
import { lifetimes } from './lifetimes';
import { outcomes } from './outcomes';
import { patterns } from './patterns';

/** What every adapter must do alike. */
export function conformance(driver: Driver) {
  const start = apps(driver);
  describe('route patterns', () => patterns(start));
  describe('attributes', () => attributes(start, driver));
  describe('answers', () => answers(start));
  describe('outcomes', () => outcomes(start));
  describe('slots and timeouts', () => lifetimes(start));
}
