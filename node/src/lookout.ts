/**
 * Waits for messages in all of a worker's idle queues, in one call of jmsq.wait. Unlike LISTEN,
 * that works through a pooler. When another queue falls idle, jmsq.wake ends the call, so that the
 * next can include it.
 */
import { randomUUID } from 'node:crypto';

import { Link, type Server } from './link';
import { Bell, pause } from './time';

const LONGEST_PAUSE_BETWEEN_WAKES_MS = 1000;

export class Lookout {
  private readonly name = `jmsq.wake.${randomUUID()}`;
  private readonly idle = new Map<string, () => void>();
  private readonly bell = new Bell();
  private readonly link: Link;
  /** The call that is under way. */
  private call: { isOutdated: boolean } | undefined;

  /** Each call ends after `waitMs`, which is how a connection that has been cut shows. */
  constructor(
    private readonly server: Server,
    private readonly sharedLink: Link,
    private readonly waitMs: number,
    private readonly stopping: AbortSignal,
  ) {
    this.link = new Link(server);
    stopping.addEventListener('abort', () => {
      this.link.drop();
      this.bell.ring();
    });
  }

  /** Calls back, once, when the queue may have a message. */
  watch(queue: string, onReady: () => void): void {
    this.idle.set(queue, onReady);
    this.bell.ring();
    if (this.call?.isOutdated === false) {
      this.call.isOutdated = true;
      void this.interrupt(this.call);
    }
  }

  async run(): Promise<void> {
    for (let failures = 0; !this.stopping.aborted; ) {
      try {
        await (this.idle.size > 0 ? this.wait() : this.bell.wait());
        failures = 0;
      } catch (error) {
        await this.server.recover(error, ++failures, this.stopping);
        // If one queue is at fault, its own receive will fail, and it will not be back here.
        this.announce([...this.idle.keys()]);
      }
    }
  }

  private async wait(): Promise<void> {
    const values = [[...this.idle.keys(), this.name], this.waitMs];
    this.call = { isOutdated: false };
    try {
      const rows = await this.link.query<[string]>('CALL jmsq.wait($1, $2)', values, this.waitMs);
      this.announce(rows.flat());
    } finally {
      this.call = undefined;
    }
  }

  private announce(queues: string[]): void {
    for (const queue of queues) {
      const onReady = this.idle.get(queue);
      this.idle.delete(queue);
      onReady?.();
    }
  }

  /** A wake can overtake its call on the way to the server, so it is repeated until one hits. */
  private async interrupt(call: object): Promise<void> {
    for (let ms = 1; this.call === call && !this.stopping.aborted; ms *= 2) {
      const rows = await this.sharedLink
        .query<[string]>('SELECT jmsq.wake($1)', [this.name])
        .catch(() => []);
      if (rows[0]?.[0] === 't') {
        return;
      }
      await pause(Math.min(ms, LONGEST_PAUSE_BETWEEN_WAKES_MS), this.stopping);
    }
  }
}
