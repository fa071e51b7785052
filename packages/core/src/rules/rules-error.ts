/** The keys and indexes that lead to a value, starting at the resource's name. */
export type Path = readonly (string | number)[];

/** One thing wrong with the rules. */
export interface Problem {
  readonly path: Path;
  /** The cause and the fix. */
  readonly message: string;
}

const PROBLEMS_SHOWN = 10;

/** Rules that cannot be used. Nothing was changed. */
export class RulesError extends Error {
  override readonly name: string = 'RulesError';

  constructor(readonly problems: readonly Problem[]) {
    const lines = problems
      .slice(0, PROBLEMS_SHOWN)
      .map(({ path, message }) => `${formatPath(path)}: ${message}`);
    if (problems.length > lines.length) lines.push(`and ${problems.length - lines.length} more`);
    super(lines.join('\n'));
  }
}

/** Writes a path as it would be typed: `rules["GET /a"].rate[0].limit`. */
export function formatPath(path: Path): string {
  const steps = path.map((key) =>
    typeof key === 'string' && /^[a-z_]\w*$/i.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`,
  );
  return `rules${steps.join('')}`;
}
