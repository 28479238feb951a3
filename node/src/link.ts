/** Connections that open when they are needed, and are given up when they fall silent. */
import { setMaxListeners } from 'node:events';
import type { Socket } from 'node:net';

import { Client, type ClientConfig, type QueryArrayResult } from 'pg';

import { explain, type Logger } from './log';
import { pause, reconnectDelayMs } from './time';

export const SILENCE_MS = 10_000;
const LONGEST_SILENCE_MS = 320_000;
const TICK_MS = 1000;

/** The application's type parsers must not change what the worker reads. */
export const AS_TEXT = {
  rowMode: 'array',
  types: { getTypeParser: () => (text: string) => text },
} as const;

function socketOf(client: Client): Socket {
  return client.connection.stream as Socket;
}

/** The server, as all the links of one run of a worker see it. */
export class Server {
  readonly config: ClientConfig;
  readonly links = new Set<Link>();
  private readonly closing = new AbortController();
  private lastComplaint = { text: '', at: 0 };

  constructor(config: ClientConfig, readonly log: Logger) {
    this.config = {
      fallback_application_name: 'jmsq node worker',
      keepAlive: true,
      keepAliveInitialDelayMillis: SILENCE_MS,
      ...config,
    };
    setMaxListeners(0, this.closed);
  }

  get closed(): AbortSignal {
    return this.closing.signal;
  }

  /** Logs a failure, unless that was just done, and waits until it is time to try again. */
  async recover(error: unknown, failures: number, signal = this.closed): Promise<void> {
    const [text, at] = [explain(error), performance.now()];
    const isNews = text !== this.lastComplaint.text || at - this.lastComplaint.at > SILENCE_MS;
    if (isNews && !signal.aborted) {
      this.lastComplaint = { text, at };
      this.log.warn(`will try again after: ${text}`);
    }
    await pause(reconnectDelayMs(failures), signal);
  }

  close(): void {
    this.closing.abort();
    for (const link of this.links) {
      link.drop();
    }
  }
}

/** One connection at a time, for one statement at a time. An error ends the connection. */
export class Link {
  client: Client | undefined;
  /** Set while a job has the connection, to hear of its end. */
  borrower: ((error: Error) => void) | undefined;
  private last: Promise<unknown> = Promise.resolve();
  private isBusy = false;
  private patienceMs = SILENCE_MS;

  constructor(private readonly server: Server) {}

  /** `sleepMs` is how long the statement itself may sleep. */
  query<R extends unknown[]>(text: string, values?: unknown[], sleepMs = 0): Promise<R[]> {
    const result = this.last.then(() => this.execute<R>(text, values, sleepMs));
    this.last = result.then(() => undefined, () => undefined);
    return result;
  }

  /** Ends the connection without waiting for the server. The next statement opens another. */
  drop(why = new Error('the worker has closed the connection')): void {
    const { client } = this;
    if (client !== undefined) {
      this.client = undefined;
      this.server.links.delete(this);
      if (!this.isBusy && this.borrower === undefined) {
        void client.end();
      }
      socketOf(client).destroy(why);
      this.borrower?.(why);
    }
  }

  private async execute<R extends unknown[]>(
    text: string,
    values: unknown[] | undefined,
    sleepMs: number,
  ): Promise<R[]> {
    this.server.closed.throwIfAborted();
    this.isBusy = true;
    try {
      const client = this.client ?? (await this.connect());
      const answer = client.query<R>({ text, values, ...AS_TEXT });
      const results = await this.watch(client, answer, sleepMs + this.patienceMs, () => {
        // A server that waits for a lock or a standby is silent too, and keeps the session that
        // is given up. So few must be.
        this.patienceMs = Math.min(this.patienceMs * 2, LONGEST_SILENCE_MS);
      });
      this.patienceMs = SILENCE_MS;
      return ([results].flat().at(-1) as QueryArrayResult<R>).rows;
    } catch (error) {
      this.drop();
      throw error;
    } finally {
      this.isBusy = false;
    }
  }

  private async connect(): Promise<Client> {
    const client = new Client(this.server.config);
    this.client = client;
    this.server.links.add(this);
    client.on('error', (error) => {
      if (this.client === client) {
        this.drop(error);
      }
    });
    await this.watch(client, client.connect(), SILENCE_MS);
    return client;
  }

  /** Counts ticks and not time, so that a job which blocks the event loop is not a silence. */
  private async watch<T>(
    client: Client,
    answer: Promise<T>,
    limitMs: number,
    onSilence?: () => void,
  ): Promise<T> {
    let { bytesRead } = socketOf(client);
    let silentMs = 0;
    const timer = setInterval(() => {
      silentMs = socketOf(client).bytesRead === bytesRead ? silentMs + TICK_MS : 0;
      ({ bytesRead } = socketOf(client));
      if (silentMs >= limitMs) {
        onSilence?.();
        this.dropWithIdle(new Error(`the server has been silent for ${silentMs / 1000} s`));
      }
    }, TICK_MS);
    try {
      return await answer;
    } finally {
      clearInterval(timer);
    }
  }

  /** What cut this connection has probably cut the others, and each would take as long to tell. */
  private dropWithIdle(why: Error): void {
    for (const link of this.server.links) {
      if (link === this || (!link.isBusy && link.borrower === undefined)) {
        link.drop(why);
      }
    }
  }
}
