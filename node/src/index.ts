export type { Logger } from './log';
export type { BodyType, Message, Properties } from './message';
export { Reject, Retry } from './outcome';
export type { ConsumerOptions, Context, Handler, TransactionContext } from './registration';
export { publish, send, sendBatch } from './send';
export type { Queryable, SendOptions } from './send';
export { Worker } from './worker';
export type { WorkerOptions } from './worker';
