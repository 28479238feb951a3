/**
 * Runs each job in a transaction that ends with its acknowledgement.
 *
 * The transaction first extends the lease. That locks the message, which is then this job's for as
 * long as it takes. A transaction that a network cut has orphaned would keep that lock, and the
 * job's own, for hours. So the server is told to end one that stays idle, and a live one is kept
 * busy with empty statements.
 */
import { type Client, escapeLiteral } from 'pg';

import { CLOSE_GUARD, lend, OPEN_GUARD } from './guard';
import type { Job, Runner } from './job';
import { Link, type Server, SILENCE_MS } from './link';
import { type Outcome, RETURN } from './outcome';
import type { Settler } from './settler';

const IDLE_CONNECTION_MS = 60_000;

/** It fails unless the transaction is sound, and is still the one that the worker began. */
const END_OF_JOB = `RELEASE jmsq_job; ${CLOSE_GUARD}`;

function settlement(job: Job, { verb, delayMs, reason = '' }: Outcome): string {
  return `SELECT jmsq.settle('{${job.receipt}}', '{${verb}}', '{${delayMs ?? 'NULL'}}',
                             ARRAY[${escapeLiteral(reason)}])`;
}

export class TransactionalRunner implements Runner {
  private readonly idle: { link: Link; timer: NodeJS.Timeout }[] = [];
  private readonly busy = new Map<Job, Link>();
  private failures = 0;

  /** `fallback` is for what no transaction could settle. It may have to wait for an orphan. */
  constructor(
    private readonly leaseMs: number,
    private readonly server: Server,
    private readonly sharedLink: Link,
    private readonly fallback: Settler,
    private readonly stopping: AbortSignal,
  ) {}

  async run(job: Job): Promise<void> {
    const spare = this.idle.pop();
    const link = spare?.link ?? new Link(this.server);
    clearTimeout(spare?.timer);
    this.busy.set(job, link);
    try {
      const xid = await this.begin(job, link);
      this.failures = 0;
      await this.supervise(job, link, xid);
    } catch (error) {
      this.fallback.add(job, RETURN);
      await this.server.recover(error, ++this.failures, this.stopping);
    }
    this.busy.delete(job);
    this.idle.push({ link, timer: setTimeout(() => link.drop(), IDLE_CONNECTION_MS).unref() });
  }

  abandon(jobs: Iterable<Job>, why: Error): void {
    for (const job of jobs) {
      this.busy.get(job)?.drop(why);
      this.fallback.add(job, job.fail(why, this.server.log));
    }
  }

  close(): void {
    for (const { timer } of this.idle) {
      clearTimeout(timer);
    }
  }

  /** Gives the transaction's id. */
  private async begin(job: Job, link: Link): Promise<string> {
    const rows = await link.query<[string]>(`BEGIN;
      SET LOCAL idle_in_transaction_session_timeout = ${this.leaseMs + SILENCE_MS};
      SET LOCAL client_connection_check_interval = 1000;
      SELECT jmsq.extend('${job.receipt}', ${this.leaseMs});
      ${OPEN_GUARD};
      SAVEPOINT jmsq_job;
      SELECT pg_current_xact_id()`);
    if (rows[0] === undefined || link.client === undefined) {
      throw new Error('the connection has ended');
    }
    return rows[0][0];
  }

  private async supervise(job: Job, link: Link, xid: string): Promise<void> {
    const client = link.client as Client;
    let isOver = false;
    let isAnswered = true;
    let isAsking = false;
    const beat = async (): Promise<void> => {
      if (isAnswered) {
        isAnswered = false;
        await client.query(';').catch(() => undefined);
        isAnswered = true;
      } else if (!isAsking) {
        // From here, a slow statement and a cut connection look the same.
        isAsking = true;
        if ((await this.hasEnded(xid)) && !isOver) {
          link.drop(new Error('the server has ended the transaction'));
        }
        isAsking = false;
      }
    };
    const timer = setInterval(() => void beat(), this.leaseMs / 3);
    link.borrower = (error) => {
      job.abort(`its transaction is lost: ${error.message}`, this.server.log);
    };
    await this.perform(job, link, client);
    link.borrower = undefined;
    isOver = true;
    clearInterval(timer);
  }

  private async perform(job: Job, link: Link, client: Client): Promise<void> {
    try {
      await lend(client, (lent) => job.call(lent), (why) => link.drop(why));
      await client.query(`SET CONSTRAINTS ALL IMMEDIATE;
        ${END_OF_JOB};
        SELECT jmsq.ack('${job.receipt}');
        COMMIT`);
    } catch (error) {
      const outcome = job.fail(error, this.server.log);
      try {
        // The lock is kept, or a lease that has lapsed would let the retry out before its delay.
        await client.query(`ROLLBACK TO jmsq_job;
          ${END_OF_JOB};
          ${settlement(job, outcome)};
          COMMIT`);
      } catch {
        link.borrower = undefined;
        link.drop();
        this.fallback.add(job, outcome);
      }
    }
  }

  /** After a failover, the id can be one that the new server has not yet given out. */
  private async hasEnded(xid: string): Promise<boolean> {
    try {
      const rows = await this.sharedLink.query<[string]>('SELECT pg_xact_status($1)', [xid]);
      return rows[0]?.[0] !== 'in progress';
    } catch (error) {
      return (error as { code?: unknown }).code === '22023';
    }
  }
}
