// Run by test_node.py, in a folder that has a Prisma client.
'use strict';

const assert = require('node:assert/strict');
const { Blob } = require('node:buffer');
const { resolve } = require('node:path');
const { after, test } = require('node:test');

const { PrismaPg } = require('@prisma/adapter-pg');
const { publish, send, sendBatch } = require('jmsq');
const { messages } = require('jmsq/testing');
const pg = require('pg');
const postgres = require('postgres');

const { PrismaClient } = require(resolve('client'));

// Applications do this, and it would round an id.
pg.types.setTypeParser(pg.types.builtins.INT8, Number);

const pool = new pg.Pool();
const sql = postgres({ transform: postgres.camel });
const prisma = new PrismaClient({
  adapter: new PrismaPg({}),
  transactionOptions: { maxWait: 60000, timeout: 60000 },
});
after(() => Promise.all([pool.end(), sql.end(), prisma.$disconnect()]));

async function inPgTransaction(work) {
  const client = await pool.connect();
  try {
    await client.query('BEGIN');
    await work(client);
    await client.query('COMMIT');
  } finally {
    client.release(true);
  }
}

const DRIVERS = [
  ['pg', pool, inPgTransaction],
  ['postgres.js', sql, (work) => sql.begin(work)],
  ['Prisma', prisma, (work) => prisma.$transaction(work)],
];

const bodiesIn = async (queue) => (await messages(pool, queue)).map(({ body }) => body);

for (const [name, client, inTransaction] of DRIVERS) {
  test(`${name}: a send commits or rolls back with its transaction`, async () => {
    const queue = `${name} atomic`;
    const failing = inTransaction(async (tx) => {
      await send(tx, queue, 'lost');
      throw new Error('changed my mind');
    });
    await assert.rejects(failing, /changed my mind/);
    await inTransaction(async (tx) => {
      await send(tx, queue, 'kept');
      assert.deepEqual(await bodiesIn(queue), []);
    });
    assert.deepEqual(await bodiesIn(queue), ['kept']);
  });

  test(`${name}: a body comes back as it was sent, alone or in a batch`, async () => {
    const kinds = [
      [{ b: 1, a: ['é', '\0', null] }, [1, [2]], [], 0, false],
      ['', "it's $1 \\ \"x\"", '{"not": "parsed"}', '2026-01-01T00:00:00.000Z', 'null'],
      [Buffer.from([0, 255]), Buffer.alloc(0), Buffer.alloc(1000, 7)],
      [null],
    ];
    for (const bodies of kinds) {
      for (const body of bodies) {
        await send(client, `${name} single`, body);
      }
      await sendBatch(client, `${name} batch`, bodies);
    }
    assert.deepEqual(await bodiesIn(`${name} single`), kinds.flat());
    assert.deepEqual(await bodiesIn(`${name} batch`), kinds.flat());
    assert.deepEqual(await sendBatch(client, `${name} batch`, []), []);
  });

  test(`${name}: every option arrives, and an id keeps every digit`, async () => {
    const queue = `${name} options`;
    await pool.query(`SELECT setval('jmsq.message_id', nextval('jmsq.message_id') + ${2 ** 53})`);
    const headers = {
      priority: 0,
      properties: { region: 'EU', total: 1.5, rush: true },
      correlationId: 'c',
      replyTo: 'answers',
      type: 't',
      groupId: 'g',
      groupSeq: 3,
    };
    const options = { ...headers, delayMs: 2 ** 32, ttlMs: 2 ** 33, dedupeKey: 'k' };
    const id = await send(client, queue, new Uint8Array([1, 2, 3]).subarray(1), options);
    assert.equal(await send(client, queue, 'again', options), id);

    const [{ sentAt, expiresAt, ...message }] = await messages(pool, queue);
    assert.deepEqual(message, {
      ...{ ...headers, id, queue, destination: queue, deliveryCount: 0, redelivered: false },
      ...{ body: Buffer.from([2, 3]), bodyType: 'bytes', text: null },
    });
    assert.ok(Math.abs(expiresAt - sentAt - 2 ** 33) <= 1 && Math.abs(sentAt - Date.now()) < 1e6);

    const deliverAt = new Date('2100-01-02T03:04:05.678Z');
    await send(client, queue, 'later', { deliverAt, persistent: false, priority: undefined });
    const browse = "SELECT * FROM jmsq.browse($1, state => 'delayed') ORDER BY id";
    const [first, second] = (await pool.query(browse, [queue])).rows;
    assert.equal(first.deliver_at - first.sent_at, 2 ** 32);
    assert.deepEqual([second.deliver_at, second.persistent], [deliverAt, false]);
  });

  test(`${name}: a publish reaches a subscription`, async () => {
    await pool.query('SELECT jmsq.subscribe($1, $2)', [`${name} news`, `${name} reader`]);
    const id = await publish(client, `${name} news`, { n: 1 });
    const [message] = await messages(pool, `${name} reader`);
    assert.deepEqual([message.id, message.destination], [id, `${name} news`]);
  });
}

