import { setTimeout as sleep } from 'node:timers/promises';

/** The longest that a timer can run. */
export const LONGEST_MS = 2 ** 31 - 1;

/** Sleeps for that long, or until the signal. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined);
}

/** How long to leave a server alone after so many failures in a row: 0.1 to 2 seconds. */
export function reconnectDelayMs(failures: number): number {
  return Math.min(100 * 2 ** (failures - 1), 1000) * (1 + Math.random());
}

/** Whether the work ends within that time, and before the signal. */
export async function endsWithin(
  work: Promise<unknown>,
  ms: number,
  signal?: AbortSignal,
): Promise<boolean> {
  const timer = new AbortController();
  const cancel = (): void => timer.abort();
  signal?.addEventListener('abort', cancel);
  try {
    return await Promise.race([work.then(() => true), pause(ms, timer.signal).then(() => false)]);
  } finally {
    cancel();
  }
}

/** Lets one loop sleep until something else has changed what it looks at. */
export class Bell {
  private resolve: (() => void) | undefined;

  wait(): Promise<void> {
    return new Promise((resolve) => (this.resolve = resolve));
  }

  ring(): void {
    this.resolve?.();
    this.resolve = undefined;
  }
}
