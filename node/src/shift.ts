/** One run of a worker, from its first connection to its last. */
import { once, setMaxListeners } from 'node:events';

import { Consumer } from './consumer';
import { LeasedRunner } from './leased';
import { Link, type Server } from './link';
import { Lookout } from './lookout';
import { preflight } from './preflight';
import type { Registration } from './registration';
import { Settler } from './settler';
import { endsWithin } from './time';
import { TransactionalRunner } from './transactional';

/** After the grace period: for jobs to heed their signal, and for outcomes to reach the server. */
const LAST_CALL_MS = 1000;
const LAST_OUTCOMES_MS = 2000;

export class Shift {
  /** Whether functions were still running when it ended. */
  hasAbandonedJobs = false;
  private readonly stopping = new AbortController();
  private readonly hurrying = new AbortController();
  private readonly link: Link;
  private readonly settler: Settler;
  private readonly fallback: Settler;
  private consumers: Consumer[] = [];

  constructor(
    private readonly server: Server,
    private readonly registrations: Registration[],
    private readonly graceMs: number,
  ) {
    this.link = new Link(server);
    this.settler = new Settler(server);
    this.fallback = new Settler(server);
    setMaxListeners(0, this.stopping.signal);
  }

  async run(): Promise<void> {
    const { server, link, settler } = this;
    const stopping = this.stopping.signal;
    const stopped = once(stopping, 'abort').then(() => undefined);
    const queues = this.registrations.map(({ queue }) => queue);
    try {
      const waitMs = await Promise.race([preflight(server, link, queues, stopping), stopped]);
      if (waitMs === undefined) {
        return;
      }
      const lookout = new Lookout(server, link, waitMs, stopping);
      this.consumers = this.registrations.map((registration) => {
        const { leaseMs, transactional } = registration;
        const runner = transactional
          ? new TransactionalRunner(leaseMs, server, link, this.fallback, stopping)
          : new LeasedRunner(leaseMs, settler, server.log);
        return new Consumer(registration, runner, { server, link, lookout, settler, stopping });
      });
      server.log.info(`consuming ${queues.map((queue) => `"${queue}"`).join(', ')}`);
      void lookout.run();
      const work = Promise.all(this.consumers.map((consumer) => consumer.run()));
      await stopped;
      await this.finish(work);
    } finally {
      server.close();
      for (const { runner } of this.consumers) {
        runner.close();
      }
    }
  }

  stop(): void {
    this.stopping.abort();
  }

  /** Cuts the grace period short. */
  hurry(): void {
    this.hurrying.abort();
  }

  private async finish(work: Promise<unknown>): Promise<void> {
    const { log } = this.server;
    const drained = (): Promise<unknown> =>
      Promise.all([this.settler.confirmed(), this.fallback.confirmed()]);
    log.info('stopping');
    if (await endsWithin(work.then(drained), this.graceMs, this.hurrying.signal)) {
      return;
    }

    for (const job of this.consumers.flatMap(({ running }) => [...running])) {
      job.abort('the worker is stopping, and its grace period is over', log);
    }
    await endsWithin(work, LAST_CALL_MS);
    for (const { runner, running } of this.consumers) {
      this.hasAbandonedJobs ||= running.size > 0;
      runner.abandon(running, new Error('the worker stopped before the job had finished'));
    }
    if (!(await endsWithin(drained(), LAST_OUTCOMES_MS))) {
      log.warn('the server does not answer, so some messages are left to their leases');
    }
  }
}
