/** Takes the messages of one queue, and starts them in the order in which they came. */
import { setImmediate } from 'node:timers/promises';

import { Job, type Runner } from './job';
import type { Link, Server } from './link';
import type { Lookout } from './lookout';
import { deliveryCountOf, RECEIVE, type Row, sizeOf } from './message';
import { RETURN } from './outcome';
import { Pace, STALE_MS } from './pace';
import type { Registration } from './registration';
import type { Settler } from './settler';
import { Bell } from './time';

const LARGEST_BATCH = 1000;
const MOST_BYTES_AHEAD = 8 * 1024 * 1024;

/** Jobs that await no I/O would otherwise keep timers and sockets waiting for a whole batch. */
const LONGEST_STRETCH_MS = 10;

/** What the consumers of a worker share. */
export interface Services {
  readonly server: Server;
  readonly link: Link;
  readonly lookout: Lookout;
  readonly settler: Settler;
  readonly stopping: AbortSignal;
}

/**
 * A retry may be what ended the last worker, and each time it does so, all that was taken with it
 * spends an attempt. So nothing is taken ahead around one.
 */
function isRetry(row: Row): boolean {
  return deliveryCountOf(row) > 1;
}

export class Consumer {
  readonly running = new Set<Job>();
  /** Taken and not started. The next to start is the last. */
  private waiting: Job[] = [];
  private waitingBytes = 0;
  private lanes = 0;
  private mayHaveMore = true;
  private readonly pace: Pace;
  private readonly bell = new Bell();
  private readonly staleMs: number;
  private staleTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly registration: Registration,
    readonly runner: Runner,
    private readonly services: Services,
  ) {
    this.pace = new Pace(registration.concurrency);
    this.staleMs = Math.min(STALE_MS, registration.leaseMs / 3);
    services.stopping.addEventListener('abort', () => this.giveBack());
  }

  /** Resolves when the worker is stopping, and the last job has ended. */
  async run(): Promise<void> {
    const { server, stopping } = this.services;
    for (let failures = 0; !stopping.aborted; ) {
      const room = this.room(performance.now());
      try {
        await (room > 0 ? this.take(Math.min(room, LARGEST_BATCH)) : this.bell.wait());
        failures = 0;
      } catch (error) {
        await server.recover(error, ++failures, stopping);
      }
    }
    while (this.lanes > 0) {
      await this.bell.wait();
    }
  }

  /** How many messages to ask for now. Those taken ahead are topped up when half have started. */
  private room(now: number): number {
    const ahead = this.pace.ahead(now);
    const { length } = this.waiting;
    if (!this.mayHaveMore || length > ahead / 2 || this.waitingBytes > MOST_BYTES_AHEAD) {
      return 0;
    }
    return this.registration.concurrency - this.lanes + ahead - length;
  }

  private async take(count: number): Promise<void> {
    const { queue, leaseMs, concurrency } = this.registration;
    const { link, settler, stopping } = this.services;
    // A slow job keeps its place until the server knows that it has ended.
    if (settler.isBehind || this.pace.ahead(performance.now()) === 0) {
      await settler.confirmed();
      stopping.throwIfAborted();
    }
    const rows = await link.query<Row>(RECEIVE, [queue, leaseMs, count]);
    const now = performance.now();
    const jobs = rows.map((row) => new Job(this.registration, row, now));
    this.waiting = jobs.reverse().concat(this.waiting);
    this.waitingBytes = rows.reduce((bytes, row) => bytes + sizeOf(row), this.waitingBytes);
    if (stopping.aborted) {
      this.giveBack();
      return;
    }
    if (rows.some(isRetry)) {
      this.pace.reset();
    }
    if (rows.length < count) {
      this.watch();
    }
    while (this.lanes < concurrency && this.waiting.length > 0) {
      void this.runLane(now);
    }
    this.giveBackWhenStale();
  }

  private watch(): void {
    this.mayHaveMore = false;
    this.services.lookout.watch(this.registration.queue, () => {
      this.mayHaveMore = true;
      this.bell.ring();
    });
  }

  /** Runs one job after another, for as long as any are waiting. */
  private async runLane(now: number): Promise<void> {
    this.lanes++;
    let stretchEnd = now + LONGEST_STRETCH_MS;
    for (let job; (job = this.next(now)) !== undefined; ) {
      const start = now;
      this.running.add(job);
      await this.runner.run(job);
      this.running.delete(job);
      now = performance.now();
      this.pace.record(isRetry(job.row) ? Infinity : now - start, now);
      if (now > stretchEnd && this.waiting.length > 0) {
        await setImmediate();
        stretchEnd = (now = performance.now()) + LONGEST_STRETCH_MS;
      }
      if (this.room(now) > 0) {
        this.bell.ring();
      }
    }
    this.lanes--;
    this.bell.ring();
  }

  private next(now: number): Job | undefined {
    if (this.timeLeft(now) <= 0) {
      this.giveBack();
    }
    const job = this.waiting.pop();
    this.waitingBytes -= job === undefined ? 0 : sizeOf(job.row);
    return job;
  }

  /** Until the next message has waited so long that another worker should have it. */
  private timeLeft(now: number): number {
    return (this.waiting.at(-1)?.leasedAt ?? Infinity) + this.staleMs - now;
  }

  private giveBackWhenStale(): void {
    const ms = this.timeLeft(performance.now());
    clearTimeout(this.staleTimer);
    if (ms <= 0) {
      this.giveBack();
    } else if (ms < Infinity) {
      this.staleTimer = setTimeout(() => this.giveBackWhenStale(), ms);
    }
  }

  private giveBack(): void {
    for (const job of this.waiting.splice(0)) {
      this.services.settler.add(job, RETURN);
    }
    clearTimeout(this.staleTimer);
    this.waitingBytes = 0;
    this.pace.reset();
    this.bell.ring();
  }
}
