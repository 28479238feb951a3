'use strict';

const assert = require('node:assert/strict');
const { after, test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { Reject, Retry, Worker, send, sendBatch } = require('jmsq');
const { messages } = require('jmsq/testing');
const pg = require('pg');

const pool = new pg.Pool();
after(() => pool.end());

function quietWorker(options, lines = []) {
  const note = (line) => lines.push(line);
  return new Worker({ logger: { info: () => {}, warn: note, error: note }, ...options });
}

async function runUntilEmpty(worker, queue) {
  const running = worker.run();
  while ((await messages(pool, queue)).length > 0) {
    await Promise.race([running, sleep(20)]);
  }
  await worker.stop();
}

function block(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

test('a mistake in setting up is refused', async () => {
  const job = () => {};
  const refusals = [
    [() => new Worker(pool), /not a client/],
    [() => new Worker({ graceMs: -1 }), /graceMs must be/],
    [() => new Worker({ concurrency: 8 }), /concurrency is an option of consume/],
    [() => new Worker().consume('q'), /and a function/],
    [() => new Worker().consume('q', { lease: 5000 }, job), /unknown option "lease".*leaseMs/],
    [() => new Worker().consume('q', { concurrency: 0 }, job), /concurrency must be/],
    [() => new Worker().consume('q', { concurrency: '8' }, job), /not '8'/],
    [() => new Worker().consume('q', { leaseMs: 30 }, job), /leaseMs must be .* from 100/],
    [() => new Worker().consume('q', job).consume('q', job), /has a consumer already/],
    [() => new Worker().consume('q', { transactional: 'false' }, job), /true or false/],
    [() => new Worker({ logger: console.log }), /logger must have/],
    [() => new Retry(5000), /as in new Retry/],
    [() => new Retry({ delayMs: NaN }), /delayMs must be/],
  ];
  for (const [mistake, error] of refusals) {
    assert.throws(mistake, error);
  }
  await assert.rejects(new Worker().run(), /nothing to do/);
  const lost = new Worker({ database: 'nowhere' }).consume('q', job);
  await assert.rejects(lost.run(), /cannot start: database "nowhere" does not exist/);
});

test('stop works at any moment, leaves no listener, and the worker can run again', async () => {
  const seen = [];
  const worker = quietWorker().consume('again', ({ body }) => {
    seen.push(body);
    worker.stop();
  });
  await worker.stop();
  await Promise.all([worker.run(), worker.stop()]);

  await sendBatch(pool, 'again', [1, 2]);
  const running = worker.run();
  assert.throws(() => worker.consume('other', () => {}), /before run/);
  await assert.rejects(worker.run(), /running already/);
  await running;
  assert.deepEqual(seen, [1]);
  await worker.run();
  assert.deepEqual(seen, [1, 2]);
  assert.deepEqual(await messages(pool, 'again'), []);
  assert.equal(process.listenerCount('SIGTERM'), 0);
});

test('a body that parse refuses is a dead letter', async () => {
  const seen = [];
  await sendBatch(pool, 'parsed', ['twelve', '12']);
  const worker = quietWorker().consume('parsed', { parse: BigInt }, ({ body }) => seen.push(body));
  await runUntilEmpty(worker, 'parsed');
  const [letter] = await messages(pool, 'parsed.DLQ');
  assert.match(letter.properties.JMS_jmsq_detail, /cannot be decoded: SyntaxError.*twelve/);
  assert.deepEqual(seen, [12n]);
});

test('parse may be asynchronous', async () => {
  const seen = [];
  await sendBatch(pool, 'awaited', ['twelve', '12']);
  const parse = async (body) => BigInt(body);
  const worker = quietWorker().consume('awaited', { parse }, ({ body }) => seen.push(body));
  await runUntilEmpty(worker, 'awaited');
  assert.deepEqual([seen, (await messages(pool, 'awaited.DLQ')).length], [[12n], 1]);
});

test('a result that shows work undone is not acknowledged', async () => {
  const results = [
    [() => new Retry({ reason: 'later' }), /later/],
    [() => new Reject({ code: 7 }), /code: 7/],
    [async function* () {}, /a generator/],
    [() => [1, 2].map(() => sleep(5).then(() => assert.fail('an item'))), /an item/],
  ];
  await pool.query("SELECT jmsq.configure('undone', max_deliveries => 1)");
  await sendBatch(pool, 'undone', [...results.keys()]);
  await runUntilEmpty(quietWorker().consume('undone', ({ body }) => results[body][0]()), 'undone');
  const letters = await messages(pool, 'undone.DLQ');
  assert.equal(letters.length, results.length);
  for (const { body, properties } of letters) {
    assert.match(properties.JMS_jmsq_detail, results[body][1]);
  }
});

test("a query that is not awaited runs in its own job's transaction, or not at all", async () => {
  await pool.query('CREATE TABLE item (job text)');
  await pool.query("SELECT jmsq.configure('lax', max_deliveries => 1)");
  await sendBatch(pool, 'lax', ['fails', 'rolls back', 'succeeds', 'borrows']);
  let previous;
  const job = ({ body }, { client }) => {
    const insert = (to) => to.query('INSERT INTO item VALUES ($1)', [body]);
    if (body === 'borrows') {
      return insert(previous);
    }
    if (body === 'rolls back') {
      return Promise.all([client.query('ROLLBACK'), insert(client)]);
    }
    previous = client;
    insert(client).then(() => insert(client));
    assert.equal(body, 'succeeds');
  };
  await runUntilEmpty(quietWorker().consume('lax', { transactional: true }, job), 'lax');
  const { rows } = await pool.query('TABLE item');
  assert.deepEqual(rows, [{ job: 'succeeds' }, { job: 'succeeds' }]);
  assert.equal((await messages(pool, 'lax.DLQ')).length, 3);
});

test('whatever is thrown becomes the reason', async () => {
  const thrown = [undefined, 'text', Object.create(null), { code: 7 }, new TypeError('\ud800')];
  await pool.query("SELECT jmsq.configure('thrown', max_deliveries => 1)");
  await sendBatch(pool, 'thrown', [...thrown.keys()]);
  const worker = quietWorker().consume('thrown', ({ body }) => {
    throw thrown[body];
  });
  await runUntilEmpty(worker, 'thrown');
  assert.deepEqual(
    (await messages(pool, 'thrown.DLQ')).map(({ properties }) => properties.JMS_jmsq_detail),
    ['undefined', 'text', '[Object: null prototype] {}', '{ code: 7 }', 'TypeError: \ufffd'],
  );
});

test("the application's type parsers and session settings change no message", async () => {
  const sentAfter = Date.now() - 1;
  const id = await send(pool, 'settings', Buffer.from([0, 92, 255]));
  const options = {
    types: { getTypeParser: () => () => 'spoilt' },
    options:
      '-c DateStyle=German -c bytea_output=escape -c default_transaction_isolation=serializable',
  };
  const seen = [];
  await runUntilEmpty(quietWorker(options).consume('settings', (m) => seen.push(m)), 'settings');
  assert.deepEqual(seen.map((m) => [m.id, [...m.body]]), [[id, [0, 92, 255]]]);
  assert.ok(seen[0].sentAt >= sentAfter && seen[0].sentAt <= Date.now());
});

test('a job that blocks the event loop past its lease keeps it, if nobody took it', async () => {
  const told = [];
  await send(pool, 'blocking', 1);
  const worker = quietWorker().consume('blocking', { leaseMs: 1000 }, async (_, { signal }) => {
    block(1200);
    await sleep(300);
    told.push(signal.aborted);
  });
  await runUntilEmpty(worker, 'blocking');
  assert.deepEqual(told, [false]);
});

test('a batch of jobs that never wait leaves the event loop its turns', async () => {
  let [jobs, most] = [0, 0];
  await sendBatch(pool, 'greedy', Array.from({ length: 3100 }, (_, n) => n));
  const worker = quietWorker().consume('greedy', ({ body }) => {
    if (body >= 3000) {
      block(5);
      most = Math.max(most, ++jobs);
      setImmediate(() => (jobs = 0));
    }
  });
  await runUntilEmpty(worker, 'greedy');
  assert.ok(most > 0 && most <= 5, `${most} jobs ran in one turn`);
});

test("the server's warning about a name reaches the log", async () => {
  const lines = [];
  await send(pool, 'sound', 1);
  const worker = quietWorker({}, lines).consume('a,b', () => {}).consume('sound', () => {});
  await runUntilEmpty(worker, 'sound');
  assert.match(lines.join(), /is one name, not a list/);
});
