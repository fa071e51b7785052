import type { Priority } from '../rules/policy';
import type { Backlog } from './backlog';

/** A healthy loop works off a burst, a cold start or the calls held up by a pause in less than this. */
const PATIENCE_MS = 700;
/** There is less doubt when the turns of the loop swell. */
const SWELLING_PATIENCE_MS = 350;
/** And hardly any when they swell while this many calls pile up unfinished. */
const PILE = 100;
/** A few heavy calls that chance put together are no overload, unless they last very long. */
const FEW_PIECES = 25;
const MOST_PATIENCE_MS = 2500;
/** The span over which the cost of a call and the demand are measured. */
const WINDOW_MS = 500;
/** Shedding ends once all the calls offered would fit in this share of the loop's time. */
const CALM_DEMAND = 0.85;
/** Calls are booked a little under their cost: a loop that falls behind catches up, but idle time is lost. */
const PACE = 0.95;
/** Critical calls pass while it catches up. If that takes long, they are booked over their cost. */
const CATCH_UP_MS = 400;
const CATCH_UP_PACE = 1.3;
/** The work that may be admitted ahead of time. Less would leave the loop idle between random arrivals. */
const LEAD_MS = 40;
const LEAD_CALLS = 4;
const CRITICAL_LEAD_MS = 120;
/** While shedding, a loop that is this far behind takes nothing more until it has caught up. */
const BEHIND_MS = 150;
const CRITICAL_BEHIND_MS = 1500;
/** Low calls are refused for this long after any other call was. */
const GIVE_WAY_MS = 250;

/**
 * Decides which calls an event loop can take. It admits everything until the loop stays behind. Then it learns
 * what a call costs, admits calls at the pace that fills the loop, and lets it catch up whenever it falls behind.
 */
export class LoopLaw {
  shedding = false;
  /** The loop's time for each admitted call, the refusals around it included. */
  private costMs = 0;
  /** When the work admitted so far should be done. */
  private bookedUntil = 0;
  private othersRefusedAt = -Infinity;
  private windowStart = -Infinity;
  private spareAtStart = 0;
  private admitted = 0;
  private refused = 0;

  constructor(private readonly loop: Backlog) {}

  /** Follows each observation of the loop. */
  update(now: number): void {
    const { clearedAt, behindMs } = this.loop;
    if (this.shedding) {
      // Only when the loop has caught up has all the window's work been paid for.
      if (clearedAt - this.windowStart >= WINDOW_MS) this.closeWindow(now);
    } else if (clearedAt > this.windowStart) this.openWindow(now);
    else if (behindMs > this.patienceMs()) {
      this.shedding = true;
      this.costMs = behindMs / Math.max(1, this.admitted);
      this.bookedUntil = now;
    }
  }

  /** Whether to refuse a call. A refusal is counted. */
  refuses(now: number, priority: Priority): boolean {
    if (!this.shedding || this.hasRoom(now, priority)) return false;
    this.refused++;
    if (priority !== 'low') this.othersRefusedAt = now;
    return true;
  }

  admit(now: number): void {
    this.admitted++;
    if (!this.shedding) return;
    const pace = this.loop.behindMs < CATCH_UP_MS ? PACE : CATCH_UP_PACE;
    this.bookedUntil = Math.max(this.bookedUntil, now) + pace * this.costMs;
  }

  private patienceMs(): number {
    const { swelling, unfinished, pieceMs } = this.loop;
    if (swelling && unfinished >= PILE) return BEHIND_MS;
    const heavyMs = Math.min(MOST_PATIENCE_MS, FEW_PIECES * pieceMs);
    return Math.max(swelling ? SWELLING_PATIENCE_MS : PATIENCE_MS, heavyMs);
  }

  private hasRoom(now: number, priority: Priority): boolean {
    const { behindMs } = this.loop;
    const booked = this.bookedUntil - now;
    const lead = Math.max(LEAD_MS, LEAD_CALLS * this.costMs);
    if (priority === 'critical') return booked < lead + CRITICAL_LEAD_MS && behindMs < CRITICAL_BEHIND_MS;
    if (priority === 'normal') return booked < lead && behindMs < BEHIND_MS;
    return booked < lead / 2 && behindMs < BEHIND_MS / 3 && now - this.othersRefusedAt > GIVE_WAY_MS;
  }

  private closeWindow(now: number): void {
    const { admitted, refused } = this;
    const length = now - this.windowStart;
    const busyMs = Math.max(0, length - (this.loop.spareMs - this.spareAtStart));
    if (admitted > 0) this.costMs = busyMs / admitted;
    this.shedding = (admitted + refused) * this.costMs > CALM_DEMAND * length;
    this.openWindow(now);
  }

  private openWindow(now: number): void {
    this.windowStart = now;
    this.spareAtStart = this.loop.spareMs;
    this.admitted = this.refused = 0;
  }
}
