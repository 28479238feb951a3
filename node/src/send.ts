/**
 * Sends through the caller's own driver, and so in the caller's transaction.
 *
 * Every parameter but a binary body is passed as text and cast by the server, since each driver
 * has its own idea of what a number, a date or an object becomes.
 */
import { inspect, types } from 'node:util';

import type { Properties } from './message';
import { checkNames } from './options';
import { traceProperties } from './tracing';

/** A client or pool of pg, a `sql` of postgres.js, a Prisma client, or a transaction of theirs. */
export type Queryable =
  | { query(text: string, values: never[]): PromiseLike<unknown> }
  | { unsafe(text: string, values: never[]): PromiseLike<unknown> }
  | { $queryRawUnsafe(text: string, ...values: never[]): PromiseLike<unknown> };

export interface SendOptions {
  /** 0 to 9, and 9 goes first. By default 4. */
  priority?: number;
  /** The time until it can be received. */
  delayMs?: number;
  /** Instead of `delayMs`. */
  deliverAt?: Date;
  /** The time until it expires. */
  ttlMs?: number;
  /** False keeps it out of the WAL, and a crash of the server loses it. */
  persistent?: boolean;
  properties?: Properties;
  correlationId?: string;
  replyTo?: string;
  /** A label of your own. */
  type?: string;
  /** The messages of a group are handled one at a time, in order. */
  groupId?: string;
  groupSeq?: number;
  /** A second send with this key stores nothing, and gives the first one's id. */
  dedupeKey?: string;
}

const EXPECTED = {
  int: 'a whole number',
  bigint: 'a number of milliseconds',
  timestamptz: 'a valid Date',
  boolean: 'true or false',
  jsonb: 'an object',
  text: 'a string',
};

const ARGUMENTS: Record<keyof SendOptions, [name: string, type: keyof typeof EXPECTED]> = {
  priority: ['priority', 'int'],
  delayMs: ['delay_ms', 'bigint'],
  deliverAt: ['deliver_at', 'timestamptz'],
  ttlMs: ['ttl_ms', 'bigint'],
  persistent: ['persistent', 'boolean'],
  properties: ['properties', 'jsonb'],
  correlationId: ['correlation_id', 'text'],
  replyTo: ['reply_to', 'text'],
  type: ['type', 'text'],
  groupId: ['group_id', 'text'],
  groupSeq: ['group_seq', 'int'],
  dedupeKey: ['dedupe_key', 'text'],
};
const OPTIONS = Object.keys(ARGUMENTS) as (keyof SendOptions)[];

type Parameter = string | Buffer | null;
type BodyKind = 'none' | 'text' | 'bytes' | 'json';

const BODY: Record<BodyKind, string> = {
  none: '$2::text',
  text: '$2::text',
  bytes: '$2::bytea',
  json: '$2::text::json',
};
const BODIES: Record<BodyKind, string> = {
  none: 'ARRAY(SELECT json_array_elements_text($2::text::json))',
  text: 'ARRAY(SELECT json_array_elements_text($2::text::json))',
  bytes: "ARRAY(SELECT decode(json_array_elements_text($2::text::json), 'base64'))",
  json: 'ARRAY(SELECT json_array_elements($2::text::json))',
};

/**
 * Sends a message to a queue, and gives its id. It exists once the client's transaction commits.
 * A string is sent as text, a `Buffer` as bytes, null as no body, and anything else as JSON.
 */
export function send(
  client: Queryable,
  queue: string,
  body: unknown,
  options: SendOptions = {},
): Promise<string> {
  return sendOne(client, 'send', queue, body, options);
}

/** As `send`, to a topic. Each of its subscriptions gets a copy. */
export function publish(
  client: Queryable,
  topic: string,
  body: unknown,
  options: SendOptions = {},
): Promise<string> {
  return sendOne(client, 'publish', topic, body, options);
}

/** Sends a message for each body, in one statement, and gives their ids in order. */
export async function sendBatch(
  client: Queryable,
  queue: string,
  bodies: readonly unknown[],
  options: Omit<SendOptions, 'dedupeKey'> = {},
): Promise<string[]> {
  checkNames(options, OPTIONS.filter((name) => name !== 'dedupeKey'));
  const run = queryOf(client, queue);
  if (!Array.isArray(bodies)) {
    throw new TypeError('the bodies of a batch must be an array');
  }
  const [kind = 'none', other] = new Set(Array.from(bodies, kindOf));
  if (other !== undefined) {
    throw new TypeError(`the bodies of a batch must be of one kind, not ${kind} and ${other}`);
  }
  const elements = bodies.map((body) =>
    toJson(kind === 'bytes' ? toBuffer(body).toString('base64') : body),
  );
  return call(run, 'send_batch', BODIES[kind], [queue, `[${elements.join()}]`], options);
}

