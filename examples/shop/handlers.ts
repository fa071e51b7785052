import { setTimeout as sleep } from 'node:timers/promises';
import type { ErrorRequestHandler, Request, RequestHandler } from 'express';
import { signalOf } from 'spillway/express';

const PRODUCTS = [
  { id: '1', name: 'Kettle', price: 39 },
  { id: '2', name: 'Teapot', price: 24 },
  { id: '42', name: 'Towel', price: 12 },
];

/** Reads a whole number from the query. Anything else is the client's error. */
function countIn(req: Request, name: string, usual: number, most: number): number {
  const count = Number(req.query[name] ?? usual);
  if (Number.isInteger(count) && count >= 1 && count <= most) return count;
  throw Object.assign(new Error(`${name} must be a whole number from 1 to ${most}`), { status: 400 });
}

export function rowsOf(req: Request): number {
  return countIn(req, 'rows', 1000, 100_000);
}

export const showProduct: RequestHandler = (req, res) => {
  const product = PRODUCTS.find(({ id }) => id === req.params.id);
  if (product === undefined) res.status(404).json({ error: 'No such product' });
  else res.json(product);
};

export const search: RequestHandler = (req, res) => {
  const words = typeof req.query.q === 'string' ? req.query.q.toLowerCase() : '';
  res.json(PRODUCTS.filter(({ name }) => name.toLowerCase().includes(words)));
};

export const exportOrders: RequestHandler = (req, res) => {
  res.json({ exported: rowsOf(req) });
};

/** Stands in for a query that takes 10 ms for each day, and stops once nobody waits for it. */
export const report: RequestHandler = async (req, res) => {
  const days = countIn(req, 'days', 7, 365);
  await sleep(10 * days, undefined, { signal: signalOf(req) });
  res.json({ days, orders: 120 * days });
};

export const renderError: ErrorRequestHandler = (error: Error & { status?: number }, req, res, _next) => {
  const { status = 500 } = error;
  // A client that leaves aborts its own work, which is no fault of the shop's.
  if (status >= 500 && !signalOf(req).aborted) console.error(error);
  res.status(status).json({ error: status < 500 ? error.message : 'Something went wrong' });
};
