/** A callback that is due later. */
export interface Alarm {
  /** Does nothing once the alarm has rung or been cancelled. */
  cancel(): void;
}

/** A source of time that never goes back, in milliseconds. */
export interface Clock {
  now(): number;
  /** Calls `ring` once `now()` has reached `time`, and never before this method returns. */
  at(time: number, ring: () => void): Alarm;
  /** As `at`, for housekeeping: it is less exact, and does not keep the process alive. */
  quietlyAt(time: number, ring: () => void): Alarm;
}
