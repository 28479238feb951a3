/** What becomes of a message, from how its function ended. */
import { inspect, types } from 'node:util';

import { checkInteger, checkNames } from './options';

const FIRST_DELAY_MS = 1250;
const LONGEST_DELAY_MS = 3_600_000;
const LONGEST_REASON = 2000;

/** Throw it to have the message again later. The attempt counts, as a failure would. */
export class Retry extends Error {
  override readonly name = 'Retry';
  readonly delayMs: number | undefined;

  /** With no `delayMs`, the message waits as after any failure. */
  constructor(options: { delayMs?: number; reason?: string; cause?: unknown } = {}) {
    if (typeof options !== 'object') {
      throw new TypeError('Retry takes options, as in new Retry({ delayMs: 5000 })');
    }
    checkNames(options, ['delayMs', 'reason', 'cause']);
    super(options.reason ?? 'the function asked for a retry', options);
    this.delayMs =
      options.delayMs === undefined
        ? undefined
        : checkInteger('delayMs', Math.ceil(options.delayMs), 0, Number.MAX_SAFE_INTEGER);
  }
}

/** Throw it to make the message a dead letter at once: `new Reject('no such order')`. */
export class Reject extends Error {
  override readonly name = 'Reject';

  constructor(reason: unknown = 'the function rejected it', options?: ErrorOptions) {
    super(describe(reason), options);
  }
}

/** @internal The arguments of jmsq.settle for one message. */
export interface Outcome {
  readonly verb: 'ack' | 'retry' | 'release' | 'return' | 'reject' | 'extend';
  readonly delayMs?: number;
  readonly reason?: string;
}

/** @internal */
export const ACK: Outcome = { verb: 'ack' };

/** @internal For a message that was never started. Its delivery is not counted. */
export const RETURN: Outcome = { verb: 'return' };

/** For a queue with no delay of its own. Ten attempts span 11 to 16 minutes. */
function backOffMs(deliveryCount: number): number {
  const delay = FIRST_DELAY_MS * 2 ** (deliveryCount - 1) * (1 + Math.random() / 2);
  return Math.round(Math.min(delay, LONGEST_DELAY_MS));
}

/** @internal Anything can be thrown. */
export function describe(error: unknown): string {
  if (error instanceof Error || types.isNativeError(error)) {
    return `${error.name}: ${error.message}`;
  }
  return typeof error === 'string' ? error : inspect(error);
}

function storable(reason: string): string {
  return reason.slice(0, LONGEST_REASON).replaceAll('\0', '');
}

/** @internal */
export function outcomeOf(error: unknown, deliveryCount: number): Outcome {
  if (error instanceof Reject) {
    return { verb: 'reject', reason: storable(error.message) };
  }
  const reason = storable(error instanceof Retry ? error.message : describe(error));
  return error instanceof Retry && error.delayMs !== undefined
    ? { verb: 'release', delayMs: error.delayMs, reason }
    : { verb: 'retry', delayMs: backOffMs(deliveryCount), reason };
}
