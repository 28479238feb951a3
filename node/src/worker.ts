import type { ClientConfig } from 'pg';

import { Server } from './link';
import { type Logger, withPrefix } from './log';
import { checkInteger } from './options';
import {
  CONSUMER_OPTIONS,
  type ConsumerOptions,
  type Handler,
  register,
  type Registration,
  type TransactionContext,
} from './registration';
import { Shift } from './shift';
import { LONGEST_MS } from './time';

const SIGNALS = ['SIGTERM', 'SIGINT'] as const;

/** npm passes on a Ctrl-C that the terminal has already sent, so one can come twice. */
const ECHO_MS = 1000;
const EXIT_DELAY_MS = 500;

/** The options of pg's `Client`, and these. */
export interface WorkerOptions extends ClientConfig {
  /** How long jobs that are running have to finish, once it stops. By default 25 s. */
  graceMs?: number;
  /** The most connections that one transactional consumer opens. By default 8. */
  connections?: number;
  /** False leaves SIGTERM and SIGINT to you. */
  handleSignals?: boolean;
  /** By default `console`. */
  logger?: Logger;
}

/** Calls a function for each message of some queues. */
export class Worker {
  /** @internal */
  readonly registrations = new Map<string, Registration>();
  /** @internal */
  readonly config: ClientConfig;
  readonly #graceMs: number;
  readonly #connections: number;
  readonly #handleSignals: boolean;
  readonly #log: Logger;
  #current: { shift: Shift; done: Promise<void> } | undefined;

  /** Takes options or a connection string. What they leave out, the PG* variables say. */
  constructor(options: WorkerOptions | string = {}) {
    const given: WorkerOptions =
      typeof options === 'string' ? { connectionString: options } : options;
    if ('query' in given) {
      throw new TypeError("a Worker opens its own connections; give it pg's options, not a client");
    }
    const stray = CONSUMER_OPTIONS.find((name) => name in given);
    if (stray !== undefined) {
      throw new TypeError(`${stray} is an option of consume, not of the Worker`);
    }
    const {
      graceMs = 25_000,
      connections = 8,
      handleSignals = true,
      logger = console,
      ...config
    } = given;
    // A pool hides the password in its options from a spread. The worker times its own statements.
    this.config = { ...config, password: given.password, query_timeout: undefined };
    this.#graceMs = checkInteger('graceMs', graceMs, 0, LONGEST_MS);
    this.#connections = checkInteger('connections', connections, 1, 10_000);
    this.#handleSignals = handleSignals;
    this.#log = withPrefix(logger);
  }

  /**
   * Gives a queue or a subscription its function. A message is acknowledged when the function has
   * returned, and retried if it throws.
   */
  consume<Body = unknown>(queue: string, handler: Handler<Body>): this;
  consume<Body = unknown>(
    queue: string,
    options: ConsumerOptions<Body> & { transactional: true },
    handler: Handler<Body, TransactionContext>,
  ): this;
  consume<Body = unknown>(
    queue: string,
    options: ConsumerOptions<Body>,
    handler: Handler<Body>,
  ): this;
  consume(queue: string, options: ConsumerOptions | Handler, handler?: unknown): this {
    const registration =
      typeof options === 'function'
        ? register(queue, handler ?? {}, options)
        : register(queue, options, handler as Handler | undefined);
    if (this.#current !== undefined) {
      throw new Error('the worker is running; call consume before run');
    }
    if (this.registrations.has(queue)) {
      throw new Error(`"${queue}" has a consumer already; for more at once, raise its concurrency`);
    }
    this.registrations.set(queue, registration);
    return this;
  }

  /** Works until SIGTERM, SIGINT or `stop`. It rejects only if the worker cannot start. */
  async run(): Promise<void> {
    if (this.#current !== undefined) {
      throw new Error('the worker is running already');
    }
    if (this.registrations.size === 0) {
      throw new Error('the worker has nothing to do; call consume before run');
    }
    const registrations = [...this.registrations.values()].map((each) => this.#withinLimit(each));
    const shift = new Shift(new Server(this.config, this.#log), registrations, this.#graceMs);
    const done = this.#handleSignals ? runUntilSignal(shift) : shift.run();
    this.#current = { shift, done };
    try {
      await done;
    } finally {
      this.#current = undefined;
    }
  }

  /** Takes no more messages, and resolves when the jobs that are running have finished. */
  async stop(): Promise<void> {
    this.#current?.shift.stop();
    await this.#current?.done.catch(() => undefined);
  }

  #withinLimit(registration: Registration): Registration {
    const { queue, transactional, concurrency } = registration;
    if (!transactional || concurrency <= this.#connections) {
      return registration;
    }
    this.#log.warn(
      `"${queue}" runs ${this.#connections} jobs at once, not ${concurrency}, since each needs a ` +
        "connection. Raise the worker's option connections for more.",
    );
    return { ...registration, concurrency: this.#connections };
  }
}

async function runUntilSignal(shift: Shift): Promise<void> {
  let signalledAt: number | undefined;
  const onSignal = (): void => {
    signalledAt ??= performance.now();
    shift.stop();
    if (performance.now() - signalledAt > ECHO_MS) {
      shift.hurry();
    }
  };
  for (const signal of SIGNALS) {
    process.on(signal, onSignal);
  }
  try {
    await shift.run();
  } finally {
    for (const signal of SIGNALS) {
      process.off(signal, onSignal);
    }
  }
  // The signal was to end the process, and a function that ignores its own would keep it alive.
  if (signalledAt !== undefined && shift.hasAbandonedJobs) {
    setTimeout(() => process.exit(1), EXIT_DELAY_MS).unref();
  }
}
