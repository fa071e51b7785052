// An app may load both builds of this adapter, so these are the same in each.

/** The app's Host: its token, and its property on decorated instances. Nest shows this text if the module is missing. */
export const HOST = Symbol.for('SpillwayModule.forRoot()');
export const OPTIONS = Symbol.for('spillway.nest.options');

/** Metadata of classes and methods: what their decorators said. */
export const DECLARATIONS = Symbol.for('spillway.nest.declarations');
/** Metadata of a route's handler: its `RouteMark`. */
export const ROUTE = Symbol.for('spillway.nest.route');
/** Metadata of a method that has been wrapped: the wrapper. */
export const WRAPPER = Symbol.for('spillway.nest.wrapper');
/** Marks the enhancers that are added to handlers. */
export const ENHANCER = Symbol.for('spillway.nest.enhancer');

/** The Passage on a request's visit, and the Message on a handler's arguments. */
export const PASSAGE = Symbol.for('spillway.nest.passage');
export const MESSAGE = Symbol.for('spillway.nest.message');
