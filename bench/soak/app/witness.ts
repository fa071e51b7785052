import type { Spillway } from 'spillway';
import { now, Tally } from '../protocol';
import type { Findings, Span } from '../protocol';
import { Flood } from './flood';
import { StallWatch } from './stall-watch';

const HEAP_SAMPLES = 20;

function heapBytes(): number {
  // The second collection waits until the first has freed its array buffers.
  gc!();
  gc!();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** Watches one app from the inside. */
export class Witness {
  private readonly events = new Tally();
  private readonly outages: Span[] = [];
  private readonly rejections: string[] = [];
  private readonly heap: number[] = [];
  private readonly flood: Flood;
  private watches: { turns: StallWatch; callbacks: StallWatch } | undefined = undefined;

  constructor(
    private readonly spillway: Spillway,
    name: string,
  ) {
    const { events, outages } = this;
    this.flood = new Flood(spillway, name);
    process.on('unhandledRejection', (reason) => this.rejections.push(String(reason)));
    spillway
      .on('refused', ({ reason }) => events.add(`refused ${reason}`))
      .on('breaker', ({ resource, state }) => events.add(`breaker ${resource} ${state}`))
      .on('rules', () => events.add('rules'))
      .on('warning', ({ code }) => events.add(`warning ${code}`))
      .on('store', ({ state }) => {
        if (state === 'down') outages.push({ from: now(), to: Infinity });
        else outages.at(-1)!.to = now();
      });
  }

  /** Floods the app with keys, and from now on watches its heap and its event loop. */
  async watchFlood(keys: number, durationMs: number): Promise<void> {
    const { turns, callbacks } = (this.watches = {
      turns: new StallWatch('turn'),
      callbacks: new StallWatch('callback'),
    });
    const sample = (): void => turns.excuse(() => callbacks.excuse(() => this.heap.push(heapBytes())));
    const sampler = setInterval(sample, durationMs / (HEAP_SAMPLES + 0.5));
    await this.flood.run(keys, durationMs);
    clearInterval(sampler);
  }

  report(): Findings {
    const { user, system } = process.cpuUsage();
    return {
      keys: this.flood.sent,
      heapBytes: this.heap,
      turns: this.watches!.turns.stop(),
      callbacks: this.watches!.callbacks.stop(),
      outages: this.outages,
      regular: this.flood.regular,
      events: this.events.counts,
      busy: Object.entries(this.spillway.stats())
        .filter(([, { inFlight, waiting }]) => inFlight !== 0 || waiting !== 0)
        .map(([name, { inFlight, waiting }]) => `${name} has ${inFlight} in flight and ${waiting} waiting`),
      rejections: this.rejections,
      cpuMs: (user + system) / 1000,
    };
  }
}
