import type { Runtime } from 'spillway/internal/core';
import { Thread } from './thread';

/** A resource's threads. It has no queue: admission lets in no more tasks than there are threads. */
export class Pool {
  private readonly threads: readonly Thread[];
  private readonly idle: Thread[];
  private readonly tasks = new Set<Promise<unknown>>();
  private closing: Promise<void> | undefined = undefined;

  constructor(
    { events }: Runtime,
    private readonly name: string,
    path: string,
    size: number,
  ) {
    const warn = (error: unknown): void =>
      events.warn(
        'SPILLWAY_WORKER_FAILED',
        `A thread of ${name} failed outside a task. Check that ${path} loads.`,
        error,
      );
    this.threads = Array.from({ length: size }, () => new Thread(path, warn));
    this.idle = [...this.threads];
  }

  get closed(): boolean {
    return this.closing !== undefined;
  }

  throwIfClosed(): void {
    if (this.closed) throw new Error(`${this.name}: its worker pool is closed`);
  }

  async run(input: unknown, signal: AbortSignal): Promise<unknown> {
    this.throwIfClosed();
    signal.throwIfAborted();
    const thread = this.idle.pop()!;
    const task = thread.run(input, signal);
    this.tasks.add(task);
    try {
      return await task;
    } catch (error) {
      this.throwIfClosed();
      throw error;
    } finally {
      this.tasks.delete(task);
      this.idle.push(thread);
    }
  }

  /** Stops every thread, and also waits for those that a timeout is already stopping. */
  close(): Promise<void> {
    return (this.closing ??= Promise.allSettled([
      ...this.threads.map((thread) => thread.stop()),
      ...this.tasks,
    ]).then(() => {}));
  }
}
