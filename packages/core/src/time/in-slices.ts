import type { Alarm, Clock } from './clock';

/** 10,000 items a second, so that many instances at once do not swamp a store either. */
const SLICE = 100;
const PAUSE_MS = 10;

/** Works through items without holding up the event loop. The first slice is done at once. */
export function inSlices<T>(clock: Clock, items: Iterator<T>, each: (item: T) => void): Alarm {
  let alarm: Alarm | undefined;
  const work = (): void => {
    for (let done = 0; done < SLICE; done++) {
      const next = items.next();
      if (next.done) return;
      each(next.value);
    }
    alarm = clock.quietlyAt(clock.now() + PAUSE_MS, work);
  };
  work();
  return { cancel: () => alarm?.cancel() };
}
