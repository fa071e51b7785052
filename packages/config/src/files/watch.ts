import { resolve } from 'node:path';
import type { Spillway } from 'spillway';
import { registryOf } from 'spillway/internal/core';
import { looksCutOff, looksUnfinished } from './cut-off';
import { parseRules } from './load';
import { Poller } from './poller';
import type { Change, Reading } from './poller';
import { fileOf, readSource, Source } from './source';

/** Keeps a Spillway's rules in step with a file. */
export interface RulesWatcher {
  /** Stops watching, as `spillway.close()` also does. The rules stay in force. */
  close(): Promise<void>;
}

const QUIET_MS = 500;
const SLOW_WRITER_QUIET_MS = 5000;

const CUT_OFF =
  'stops in the middle of a line, as if half-written. If it is complete, end it with a line break';

/**
 * Puts the rules of a YAML or JSON file in force, and again after each edit. An edit that cannot be used
 * leaves the last good rules in force, and gives the warning `SPILLWAY_RULES_FILE`.
 * @throws {RulesFileError} if the file cannot be used at the start.
 */
export async function watchRules(spillway: Spillway, path: string | URL): Promise<RulesWatcher> {
  const { runtime } = registryOf(spillway, 'watchRules');
  // Resolved now, in case the working directory changes.
  const file = resolve(fileOf(path, 'watchRules'));
  const poller = new Poller(file, prepare);
  const forget = runtime.onClose(close);
  let closed = false;
  let lastGood = '';
  let lastSeen = '';
  /** True until the first rules are in force, and after each save that could not be used. */
  let isBroken = true;

  /** Parses now, and returns the step that puts the rules in force. */
  async function stage(reading: Reading): Promise<() => void> {
    if (!(reading instanceof Source)) throw reading;
    const { text } = reading;
    if (looksCutOff(text, lastGood)) throw reading.error(text.length, CUT_OFF);
    // A repair is applied even if it changes nothing, so that the 'rules' event follows the warning.
    if (text === lastGood && !isBroken) return () => {};
    const useRules = await parseRules(reading);
    return () => {
      if (!closed) useRules((rules) => spillway.setRules(rules));
      lastGood = text;
      isBroken = false;
    };
  }

  async function prepare(reading: Reading): Promise<Change> {
    // JSON is never valid until it is whole.
    const text = reading instanceof Source && !reading.isJson ? reading.text : '';
    const quietMs = looksUnfinished(text, lastSeen, lastGood) ? SLOW_WRITER_QUIET_MS : QUIET_MS;
    lastSeen = text;
    const commit = await stage(reading).catch((error: unknown) => () => report(error));
    const apply = (): void => {
      try {
        commit();
      } catch (error) {
        report(error);
      }
    };
    return { quietMs, apply };
  }

  function report(error: unknown): void {
    isBroken = true;
    const message = `${(error as Error).message}\nThe last good rules stay in force.`;
    if (!closed) runtime.events.report({ code: 'SPILLWAY_RULES_FILE', message, error });
  }

  async function close(): Promise<void> {
    closed = true;
    poller.stop();
    forget();
  }

  try {
    const commit = await stage(await readSource(file));
    commit();
  } catch (error) {
    await close();
    throw error;
  }
  poller.start();
  return { close };
}
