const LONG = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });
const TIME = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' });

export function number(value: number): string {
  return (value >= 10 ? LONG : SHORT).format(value);
}

export function plural(count: number, noun: string): string {
  return `${number(count)} ${noun}${number(count) === '1' ? '' : 's'}`;
}

export function duration(ms: number): string {
  return ms >= 1000 ? `${number(ms / 1000)} s` : `${number(ms)} ms`;
}

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

export function timeOfDay(at: number): string {
  return TIME.format(at);
}

export function ago(ms: number): string {
  return ms < 60_000 ? `${Math.round(ms / 1000)} s ago` : `${Math.round(ms / 60_000)} min ago`;
}
