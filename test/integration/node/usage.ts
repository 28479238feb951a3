// Compiled against the installed package, and never run.
import { Reject, Retry, Worker, send, type Message } from 'jmsq';
import { drain, messages } from 'jmsq/testing';
import pg from 'pg';
import postgres from 'postgres';

import { PrismaClient } from './prisma/client/index.js';

const pool = new pg.Pool();
const id: string = await send(pool, 'q', { photo: 7 }, { priority: 9, delayMs: 300_000 });
await send(await pool.connect(), 'q', id);
await send(new pg.Client(), 'q', id);
await send(postgres(), 'q', id);
await postgres().begin((tx) => send(tx, 'q', id));
await send(new PrismaClient(), 'q', id);
await new PrismaClient().$transaction((tx) => send(tx, 'q', id));
// @ts-expect-error: not a client
await send({}, 'q', id);
// @ts-expect-error: not an option
await send(pool, 'q', id, { delay: 5 });

const worker = new Worker({ host: 'localhost', graceMs: 1000, logger: console });
worker.consume<{ photo: number }>('a', ({ body }, { signal }) => body.photo > 0 || signal.aborted);
worker.consume('b', { concurrency: 8 }, (message: Message<string>) => message.body.length);
worker.consume('c', { parse: Number }, ({ body }) => body.toFixed());
worker.consume('d', { transactional: true }, async (message, { client }) => {
  await send(client, 'q', message.body);
  throw message.redelivered ? new Reject('twice') : new Retry({ delayMs: 5 });
});
// @ts-expect-error: only a transactional job has a client
worker.consume('e', {}, (message, { client }) => client);

await drain(worker, await pool.connect());
await drain(worker, { limit: 100 });
(await messages<string>(pool, 'q')).map(({ body }) => body.length);
