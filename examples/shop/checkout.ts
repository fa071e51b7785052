import { randomUUID } from 'node:crypto';
import type { RequestHandler } from 'express';
import type { Resource } from 'spillway';
import { signalOf } from 'spillway/express';

/** The payment service works, and says no. */
class CardDeclined extends Error {
  readonly status = 402;
}

interface Order {
  readonly id: string;
  readonly card: unknown;
}

async function charge(serviceUrl: string, order: Order, signal: AbortSignal): Promise<string> {
  const response = await fetch(`${serviceUrl}/charges`, {
    method: 'POST',
    // Every attempt has the same key, so a retry never charges twice.
    headers: { 'Content-Type': 'application/json', 'Idempotency-Key': order.id },
    body: JSON.stringify({ card: order.card }),
    signal,
  });
  const body = await response.text();
  if (response.status === 402) throw new CardDeclined('The card was declined');
  if (!response.ok) throw new Error(`The payment service answered ${response.status}`);
  return (JSON.parse(body) as { receipt: string }).receipt;
}

/** Takes an order. If the payment cannot be made now, the order is still taken. */
export function checkout(payments: Resource, serviceUrl: string): RequestHandler {
  return async (req, res) => {
    const order: Order = { id: randomUUID(), card: req.body?.card };
    // The timeout, retries, bulkhead and breaker are all in rules.yaml.
    const receipt = await payments.run(({ signal }) => charge(serviceUrl, order, signal), {
      signal: signalOf(req),
      isFailure: (error) => !(error instanceof CardDeclined),
      fallback: () => undefined,
    });
    if (receipt === undefined) res.status(202).json({ order: order.id, payment: 'later' });
    else res.json({ order: order.id, payment: 'paid', receipt });
  };
}
