/**
 * Sends outcomes to the server, and keeps them through an outage. None waits for a timer: a batch
 * is what gathered while the last one was on its way.
 */
import { setImmediate } from 'node:timers/promises';

import { explain } from './log';
import { Link, type Server } from './link';
import { ACK, type Outcome } from './outcome';

/** Past this many outcomes that the server has not confirmed, nothing more is taken. */
const MOST_PENDING = 5000;

/** Errors that come of one message, such as a right to its queue that has been revoked. */
const REFUSAL = /^(22|54|42501|JQ00[136])/;

export const SETTLE = 'SELECT jmsq.settle($1::text[], $2::text[], $3::bigint[], $4::text[])';

interface Entry {
  readonly receipt: string;
  readonly id: string;
  readonly outcome: Outcome;
  readonly onAnswer: ((wasHeld: boolean) => void) | undefined;
}

/** Receipts and verbs need no quoting, which pg would spend more time on than on all the rest. */
export function argumentsOf(batch: readonly Pick<Entry, 'receipt' | 'outcome'>[]): unknown[] {
  const isPlain = batch.every(({ outcome }) => outcome === ACK);
  return [
    `{${batch.map(({ receipt }) => receipt).join()}}`,
    `{${batch.map(({ outcome }) => outcome.verb).join()}}`,
    isPlain ? null : batch.map(({ outcome }) => outcome.delayMs),
    isPlain ? null : batch.map(({ outcome }) => outcome.reason),
  ];
}

export class Settler {
  private readonly link: Link;
  private entries: Entry[] = [];
  private pending = 0;
  private lastBatch = Promise.resolve();

  constructor(private readonly server: Server) {
    this.link = new Link(server);
  }

  get isBehind(): boolean {
    return this.pending >= MOST_PENDING;
  }

  add(job: Pick<Entry, 'receipt' | 'id'>, outcome: Outcome, onAnswer?: Entry['onAnswer']): void {
    if (this.entries.length === 0) {
      this.lastBatch = this.lastBatch.then(() => this.flush());
    }
    this.entries.push({ receipt: job.receipt, id: job.id, outcome, onAnswer });
    this.pending++;
  }

  /** Resolves when the server has answered all that has been added so far. */
  confirmed(): Promise<void> {
    return this.lastBatch;
  }

  private async flush(): Promise<void> {
    await setImmediate();
    const batch = this.entries;
    this.entries = [];
    await this.send(batch);
    this.pending -= batch.length;
  }

  private async send(batch: Entry[]): Promise<void> {
    for (let failures = 1; !this.server.closed.aborted; failures++) {
      try {
        const [row] = await this.link.query<[string]>(SETTLE, argumentsOf(batch));
        this.report(batch, row?.[0] ?? '');
        return;
      } catch (error) {
        if (REFUSAL.test(String((error as { code?: unknown }).code))) {
          await this.isolate(batch, error);
          return;
        }
        await this.server.recover(error, failures);
      }
    }
  }

  /** `answers` is an array's text, as in `{t,f,t}`. */
  private report(batch: Entry[], answers: string): void {
    batch.forEach(({ id, outcome, onAnswer }, index) => {
      const wasHeld = answers[2 * index + 1] === 't';
      onAnswer?.(wasHeld);
      if (!wasHeld && outcome === ACK) {
        this.server.log.warn(`message ${id} is done, but its lease was lost, so it may run twice`);
      }
    });
  }

  private async isolate(batch: Entry[], error: unknown): Promise<void> {
    const [first, second] = batch;
    if (second !== undefined) {
      await this.send(batch.slice(0, batch.length >> 1));
      await this.send(batch.slice(batch.length >> 1));
    } else if (first !== undefined) {
      this.server.log.error(`message ${first.id} is left to its lease: ${explain(error)}`);
      first.onAnswer?.(false);
    }
  }
}
