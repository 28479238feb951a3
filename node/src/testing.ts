/** For an application's own tests: runs its consumers on a real database, with no waiting. */
import { Client, type ClientBase } from 'pg';

import { CLOSE_GUARD, lend, OPEN_GUARD } from './guard';
import { Job } from './job';
import { AS_TEXT } from './link';
import { COLUMNS, decode, deliveryCountOf, type Message, RECEIVE, type Row } from './message';
import { checkInteger, checkNames } from './options';
import { ACK, type Outcome, outcomeOf, Reject, Retry } from './outcome';
import type { Registration } from './registration';
import { argumentsOf, SETTLE } from './settler';
import type { Worker } from './worker';

/** Long enough for a pause in a debugger. */
const LEASE_MS = 3_600_000;

export interface DrainOptions {
  /** More messages than this are taken for an endless loop. By default 10,000. */
  limit?: number;
}

export interface Handled {
  readonly queue: string;
  readonly id: string;
  readonly outcome: 'done' | 'retried' | 'rejected';
  /** Of a `Retry` or a `Reject`. */
  readonly reason?: string;
}

/**
 * Handles every message that is ready in the worker's queues, one at a time, and those that the
 * functions send there. If one throws anything but `Retry` or `Reject`, so does this.
 *
 * Given a client that is in a transaction, it sees that transaction's sends, and commits nothing.
 */
export function drain(worker: Worker, options?: DrainOptions): Promise<Handled[]>;
export function drain(
  worker: Worker,
  client: ClientBase | undefined,
  options?: DrainOptions,
): Promise<Handled[]>;
export async function drain(
  worker: Worker,
  client?: ClientBase | DrainOptions,
  options: DrainOptions = {},
): Promise<Handled[]> {
  if (client !== undefined && !('query' in client)) {
    return drain(worker, undefined, client);
  }
  checkNames(options, ['limit']);
  const limit = checkInteger('limit', options.limit ?? 10_000, 0, Number.MAX_SAFE_INTEGER);
  if (client === undefined) {
    const own = new Client(worker.config);
    await own.connect();
    return drain(worker, own, options).finally(() => own.end());
  }
  if (!('connection' in client)) {
    throw new TypeError('drain takes one client of pg, such as `await pool.connect()`, or none');
  }
  const handled: Handled[] = [];
  for (let before = -1; before < handled.length; ) {
    before = handled.length;
    for (const registration of worker.registrations.values()) {
      for (const row of await rowsOf(client, RECEIVE, [registration.queue, LEASE_MS, 1])) {
        handled.push(await handle(client, registration, row));
      }
    }
    if (handled.length > limit) {
      throw new Error(`the queues are not empty after ${limit} messages`);
    }
  }
  return handled;
}

/** The messages in a queue, delayed ones too, in the order of delivery. None is taken. */
export async function messages<Body = unknown>(
  client: Pick<ClientBase, 'query'>,
  queue: string,
): Promise<Message<Body>[]> {
  const browse = `SELECT ${COLUMNS} FROM jmsq.browse($1, state => 'all')`;
  return (await rowsOf(client, browse, [queue])).map((row) => decode(queue, row) as Message<Body>);
}

async function rowsOf(
  client: Pick<ClientBase, 'query'>,
  text: string,
  values: unknown[],
): Promise<Row[]> {
  return (await client.query<Row>({ text, values, ...AS_TEXT })).rows;
}

async function handle(client: ClientBase, registration: Registration, row: Row): Promise<Handled> {
  const job = new Job(registration, row, 0);
  const subject = { queue: registration.queue, id: job.id };
  const settle = (outcome: Outcome): Promise<unknown> =>
    client.query(SETTLE, argumentsOf([{ receipt: job.receipt, outcome }]));
  try {
    if (registration.transactional) {
      await atomically(client, async () => {
        await lend(client as Client, (lent) => job.call(lent));
        await settle(ACK);
      });
    } else {
      await job.call();
      await settle(ACK);
    }
    return { ...subject, outcome: 'done' };
  } catch (error) {
    await settle(outcomeOf(error, deliveryCountOf(row)));
    if (!(error instanceof Retry || error instanceof Reject)) {
      throw error;
    }
    const outcome = error instanceof Retry ? 'retried' : 'rejected';
    return { ...subject, outcome, reason: error.message };
  }
}

async function atomically(client: ClientBase, work: () => Promise<void>): Promise<void> {
  // A savepoint is refused outside a transaction.
  const isNested = await client.query('SAVEPOINT jmsq_job').then(() => true, () => false);
  if (!isNested) {
    await client.query('BEGIN');
  }
  try {
    await client.query(OPEN_GUARD);
    await work();
    await client.query(`${CLOSE_GUARD}; ${isNested ? 'RELEASE jmsq_job' : 'COMMIT'}`);
  } catch (error) {
    // The savepoint is gone if the work has ended the transaction.
    const undo = isNested ? 'ROLLBACK TO jmsq_job; RELEASE jmsq_job' : 'ROLLBACK';
    await client.query(undo).catch(() => undefined);
    throw error;
  }
}
