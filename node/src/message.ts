/** A message, and the row that it is made from. */

export type Properties = Record<string, string | number | boolean | null>;
export type BodyType = 'text' | 'bytes' | 'object' | 'map' | 'stream' | 'none';

export interface Message<Body = unknown> {
  /** The same on every delivery, so it serves as an idempotency key. */
  readonly id: string;
  /** Parsed JSON, a string, a `Buffer` or null. */
  readonly body: Body;
  /** A text or JSON body as it was sent, with every digit of its numbers. */
  readonly text: string | null;
  readonly bodyType: BodyType;
  /** The queue or subscription that it was taken from. */
  readonly queue: string;
  /** Where it was sent; for a subscriber, the topic. */
  readonly destination: string;
  /** 1 on the first attempt. */
  readonly deliveryCount: number;
  readonly redelivered: boolean;
  readonly priority: number;
  readonly properties: Properties;
  readonly correlationId: string | null;
  readonly replyTo: string | null;
  readonly type: string | null;
  readonly groupId: string | null;
  readonly groupSeq: number | null;
  readonly sentAt: Date;
  readonly expiresAt: Date | null;
}

/** @internal What is usual comes as null, which costs the least to read. */
export type Row = [
  receipt: string,
  id: string,
  text: string | null,
  base64: string | null,
  properties: string | null,
  deliveryCount: string | null,
  bodyType: BodyType | null,
  destination: string | null,
  priority: string | null,
  correlationId: string | null,
  replyTo: string | null,
  type: string | null,
  groupId: string | null,
  groupSeq: string | null,
  sentAt: string,
  expiresAt: string | null,
];

/**
 * @internal The columns of a Row, for the queue $1. They read the same whatever the session's
 * DateStyle and bytea_output. In hexadecimal, the largest body would not fit in a string.
 */
export const COLUMNS = `receipt, id, body, encode(body_bytes, 'base64'), nullif(properties, '{}'),
  nullif(delivery_count, 1), nullif(body_type, 'object'), nullif(destination, $1),
  nullif(priority, 4), correlation_id, reply_to, type, group_id, group_seq,
  date_part('epoch', sent_at), date_part('epoch', expires_at)`;

/** @internal Takes up to $3 messages from the queue $1, for $2 ms, and stops past 16 MB. */
export const RECEIVE = `SELECT ${COLUMNS} FROM jmsq.receive($1, lease_ms => $2,
  max_messages => (SELECT $3::int FROM set_config('jmsq.max_receive_size', '16MB', true)))`;

/** @internal */
export function sizeOf([, , text, base64, properties]: Row): number {
  return (text?.length ?? 0) + (base64?.length ?? 0) + (properties?.length ?? 0);
}

/** @internal */
export function deliveryCountOf(row: Row): number {
  return Number(row[5] ?? 1);
}

function bodyOf([, , text, base64, , , bodyType]: Row): unknown {
  if (text === null) {
    return base64 === null ? null : Buffer.from(base64, 'base64');
  }
  return bodyType === 'text' ? text : JSON.parse(text);
}

function dateOf(seconds: string): Date {
  return new Date(Number(seconds) * 1000);
}

/** @internal */
export function decode(queue: string, row: Row): Message {
  const [, id, text, , properties, , bodyType, destination, priority] = row;
  const [, , , , , , , , , correlationId, replyTo, type, groupId, groupSeq, sentAt, expiresAt] =
    row;
  const deliveryCount = deliveryCountOf(row);
  return {
    id,
    body: bodyOf(row),
    text,
    bodyType: bodyType ?? 'object',
    queue,
    destination: destination ?? queue,
    deliveryCount,
    redelivered: deliveryCount > 1,
    priority: Number(priority ?? 4),
    properties: properties === null ? {} : (JSON.parse(properties) as Properties),
    correlationId,
    replyTo,
    type,
    groupId,
    groupSeq: groupSeq === null ? null : Number(groupSeq),
    sentAt: dateOf(sentAt),
    expiresAt: expiresAt === null ? null : dateOf(expiresAt),
  };
}
