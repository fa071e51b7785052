/** Metrics that are being reported. */
export interface MetricsRegistration {
  /** Stops reporting them. */
  close(): void;
}