test('a time to live of under a millisecond is not for ever', async () => {
  await send(pool, 'brief', 1, { ttlMs: 0.2 });
  await pool.query('SELECT pg_sleep(0.01)');
  assert.deepEqual((await pool.query("SELECT id FROM jmsq.receive('brief')")).rows, []);
});

test('a mistake is refused, and sends nothing', async () => {
  const refusals = [
    [() => send(pool, 'q', 1, { delay: 5 }), /unknown option "delay".*delayMs/],
    [() => send(pool, 'q', 1, { priority: 12 }), /priority 12 is out of range/],
    [() => send(pool, 'q', 1, { properties: { a: {} } }), { code: 'JQ003' }],
    [() => send(pool, 'q', { total: NaN }), /JSON cannot hold NaN, at "total"/],
    [() => send(pool, 'q', { tags: new Set([1]) }), /cannot hold \[object Set\]/],
    [() => send(pool, 'q', Promise.resolve(1)), /cannot hold \[object Promise\]/],
    [() => send(pool, 'q', { cause: new Error('x') }), /cannot hold \[object Error\], at "cause"/],
    [() => send(pool, 'q', new Blob(['x'])), /cannot hold \[object Blob\]/],
    [() => send(pool, 'q', { due: new Date('x') }), /cannot hold an invalid Date, at "due"/],
    [() => send(pool, 'q', { id: 1n }), /cannot hold a BigInt, at "id"/],
    [() => send(pool, 'q', undefined), /body is undefined/],
    [() => send(pool, 'q', 1, 5000), /options must be an object, not 5000/],
    [() => send(pool, 'q', 1, { delayMs: '5m' }), /delayMs must be a number of milliseconds/],
    [() => send(pool, 'q', 1, { deliverAt: Date.now() }), /deliverAt must be a valid Date/],
    [() => send(pool, 'q', 1, { persistent: 'no' }), /persistent must be true or false/],
    [() => send(pool, 'q', 1, { dedupeKey: {} }), /dedupeKey must be a string/],
    [() => sendBatch(pool, 'q', 'abc'), /must be an array/],
    [() => send(pool, 'q', () => 1), /cannot hold a function/],
    [() => send(pool, { photo: 7 }), /name must be a string/],
    [() => send('q', { photo: 7 }), /first argument must be a client/],
    [() => send(pool.query('SELECT'), 'q', 1), /first argument must be a client/],
    [() => sendBatch(pool, 'q', ['a', {}]), /of one kind, not text and json/],
    [() => sendBatch(pool, 'q', [1], { dedupeKey: 'k' }), /unknown option "dedupeKey"/],
  ];
  for (const [mistake, error] of refusals) {
    await assert.rejects(mistake, error);
  }
  assert.deepEqual(await bodiesIn('q'), []);
});
