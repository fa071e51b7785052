import type { Request, RequestHandler } from 'express';

interface Customer {
  readonly name: string;
  readonly plan: 'free' | 'paid';
  readonly password: string;
  readonly apiKey: string;
}

/** A real shop keeps these in a database, with the secrets hashed. */
const CUSTOMERS: readonly Customer[] = [
  { name: 'hobbyist', plan: 'free', password: 'open-sesame', apiKey: 'free-key' },
  { name: 'wholesaler', plan: 'paid', password: 'open-sesame', apiKey: 'paid-key' },
];

/** Rules count by the customer that a key proves, so an invented key gets no counter of its own. */
export function customerOf(req: Request): Customer | undefined {
  return CUSTOMERS.find(({ apiKey }) => apiKey === req.get('X-Api-Key'));
}

export const requireCustomer: RequestHandler = (req, res, next) => {
  if (customerOf(req) === undefined) res.status(401).json({ error: 'Send a valid X-Api-Key' });
  else next();
};

export const login: RequestHandler = (req, res) => {
  const customer = CUSTOMERS.find(
    ({ name, password }) => name === req.body?.name && password === req.body?.password,
  );
  if (customer === undefined) res.status(401).json({ error: 'Wrong name or password' });
  else res.json({ apiKey: customer.apiKey });
};
