import { MetadataScanner } from '@nestjs/core';
import { Courier, RearGuard } from '../enhancers';
import type { Host } from '../host';
import type { RouteMark } from '../http/platform';
import {
  answersItself,
  appendRequest,
  disguise,
  GUARDS,
  INTERCEPTORS,
  isAsync,
  transportOf,
} from '../nest-metadata';
import type { Callable, Transport } from '../nest-metadata';
import { ENHANCER, HOST, ROUTE, WRAPPER } from '../tokens';
import { overlay, settingsOf } from './declarations';
import type { Settings } from './declarations';

/** A decorated method of one class. It is the same in every app. */
export interface Site {
  readonly prototype: Record<string, unknown>;
  readonly key: string;
  /** `Class.method`. */
  readonly label: string;
  readonly settings: Settings;
  readonly transport: Transport | undefined;
  readonly wrapper: Callable;
  /** The method as it was written, with other decorators' wrappers. */
  readonly inner: Callable;
  /** For an HTTP route: where among its arguments the request is. */
  readonly requestIndex: number | undefined;
}

type Wrapping = Pick<Site, 'wrapper' | 'inner'>;

const LIFECYCLE_HOOKS =
  /^(onModule(Init|Destroy)|onApplication(Bootstrap|Shutdown)|beforeApplicationShutdown)$/;

/**
 * Readies a class for any app, and returns its decorated methods. What it leaves on the class holds no state
 * and is put there once.
 */
export function instrument(object: object, className: string): Site[] {
  const prototype = object as Record<string, Callable>;
  const type = object.constructor;
  const keys = new MetadataScanner().getAllMethodNames(prototype);
  const ofClass = settingsOf(prototype, className);
  const ofMethods = keys.map((key) => settingsOf(prototype, `${className}.${key}`, key));
  const fallbacks = [ofClass, ...ofMethods].map((settings) => settings?.fallback);
  const hasHandlers = keys.some((key) => transportOf(prototype[key]));

  return keys.flatMap((key, index) => {
    const transport = transportOf(prototype[key]);
    const covered = hasHandlers ? transport : !LIFECYCLE_HOOKS.test(key) && !fallbacks.includes(key);
    const settings = overlay(covered ? ofClass : undefined, ofMethods[index]);
    if (transport === 'http') markRoute(prototype, key, settings);
    if (Object.keys(settings).length === 0) return [];
    const wrapping = wrap(prototype, key);
    if (transport !== undefined && transport !== 'http') append(INTERCEPTORS, new Courier(), prototype[key]);
    const requestIndex = transport === 'http' ? appendRequest(type, key) : undefined;
    return { prototype, key, label: `${className}.${key}`, settings, transport, requestIndex, ...wrapping };
  });
}

/** Any route may come under a pattern, decorated or not. */
function markRoute(prototype: Record<string, Callable>, key: string, { skip, priority }: Settings): void {
  const handler = prototype[key];
  // Subclasses share an inherited handler, so the mark must hold for all of them.
  const known = Reflect.getMetadata(ROUTE, handler) as RouteMark | undefined;
  const mark: RouteMark = {
    overrules: (known?.overrules ?? false) || skip === true || priority !== undefined,
    outlivesItsPromise:
      known?.outlivesItsPromise ?? (answersItself(prototype.constructor, key) && !isAsync(handler)),
  };
  Reflect.defineMetadata(ROUTE, mark, handler);
  append(GUARDS, new RearGuard(), handler);
}

function append(kind: string, enhancer: object, handler: Callable): void {
  const others = ((Reflect.getMetadata(kind, handler) ?? []) as object[]).filter(
    (other) => !(ENHANCER in other),
  );
  Reflect.defineMetadata(kind, [...others, enhancer], handler);
}

/**
 * An inherited handler is wrapped where it is defined, because Nest orders routes by where it finds them.
 * Any other method is wrapped in the subclass, because its base may be another library's, such as EventEmitter.
 */
function wrap(prototype: Record<string, Callable>, key: string): Wrapping {
  if (!Object.hasOwn(prototype, key) && transportOf(prototype[key]))
    return wrap(Object.getPrototypeOf(prototype) as typeof prototype, key);
  const known = Reflect.getMetadata(WRAPPER, prototype, key) as Wrapping | undefined;
  if (known?.wrapper === prototype[key] || Reflect.hasOwnMetadata(WRAPPER, prototype, key)) return known!;

  const inner = prototype[key];
  function wrapper(this: unknown, ...args: unknown[]): unknown {
    const instance = this as { [HOST]?: Host } | undefined;
    const method = instance?.[HOST]?.methodOf(instance.constructor, key);
    // Called through `super`, it is inside the subclass's wrapper already.
    return method?.site.wrapper === wrapper ? method.call(instance!, args) : inner.apply(this, args);
  }
  Object.defineProperty(prototype, key, {
    value: disguise(wrapper, inner, key),
    writable: true,
    configurable: true,
  });
  Reflect.defineMetadata(WRAPPER, { wrapper, inner }, prototype, key);
  return { wrapper, inner };
}
