/** What `worker.consume` is given. */
import type { Client } from 'pg';

import type { Message } from './message';
import { checkInteger, checkNames } from './options';

const MOST_CONCURRENCY = 100_000;
const SHORTEST_LEASE_MS = 100;
const LONGEST_LEASE_MS = 86_400_000;

export interface ConsumerOptions<Body = unknown> {
  /** How many of the queue's jobs run at once. By default 1. */
  concurrency?: number;
  /** How long a dead worker's messages stay away. A job can take longer. By default 30 s. */
  leaseMs?: number;
  /** Gives the function a `client` whose writes commit with the acknowledgement. */
  transactional?: boolean;
  /** Checks or converts each body. If it throws, the message becomes a dead letter. */
  parse?: (body: unknown) => Body | Promise<Body>;
}

export interface Context {
  /** Aborted when the message may go to another worker, so that the job should stop. */
  readonly signal: AbortSignal;
}

export interface TransactionContext extends Context {
  /** In a transaction, which the worker ends. */
  readonly client: Client;
}

export type Handler<Body = unknown, C extends Context = Context> = (
  message: Message<Body>,
  context: C,
) => unknown;

/** @internal */
export const CONSUMER_OPTIONS = ['concurrency', 'leaseMs', 'transactional', 'parse'];

/** @internal */
export interface Registration {
  readonly queue: string;
  readonly concurrency: number;
  readonly leaseMs: number;
  readonly transactional: boolean;
  readonly parse: ((body: unknown) => unknown) | undefined;
  readonly handler: Handler;
}

/** @internal */
export function register(queue: string, options: ConsumerOptions, handler?: Handler): Registration {
  if (typeof queue !== 'string' || typeof handler !== 'function') {
    throw new TypeError("consume takes a queue's name, perhaps options, and a function");
  }
  checkNames(options, CONSUMER_OPTIONS);
  const { concurrency = 1, leaseMs = 30_000, transactional = false, parse } = options;
  if (typeof transactional !== 'boolean') {
    throw new TypeError('transactional must be true or false');
  }
  if (parse !== undefined && typeof parse !== 'function') {
    throw new TypeError('parse must be a function');
  }
  return {
    queue,
    concurrency: checkInteger('concurrency', concurrency, 1, MOST_CONCURRENCY),
    leaseMs: checkInteger('leaseMs', leaseMs, SHORTEST_LEASE_MS, LONGEST_LEASE_MS),
    transactional,
    parse,
    handler,
  };
}
