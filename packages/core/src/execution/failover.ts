import { admit } from '../admission/admit';
import type { Call } from '../admission/call';
import type { Entrance } from '../admission/plan';
import type { Refusal } from '../admission/refusal';
import { Ticket } from '../admission/ticket';
import { show } from '../rules/hints';

/** A replica's refusal is not the call's, so it is not reported unless every replica refuses. */
class ReplicaTicket extends Ticket {
  override refuse(refusal: Refusal): Refusal {
    return refusal;
  }
}

/** Takes one call through its replicas in order, starting with the first. */
export class Failover {
  /** The replica of the latest attempt. */
  target: string | undefined = undefined;
  private next = 0;

  constructor(private readonly targets: readonly string[]) {
    if (!Array.isArray(targets) || targets.length === 0) {
      throw new TypeError(`targets must be a list of one or more replicas, but got ${show(targets)}`);
    }
  }

  /** Admits the call to the next replica that takes it. If none does, the refusal is the one that ends first. */
  async admit(entrance: Entrance, call: Call): Promise<Ticket | Refusal> {
    let soonest: Refusal | undefined;
    for (let tried = 0; tried < this.targets.length; tried++) {
      this.target = this.targets[this.next++ % this.targets.length];
      const attributes = { ...call.attributes, target: this.target };
      const answer = await admit(new ReplicaTicket(entrance, { ...call, attributes }, true));
      if (answer.ok) return answer;
      if (soonest === undefined || answer.retryAfterMs < soonest.retryAfterMs) soonest = answer;
    }
    entrance.plan.report(soonest!, false);
    return soonest!;
  }
}
