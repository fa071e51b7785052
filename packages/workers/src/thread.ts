import Piscina from 'piscina';

const UNCOPIED =
  'The task returned or threw something that cannot be copied out of its thread, such as a function or a DOMException';

/**
 * One thread, replaced whenever it is lost. It is a Piscina of one, because a larger pool does not say which
 * thread has a task, and so not when a stopped task has really ended.
 */
export class Thread {
  private readonly piscina: Piscina;
  /** The error of a thread that failed with no task on it, as one does whose module cannot be loaded. */
  private fault: unknown = undefined;

  constructor(filename: string, onFault: (error: unknown) => void) {
    this.piscina = new Piscina({
      filename,
      minThreads: 1,
      maxThreads: 1,
      idleTimeout: Infinity,
      recordTiming: false,
    });
    this.piscina.on('error', (error) => onFault((this.fault = error)));
  }

  /** Runs one task. If the signal aborts or the thread crashes, it rejects only once the thread has stopped. */
  async run(input: unknown, signal: AbortSignal): Promise<unknown> {
    const { piscina } = this;
    this.fault = undefined;
    const result = piscina.run(input, { signal });
    const [worker] = piscina.threads;
    let onExit!: (code: number) => void;
    const exited = new Promise<number>((resolve) => worker.once('exit', (onExit = resolve)));
    try {
      return await Promise.race([
        result,
        exited.then((code) => Promise.reject(this.fault ?? new Error(`The thread exited with code ${code}`))),
      ]);
    } catch (error) {
      if (!piscina.threads.includes(worker)) await exited;
      // Piscina does not replace a thread that died while loading, and would keep its task queued for the next.
      if (piscina.threads.length === 0) await piscina.destroy();
      throw isBlank(error) ? new Error(UNCOPIED) : error;
    } finally {
      worker.off('exit', onExit);
    }
  }

  /** Resolves once the thread has stopped. */
  stop(): Promise<void> {
    return this.piscina.destroy();
  }
}

/** Some versions of Node copy a DOMException, which is also what a failed copy throws, as `{}`. */
function isBlank(error: unknown): boolean {
  return (
    Object.prototype.toString.call(error) === '[object Object]' && Object.keys(error as object).length === 0
  );
}
