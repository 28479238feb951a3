/** A job is quick if it takes less than this, and a message is taken this long before its turn. */
const HORIZON_MS = 50;
const MOST_AHEAD = 2000;

/** After this long with no job ending, the last ones say nothing about the next. */
export const STALE_MS = 500;

/** Tells from the latest jobs how many messages to take before there is room to run them. */
export class Pace {
  private quickInARow = 0;
  private averageMs = 0;
  private lastEnd = 0;

  constructor(private readonly concurrency: number) {}

  /** It is never more than the quick jobs that vouch for it, so batches grow by doubling. */
  ahead(now: number): number {
    if (now - this.lastEnd > STALE_MS) {
      this.reset();
    }
    const soon = this.concurrency * Math.floor(HORIZON_MS / this.averageMs);
    return Math.min(this.quickInARow, soon, MOST_AHEAD);
  }

  record(ms: number, end: number): void {
    this.lastEnd = end;
    if (ms >= HORIZON_MS) {
      this.reset();
    } else {
      this.averageMs += (ms - this.averageMs) / Math.min(++this.quickInARow, 100);
    }
  }

  reset(): void {
    this.quickInARow = 0;
  }
}
