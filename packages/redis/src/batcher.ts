import type { Courier } from './courier';
import { JUDGE } from './lua/judge';
import { readReply, writeRequest } from './wire';
import type { Job } from './wire';

/**
 * A batch goes as soon as it has this many claims. Redis then works on one while this process prepares the
 * next, and no script holds Redis for long. The request counts like jobs in one byte.
 */
const FULL = 32;

interface Batch {
  readonly slot: number;
  readonly jobs: Job[];
  readonly keys: string[];
  due: number;
}

/** Gathers the jobs of one turn of the event loop into one script call for each slot. */
export class Batcher {
  private filling: Batch[] = [];
  private scheduled = false;

  constructor(
    private readonly courier: Courier,
    private readonly onFailure: (error: Error, key: string) => void,
  ) {}

  /** `due` is for a job that has used up some of its timeout already. */
  add(job: Job, slot: number, due = Infinity): void {
    let batch = this.filling.find((other) => other.slot === slot);
    if (batch === undefined)
      this.filling.push((batch = { slot, jobs: [], keys: [], due: this.courier.due() }));
    batch.jobs.push(job);
    for (const name of job.names) batch.keys.push(name);
    if (due < batch.due) batch.due = due;
    if (batch.keys.length >= FULL || this.filling.length >= FULL) return this.flush();
    if (this.scheduled) return;
    this.scheduled = true;
    // With nothing on its way there is nothing to gain by waiting for the rest of the turn.
    if (this.courier.idle) process.nextTick(this.onSchedule);
    else setImmediate(this.onSchedule);
  }

  flush(): void {
    const batches = this.filling;
    this.filling = [];
    for (const batch of batches) this.send(batch);
  }

  private readonly onSchedule = (): void => {
    this.scheduled = false;
    this.flush();
  };

  private send({ slot, jobs, keys, due }: Batch): void {
    const done = (outcome: Buffer | Error): void => {
      const answered = Buffer.isBuffer(outcome);
      if (answered) readReply(jobs, outcome);
      else this.onFailure(outcome, keys[0]);
      for (const job of jobs) job.done(answered);
    };
    this.courier.send({ script: JUDGE, slot, keys, args: [writeRequest(jobs, keys.length)], due, done });
  }
}
