import type { Job, Runner } from './job';
import type { Logger } from './log';
import { ACK } from './outcome';
import type { Settler } from './settler';

const CHECKS_IN_A_LEASE = 10;

/** Runs jobs outside any transaction, and extends each lease when a third of it has passed. */
export class LeasedRunner implements Runner {
  /** The jobs that run, each with the time when its unanswered extension was asked for. */
  private readonly jobs = new Map<Job, number | undefined>();
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly leaseMs: number,
    private readonly settler: Settler,
    private readonly log: Logger,
  ) {
    this.timer = setInterval(() => this.checkLeases(), leaseMs / CHECKS_IN_A_LEASE);
  }

  async run(job: Job): Promise<void> {
    let outcome = ACK;
    this.jobs.set(job, undefined);
    try {
      await job.call();
    } catch (error) {
      outcome = job.fail(error, this.log);
    }
    if (this.jobs.delete(job)) {
      this.settler.add(job, outcome);
    }
  }

  abandon(jobs: Iterable<Job>, why: Error): void {
    for (const job of jobs) {
      this.jobs.delete(job);
      this.settler.add(job, job.fail(why, this.log));
    }
  }

  close(): void {
    clearInterval(this.timer);
  }

  /** A lease that ran out while the event loop was blocked may still be had, so it is asked for. */
  private checkLeases(): void {
    const now = performance.now();
    for (const [job, askedAt] of this.jobs) {
      if (askedAt === undefined) {
        if (now - job.leasedAt >= this.leaseMs / 3) {
          this.extend(job, now);
        }
      } else if (now - job.leasedAt >= this.leaseMs && now - askedAt >= this.leaseMs / 2) {
        job.abort('its lease has run out, and the server does not answer', this.log);
      }
    }
  }

  private extend(job: Job, now: number): void {
    this.jobs.set(job, now);
    this.settler.add(job, { verb: 'extend', delayMs: this.leaseMs }, (wasHeld) => {
      if (!this.jobs.has(job)) {
        return;
      }
      if (wasHeld) {
        job.leasedAt = performance.now();
        this.jobs.set(job, undefined);
      } else {
        job.abort('its lease is lost', this.log);
      }
    });
  }
}
