import { inspect, types } from 'node:util';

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

/** Some results show that the work is still to be done, so its message must not be lost. */
async function finish(result: unknown): Promise<void> {
  if (result instanceof Retry || result instanceof Reject) {
    throw result;
  }
  if (types.isGeneratorObject(result)) {
    throw new TypeError('the function returned a generator, whose work nothing would run');
  }
  if (Array.isArray(result) && result.some(types.isPromise)) {
    // As from items.map(async ...). None may still run when the job is retried.
    await Promise.allSettled(result);
    await Promise.all(result);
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

  /** Calls the function, and resolves if its work is done. */
  async call(client?: Client): Promise<void> {
    const { handler, queue, parse } = this.registration;
    let message: Message;
    try {
      message = decode(queue, this.row);
      if (parse !== undefined) {
        message = { ...message, body: await parse(message.body) };
      }
    } catch (error) {
      throw new Reject(`the body cannot be decoded: ${describe(error)}`, { cause: error });
    }
    const result = await traced(message, () => handler(message, new JobContext(this, client)));
    if (result !== undefined) {
      await finish(result);
    }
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
}

/** Runs a consumer's jobs, and sees to it that each is settled. */
export interface Runner {
  /** Never rejects. */
  run(job: Job): Promise<void>;
  /** Gives up on the jobs that still run. Their messages will be retried. */
  abandon(jobs: Iterable<Job>, why: Error): void;
  close(): void;
}
