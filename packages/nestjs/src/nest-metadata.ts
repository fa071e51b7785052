// What Nest's decorators record. The keys are written out because some belong to optional packages.

export const GUARDS = '__guards__';
export const INTERCEPTORS = '__interceptors__';
const PARAMETERS = '__routeArguments__';
const PASSTHROUGH = '__responsePassthrough__';

/** Parameters are keyed by `kind:index`. */
const REQUEST_KIND = 0;
const RES_OR_NEXT = /^[12]:/;
const OURS = 'spillway';

type Parameters = Record<string, { index: number; data?: unknown }>;

export type Callable = (this: unknown, ...args: unknown[]) => unknown;

export type Transport = 'http' | 'graphql' | 'ws' | 'rpc';

/** How Nest calls a method, if it does. A field resolver has no guards by default, so it is like any other method. */
export function transportOf(method: Callable): Transport | undefined {
  const has = (key: string): boolean => Reflect.getMetadata(key, method) !== undefined;
  if (has('path') && has('method')) return 'http';
  if (has('websockets:message_mapping')) return 'ws';
  if (has('microservices:handler_type')) return 'rpc';
  return has('graphql:resolver_type') && !has('graphql:resolve_property') ? 'graphql' : undefined;
}

function parametersOf(type: object, key: string): Parameters {
  return (Reflect.getMetadata(PARAMETERS, type, key) ?? {}) as Parameters;
}

/** Whether a route has plain `@Res()` or `@Next()`, so that Nest does not send what it returns. */
export function answersItself(type: object, key: string): boolean {
  const takesResponse = Object.keys(parametersOf(type, key)).some((name) => RES_OR_NEXT.test(name));
  return takesResponse && !Reflect.getMetadata(PASSTHROUGH, type, key);
}

/** Has Nest pass the request after a route's own arguments, and returns its index. It costs far less than an interceptor. */
export function appendRequest(type: object, key: string): number {
  const parameters = parametersOf(type, key);
  const all = Object.values(parameters);
  const index =
    all.find(({ data }) => data === OURS)?.index ?? Math.max(-1, ...all.map((each) => each.index)) + 1;
  const request = { index, data: OURS, pipes: [] };
  Reflect.defineMetadata(PARAMETERS, { ...parameters, [`${REQUEST_KIND}:${index}`]: request }, type, key);
  return index;
}

export function isAsync(method: Callable): boolean {
  return (method as { [Symbol.toStringTag]?: string })[Symbol.toStringTag] === 'AsyncFunction';
}

/** Gives a wrapper the name, properties and metadata by which Nest knows the function inside. */
export function disguise<F extends Callable>(wrapper: F, inner: Callable, name = inner.name): F {
  for (const key of Reflect.getMetadataKeys(inner))
    Reflect.defineMetadata(key, Reflect.getMetadata(key, inner), wrapper);
  Object.defineProperties(wrapper, { name: { value: name }, length: { value: inner.length } });
  return Object.assign(wrapper, inner);
}
