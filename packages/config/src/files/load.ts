import { RulesError } from 'spillway';
import type { Rules } from 'spillway';
import { isRecord, validateRules } from 'spillway/internal/core';
import { Outline } from './outline';
import { RulesFileError } from './rules-file-error';
import { fileOf, readSource } from './source';
import type { Source } from './source';
import { parse } from './syntax';

/** Hands a file's data to `use`, which validates it, and places that function's complaints in the file. */
type UseRules = <T>(use: (data: Rules) => T) => T;

/**
 * Reads rules from a YAML or JSON file.
 * @throws {RulesFileError} with the line and cause of each problem.
 */
export async function loadRules(path: string | URL): Promise<Rules> {
  const useRules = await parseRules(await readSource(fileOf(path, 'loadRules')));
  return useRules(validateRules);
}

export async function parseRules(source: Source): Promise<UseRules> {
  const outline = new Outline(source, await parse(source));
  const data = outline.read();
  if (isRecord(data) && typeof data.$schema === 'string') delete data.$schema;
  return (use) => {
    try {
      return use(data as Rules);
    } catch (error) {
      if (!(error instanceof RulesError)) throw error;
      const problems = error.problems
        .map(({ path, message }) => source.problem(outline.offsetOf(path), message, path))
        .toSorted((a, b) => a.line! - b.line!);
      throw new RulesFileError(source.file, problems);
    }
  };
}
