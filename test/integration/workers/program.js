// The worker that the scenarios drive. helpers/workers.py says what it does.
'use strict';

const { Console } = require('node:console');
const { existsSync, writeSync } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const { trace } = require('@opentelemetry/api');
const { Reject, Retry, Worker, send } = require('jmsq');

function report(event, message, more) {
  const line = { event, id: message.id, count: message.deliveryCount, ...more };
  writeSync(1, `${JSON.stringify(line)}\n`);
}

function shown(body) {
  if (Buffer.isBuffer(body)) {
    return { hex: body.toString('hex') };
  }
  return typeof body === 'string' && body.length > 1000 ? { length: body.length } : body;
}

async function waitForFile(message, signal) {
  let wasTold = false;
  while (!existsSync(message.body.until)) {
    if (signal.aborted && !wasTold) {
      wasTold = true;
      report('lost', message);
      if (!message.body.stubborn) {
        throw new Error('gave up');
      }
    }
    await sleep(10);
  }
}

function misbehave(body) {
  if (body.kill) {
    process.kill(process.pid, 'SIGKILL');
  }
  if ('fail' in body) {
    throw new Error(body.fail + (body.huge ? `\0${'x'.repeat(2000000)}` : ''));
  }
  if ('retry_ms' in body) {
    throw new Retry({ delayMs: body.retry_ms });
  }
  if ('reject' in body) {
    throw new Reject(body.reject);
  }
}

async function job(message, { client, signal }) {
  const span = trace.getActiveSpan();
  report('start', message, {
    queue: message.queue,
    body: shown(message.body),
    priority: message.priority,
    properties: message.properties,
    group_id: message.groupId,
    correlation_id: message.correlationId,
    type: message.type,
    trace_id: span ? span.spanContext().traceId : null,
  });
  if (client) {
    await client.query('INSERT INTO done (id) VALUES ($1)', [message.id]);
  }
  const body = Object(message.body);
  if (body.sql) {
    await client.query(body.sql).catch((error) => body.swallow || Promise.reject(error));
  }
  if (body.then_sql) {
    await client.query(body.then_sql);
  }
  if (body.forward) {
    await send(client, body.forward, 'forwarded');
  }
  if (body.sleep_ms) {
    await sleep(body.sleep_ms);
  }
  if (body.until) {
    await waitForFile(message, signal);
  }
  if (!(message.deliveryCount > body.times)) {
    misbehave(body);
  }
  report('end', message);
}

const config = JSON.parse(process.argv[2]);
if (config.tracing) {
  const { NodeTracerProvider } = require('@opentelemetry/sdk-trace-node');
  new NodeTracerProvider().register();
}
const worker = new Worker({ graceMs: config.grace_ms, logger: new Console(process.stderr) });
for (const { queue, concurrency, lease_ms: leaseMs, transactional } of config.consumers) {
  worker.consume(queue, { concurrency, leaseMs, transactional }, job);
}
worker.run();
