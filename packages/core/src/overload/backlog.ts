/** One turn with no call proves little: it may have accepted a connection, or served an exempt route. */
const EMPTY_TURNS = 3;
/** A loop that stays busy this long, while no call starts or ends, is busy with something else. */
const FOREIGN_MS = 200;
/** A turn that takes less than this for each refusal may be busy with the refusals themselves. */
const REFUSAL_MS = 2;
const FULL_TURN = 8;

/**
 * Tells how long the event loop has been behind. Requests wait in the kernel where no stopwatch sees them,
 * so the only proof that none waits is a loop that finds nothing to do.
 */
export class Backlog {
  /** When no call was last waiting. */
  clearedAt = -Infinity;
  /** The time so far that the loop could have given to more calls. */
  spareMs = 0;
  /** The calls that started since it cleared, less those that ended. */
  unfinished = 0;
  /** The longest time between two observations since it cleared: a pause, rather than load. */
  private pauseMs = 0;
  /** The sum of the squares of the other such times. */
  private squares = 0;
  private seenAt = NaN;
  private idleMs = NaN;
  private turnStart = NaN;
  private turnCalls = 0;
  private lastTurnCalls = 0;
  private turnGrew = false;
  private emptyTurns = 0;
  /** Whether a call has started or ended in this turn, and the end of the last turn in which one did. */
  private worked = false;
  private workedAt = -Infinity;
  /** The length of a turn with no calls' work in it, while other work keeps the loop from ever idling. */
  private foreignMs = 0;

  /** How long it has been behind, leaving out one pause. */
  get behindMs(): number {
    return this.seenAt - this.clearedAt - this.pauseMs;
  }

  /** How long the piece of work lasted that a random moment of that time fell in. */
  get pieceMs(): number {
    return this.squares / this.behindMs || 0;
  }

  /** Whether turns hold many calls, and more each time. After a burst or a pause they hold fewer. */
  get swelling(): boolean {
    return this.lastTurnCalls >= FULL_TURN && (this.turnGrew || this.turnCalls > this.lastTurnCalls);
  }

  /** `idleMs` is all the time that the loop has spent waiting for events. */
  observe(now: number, idleMs: number): void {
    if (idleMs === this.idleMs) {
      const gap = now - this.seenAt;
      // With many calls under way, the time between two observations holds pieces of several.
      this.squares += Math.min(this.pauseMs, gap) ** 2 / Math.max(1, this.unfinished / 4);
      this.pauseMs = Math.max(this.pauseMs, gap);
    } else {
      this.clear(now, idleMs - this.idleMs || 0);
      this.idleMs = idleMs;
      this.foreignMs = 0;
      this.turnStart = NaN;
    }
    this.seenAt = now;
  }

  noteCall(): void {
    this.turnCalls++;
  }

  /** A call has started (1) or ended (-1). */
  noteWork(change: 1 | -1): void {
    this.unfinished += change;
    this.worked = true;
  }

  /** Follows an observation at the end of a turn of the loop. */
  endTurn(): void {
    const now = this.seenAt;
    const length = now - this.turnStart || 0;
    if (this.worked) this.workedAt = now;
    this.emptyTurns = this.turnCalls === 0 ? this.emptyTurns + 1 : 0;
    const quiet = now - Math.max(this.workedAt, this.clearedAt) > FOREIGN_MS;
    if (quiet && length > REFUSAL_MS * (this.turnCalls + 1)) this.foreignMs = length;

    if (this.emptyTurns >= EMPTY_TURNS) this.clear(now, length);
    else if (length > this.foreignMs / 2 && length < this.foreignMs * 3)
      this.clear(now, Math.min(length, this.foreignMs));
    this.turnStart = now;
    this.turnGrew = this.turnCalls > this.lastTurnCalls;
    this.lastTurnCalls = this.turnCalls;
    this.turnCalls = 0;
    this.worked = false;
  }

  /** Turns go unwatched from now on, so the next one to end has no known start. */
  skipTurns(): void {
    this.turnStart = NaN;
    this.emptyTurns = this.turnCalls = this.lastTurnCalls = 0;
  }

  private clear(now: number, spareMs: number): void {
    this.clearedAt = now;
    this.pauseMs = this.squares = this.unfinished = 0;
    this.spareMs += spareMs;
  }
}