async function sendOne(
  client: Queryable,
  verb: string,
  destination: string,
  body: unknown,
  options: SendOptions,
): Promise<string> {
  checkNames(options, OPTIONS);
  const run = queryOf(client, destination);
  const kind = kindOf(body);
  const [id] = await call(run, verb, BODY[kind], [destination, encode(body, kind)], options);
  return id as string;
}

function kindOf(body: unknown): BodyKind {
  if (body === undefined) {
    throw new TypeError('the body is undefined; for a message with none, pass null');
  }
  if (body === null) {
    return 'none';
  }
  if (ArrayBuffer.isView(body) || body instanceof ArrayBuffer) {
    return 'bytes';
  }
  return typeof body === 'string' ? 'text' : 'json';
}

function encode(body: unknown, kind: BodyKind): Parameter {
  if (kind === 'bytes') {
    return toBuffer(body);
  }
  return kind === 'json' ? toJson(body) : (body as string | null);
}

function toBuffer(body: unknown): Buffer {
  return ArrayBuffer.isView(body)
    ? Buffer.from(body.buffer, body.byteOffset, body.byteLength)
    : Buffer.from(body as ArrayBuffer);
}

/** What JSON would turn into `null` or `{}`, by name. A class's own `toJSON` has been applied. */
function lossIn(part: unknown, original: unknown): string | undefined {
  if (typeof part === 'number') {
    return Number.isFinite(part) ? undefined : String(part);
  }
  if (part === null) {
    return types.isDate(original) ? 'an invalid Date' : undefined;
  }
  if (typeof part !== 'object' || Array.isArray(part)) {
    return typeof part === 'bigint' ? 'a BigInt' : undefined;
  }
  const tag = Object.prototype.toString.call(part);
  const isOpaque = tag !== '[object Object]' && Object.keys(part).length === 0;
  return isOpaque || types.isNativeError(part) || types.isPromise(part) ? tag : undefined;
}

function toJson(value: unknown): string {
  const json = JSON.stringify(value, function (this: Record<string, unknown>, key, part: unknown) {
    const loss = lossIn(part, this[key]);
    if (loss !== undefined) {
      throw new TypeError(`JSON cannot hold ${loss}${key && `, at "${key}"`}`);
    }
    return part;
  }) as string | undefined;
  if (json === undefined) {
    throw new TypeError(`JSON cannot hold a ${typeof value}`);
  }
  return json;
}

/** Undefined if the value is not of the type. */
function toText(value: unknown, type: keyof typeof EXPECTED): string | undefined {
  switch (type) {
    case 'int':
      return Number.isInteger(value) ? String(value) : undefined;
    case 'bigint': // Rounded up, since to the server a time to live of 0 is for ever.
      return Number.isFinite(value) ? String(Math.ceil(value as number)) : undefined;
    case 'timestamptz':
      return types.isDate(value) && !Number.isNaN(+value) ? value.toISOString() : undefined;
    case 'boolean':
      return typeof value === 'boolean' ? String(value) : undefined;
    case 'jsonb':
      return typeof value === 'object' ? toJson(value) : undefined;
    case 'text':
      return ['string', 'number', 'bigint'].includes(typeof value) ? String(value) : undefined;
  }
}

function withTrace(options: SendOptions): SendOptions {
  const trace = traceProperties();
  return Object.keys(trace).length === 0
    ? options
    : { ...options, properties: { ...trace, ...options.properties } };
}

async function call(
  run: Query,
  verb: string,
  body: string,
  values: Parameter[],
  options: SendOptions,
): Promise<string[]> {
  const given = withTrace(options);
  const list = ['$1::text', body];
  for (const option of OPTIONS) {
    const value = given[option] ?? null;
    if (value !== null) {
      const [name, type] = ARGUMENTS[option];
      const text = toText(value, type);
      if (text === undefined) {
        throw new TypeError(`${option} must be ${EXPECTED[type]}, not ${inspect(value)}`);
      }
      list.push(`${name} => $${values.push(text)}::text::${type}`);
    }
  }
  const text = `SELECT id::text FROM jmsq.${verb}(${list.join(', ')}) AS id`;
  return (await run(text, values as never[])).map((row) => row.id);
}

type Ids = { id: string }[];
type Query = (text: string, values: never[]) => Promise<Ids>;

function queryOf(client: Queryable, destination: string): Query {
  if (Object(client) === client) {
    if (typeof destination !== 'string') {
      throw new TypeError("the destination's name must be a string");
    }
    if ('$queryRawUnsafe' in client) {
      return async (text, values) => (await client.$queryRawUnsafe(text, ...values)) as Ids;
    }
    if ('unsafe' in client) {
      return async (text, values) => (await client.unsafe(text, values)) as Ids;
    }
    if ('query' in client) {
      return async (text, values) => ((await client.query(text, values)) as { rows: Ids }).rows;
    }
  }
  throw new TypeError('the first argument must be a client of pg, postgres.js or Prisma');
}
