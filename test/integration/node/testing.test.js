'use strict';

const assert = require('node:assert/strict');
const { after, before, test } = require('node:test');

const { Reject, Retry, Worker, send } = require('jmsq');
const { drain, messages } = require('jmsq/testing');
const { Pool } = require('pg');

const pool = new Pool();
before(() => pool.query('CREATE TABLE paid (cents int)'));
after(() => pool.end());

const paid = async (client) => (await client.query('TABLE paid')).rows.map(({ cents }) => cents);

function shop(receipts) {
  return new Worker()
    .consume('receipts', ({ body }) => receipts.push(body))
    .consume('payments', { transactional: true }, async ({ body }, { client }) => {
      await client.query('INSERT INTO paid VALUES ($1)', [body]);
      await send(client, 'receipts', body);
      if (body <= 0) {
        throw body < 0 ? new Reject('a refund') : new Retry({ delayMs: 600000, reason: 'later' });
      }
    });
}

async function payAndCheck(sender, drainer) {
  const receipts = [];
  for (const cents of [-1, 0, 5]) {
    await send(sender, 'payments', cents);
  }
  const handled = await drain(shop(receipts), drainer);
  assert.deepEqual(
    handled.map(({ queue, outcome, reason }) => [queue, outcome, reason]),
    [
      ['payments', 'rejected', 'a refund'],
      ['payments', 'retried', 'later'],
      ['payments', 'done', undefined],
      ['receipts', 'done', undefined],
    ],
  );
  assert.deepEqual([receipts, await paid(sender)], [[5], [5]]);
  assert.deepEqual((await messages(sender, 'payments')).map(({ body }) => body), [0]);
  assert.deepEqual((await messages(sender, 'payments.DLQ')).map(({ body }) => body), [-1]);
}

test("drain works inside a test's transaction, and leaves nothing after its rollback", async () => {
  const client = await pool.connect();
  try {
    await client.query('BEGIN');
    await payAndCheck(client, client);
  } finally {
    client.release(true);
  }
  assert.deepEqual([await paid(pool), await messages(pool, 'payments')], [[], []]);
});

test('drain runs each function, and those for what it sends', () => payAndCheck(pool));

for (const statement of ['COMMIT', 'ROLLBACK']) {
  test(`drain fails a job for its own ${statement}, as the worker does`, async () => {
    const job = async (_, { client }) => {
      await client.query('INSERT INTO paid VALUES (77)');
      await client.query(statement);
      await client.query('INSERT INTO paid VALUES (77)');
    };
    const worker = new Worker().consume(statement, { transactional: true }, job);
    const client = await pool.connect();
    try {
      await client.query('BEGIN');
      for (const own of [client, undefined]) {
        await send(own ?? pool, statement, 1);
        await assert.rejects(drain(worker, own), /must leave COMMIT/);
      }
    } finally {
      client.release(true);
    }
    assert.ok(!(await paid(pool)).includes(77));
  });
}

test('drain stops a consumer that feeds itself', async () => {
  const worker = new Worker().consume('echo', () => send(pool, 'echo', 'more'));
  await send(pool, 'echo', 'first');
  await assert.rejects(drain(worker, { limit: 5 }), /not empty after 5 messages/);
  await assert.rejects(drain(worker, { limt: 5 }), /unknown option "limt"/);
});

test('drain refuses a pool, which cannot hold a transaction', () =>
  assert.rejects(drain(shop([]), pool), /one client of pg/));

test('drain throws what a function throws, and keeps the message', async () => {
  const bug = new RangeError('a bug');
  await send(pool, 'buggy', 1);
  await assert.rejects(drain(new Worker().consume('buggy', () => Promise.reject(bug))), bug);
  const [message] = await messages(pool, 'buggy');
  assert.equal(message.properties.JMS_jmsq_detail, 'RangeError: a bug');
});
