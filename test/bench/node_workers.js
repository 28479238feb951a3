// One measurement for node.py: `node node_workers.js TASK WORKER COUNT` prints its result as JSON.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');

const graphile = require('graphile-worker');
const { Client } = require('pg');

const { Worker, send } = require('../../node');

const WARM_UP_JOBS = 50;
const SAMPLES = 10;

/**
 * @typedef {object} Contender
 * @property {(onJob: () => void) => Promise<() => Promise<void>>} start - gives what stops it
 * @property {(client: Client) => Promise<unknown>} send
 * @property {string} fill - adds $1 jobs
 * @property {string} left - gives a row if any job is left
 */

const graphileOptions = {
  logger: new graphile.Logger(() => () => {}),
  noHandleSignals: true,
  // The settings with which its manual measures it.
  preset: {
    worker: {
      concurrentJobs: 24,
      maxPoolSize: 25,
      localQueue: { size: 500 },
      completeJobBatchDelay: 0,
      failJobBatchDelay: 0,
    },
  },
};

/** @type {Record<string, Contender>} */
const CONTENDERS = {
  jmsq: {
    async start(onJob) {
      const worker = new Worker({ logger: { ...console, info() {} } });
      worker.consume('q', async () => onJob()).run();
      return () => worker.stop();
    },
    send: (client) => send(client, 'q', {}),
    fill: "SELECT count(*) FROM jmsq.send_batch('q', array_fill('{}'::json, ARRAY[$1::int]))",
    left: "SELECT FROM jmsq.browse('q', state => 'all', max_messages => 1)",
  },
  graphile: {
    async start(onJob) {
      const taskList = { q: async () => onJob() };
      const runner = await graphile.run({ ...graphileOptions, taskList });
      return () => runner.stop();
    },
    send: (client) => client.query("SELECT graphile_worker.add_job('q')"),
    fill: `SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
             SELECT json_populate_record(NULL::graphile_worker.job_spec, '{"identifier": "q"}')
               FROM generate_series(1, $1)))`,
    left: 'SELECT FROM graphile_worker.jobs LIMIT 1',
  },
};

/**
 * From the worker's start until the server has no job left.
 * @param {Contender} contender
 * @param {Client} client
 * @param {number} count
 * @returns {Promise<{rate: number, megabytes: number[]}>} with the memory after each tenth
 */
async function drain(contender, client, count) {
  await client.query(contender.fill, [count]);
  await client.query('VACUUM ANALYZE');
  await client.query('CHECKPOINT');

  const megabytes = [];
  const start = performance.now();
  let stopping;
  await new Promise((resolve) => {
    let jobs = 0;
    stopping = contender.start(() => {
      if (++jobs % (count / SAMPLES) === 0) {
        megabytes.push(process.memoryUsage.rss() / 2 ** 20);
      }
      if (jobs === count) {
        resolve();
      }
    });
  });
  while ((await client.query(contender.left)).rowCount > 0) {
    await sleep(5);
  }
  const seconds = (performance.now() - start) / 1000;
  await (await stopping)();
  return { rate: count / seconds, megabytes };
}

/**
 * From just before a send's COMMIT until its job starts, in an idle worker.
 * @param {Contender} contender
 * @param {Client} client
 * @param {number} count
 * @returns {Promise<number[]>} milliseconds
 */
async function latency(contender, client, count) {
  let onJob;
  const stop = await contender.start(() => onJob(performance.now()));
  const delays = [];
  while (delays.length < WARM_UP_JOBS + count) {
    await sleep(5 + 5 * Math.random());
    const started = new Promise((resolve) => (onJob = resolve));
    await client.query('BEGIN');
    await contender.send(client);
    const committing = performance.now();
    await client.query('COMMIT');
    delays.push((await started) - committing);
  }
  await stop();
  return delays.slice(WARM_UP_JOBS);
}

/** @param {string[]} args */
async function main([task, name, count]) {
  const client = new Client();
  await client.connect();
  if (name === 'graphile') {
    await graphile.runMigrations(graphileOptions);
  }
  const result = await { drain, latency }[task](CONTENDERS[name], client, Number(count));
  await client.query('SET client_min_messages = warning');
  await client.query('DROP SCHEMA IF EXISTS graphile_worker CASCADE');
  await client.end();
  console.log(JSON.stringify(result));
}

main(process.argv.slice(2));
