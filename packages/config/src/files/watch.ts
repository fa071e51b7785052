import { resolve } from 'node:path';
import type { Spillway } from 'spillway';
import { registryOf } from 'spillway/internal/core';
import { looksCutOff } from './cut-off';
import { useRules } from './load';
import { Poller } from './poller';
import type { Reading } from './poller';
import { fileOf, readSource, Source } from './source';

/** Keeps a Spillway's rules in step with a file. */
export interface RulesWatcher {
  /** Stops watching, as `spillway.close()` also does. The rules stay in force. */
  close(): Promise<void>;
}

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
  const poller = new Poller(file, reload);
  const forget = runtime.onClose(close);
  let closed = false;
  let lastGood = '';
  let isBroken = false;

  async function apply(source: Source): Promise<void> {
    await useRules(source, (rules) => closed || spillway.setRules(rules));
    lastGood = source.text;
    isBroken = false;
  }

  async function reload(reading: Reading): Promise<void> {
    try {
      if (!(reading instanceof Source)) throw reading;
      if (looksCutOff(reading.text, lastGood)) throw reading.error(reading.text.length, CUT_OFF);
      // A repair is applied even if it changes nothing, so that the 'rules' event follows the warning.
      if (isBroken || reading.text !== lastGood) await apply(reading);
    } catch (error) {
      isBroken = true;
      const message = `${(error as Error).message}\nThe last good rules stay in force.`;
      if (!closed) runtime.events.report({ code: 'SPILLWAY_RULES_FILE', message, error });
    }
  }

  async function close(): Promise<void> {
    closed = true;
    poller.stop();
    forget();
  }

  try {
    await apply(await readSource(file));
  } catch (error) {
    await close();
    throw error;
  }
  poller.start();
  return { close };
}
