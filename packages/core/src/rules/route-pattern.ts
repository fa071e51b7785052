/** A resource name that stands for requests: an optional method and a path. */
export interface RoutePattern {
  readonly method: string | undefined;
  /** Literal text, or `:name` for a parameter. */
  readonly segments: readonly string[];
  /** Whether the path ends in `/*`, which matches the path before it and everything below. */
  readonly wildcard: boolean;
}

const PATTERN = /^(?:([A-Z][A-Z-]*) )?(\/.*)$/s;
const NEAR_MISS = /^\s*(get|head|post|put|patch|delete|options)?(?:\s*|:)(\/(?!\/).*|\*)$/is;
const PARAMETER = /^:[A-Za-z_$][\w$]*$/;

/** Reads a resource name as a route pattern, if it is one. */
export function parseRoutePattern(name: string): RoutePattern | undefined {
  const parts = PATTERN.exec(name);
  if (parts === null) return undefined;
  const segments = parts[2].split('/').filter((segment) => segment !== '');
  const wildcard = segments.at(-1) === '*';
  return { method: parts[1], segments: wildcard ? segments.slice(0, -1) : segments, wildcard };
}

/** Says why a name that is meant as a route pattern would match no request. */
export function routePatternProblem(name: string): string | undefined {
  const pattern = parseRoutePattern(name);
  if (pattern === undefined) {
    const near = NEAR_MISS.exec(name);
    if (near === null) return undefined;
    const path = near[2] === '*' ? '/*' : near[2];
    return `is not a route pattern. Write '${near[1] ? `${near[1].toUpperCase()} ` : ''}${path}'`;
  }
  if (pattern.method === 'ALL' || pattern.method === 'ANY')
    return 'leave the method out to match every method';
  return pattern.segments.map(segmentProblem).find((message) => message !== undefined);
}

function segmentProblem(segment: string): string | undefined {
  if (PARAMETER.test(segment)) return undefined;
  if (segment.includes('*'))
    return "'*' can only be the whole last segment, as in '/api/*'. Use ':name' for one segment";
  if (segment.startsWith(':') || /[{}]/.test(segment)) {
    return `a parameter is a whole segment with a plain name, as in '/users/:id', not '${segment}'`;
  }
  if (/[?#\s]/.test(segment)) {
    return "a path holds no spaces, query or fragment. Match a query with when: { 'query.name': value }";
  }
  return undefined;
}
