import { inspect } from 'node:util';

import type { Client } from 'pg';

import type { Logger } from './log';
import { decode, deliveryCountOf, type Message, type Row } from './message';
import { describe, type Outcome, outcomeOf, Reject, Retry } from './outcome';
import type { Context, Registration } from './registration';
import { traced } from './tracing';

/** A signal costs more to make than an empty job does to run, so it is made when asked for. */
class JobContext implements Context {
  readonly #job: Job;

  constructor(job: Job, readonly client: Client | undefined) {
    this.#job = job;
  }

  get signal(): AbortSignal {
    return this.#job.signal;
  }
}

/** One delivery of one message. */
export class Job {
  private controller: AbortController | undefined;

  /** Times are by `performance.now()`. */
  constructor(
    readonly registration: Registration,
    readonly row: Row,
    public leasedAt: number,
  ) {}

  get receipt(): string {
    return this.row[0];
  }

  get id(): string {
    return this.row[1];
  }

  get signal(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  toString(): string {
    return `message ${this.id} of "${this.registration.queue}"`;
  }

  /** Tells the function to stop, unless it has been told. */
  abort(why: string, log: Logger): void {
    if (!this.signal.aborted) {
      log.warn(`${this.toString()}: ${why}`);
      this.controller?.abort(new Error(why));
    }
  }

  /** Calls the function, and gives what it returns. */
  call(client?: Client): unknown {
    const { handler } = this.registration;
    const message = this.decode();
    return traced(message, () => handler(message, new JobContext(this, client)));
  }

  /** The outcome for what the function threw. */
  fail(error: unknown, log: Logger): Outcome {
    const attempt = deliveryCountOf(this.row);
    const outcome = outcomeOf(error, attempt);
    if (error instanceof Reject) {
      log.warn(`${this.toString()} is rejected: ${inspect(outcome.reason)}`);
    } else if (!(error instanceof Retry)) {
      log.error(`${this.toString()} failed on attempt ${attempt}: ${inspect(error)}`);
    }
    return outcome;
  }

  private decode(): Message {
    try {
      return decode(this.registration.queue, this.row, this.registration.parse);
    } catch (error) {
      throw new Reject(`the body cannot be decoded: ${describe(error)}`, { cause: error });
    }
  }
}

/** Runs a consumer's jobs, and sees to it that each is settled. */
export interface Runner {
  /** Never rejects. */
  run(job: Job): Promise<void>;
  /** Gives up on the jobs that still run. Their messages will be retried. */
  abandon(jobs: Iterable<Job>, why: Error): void;
  close(): void;
}
