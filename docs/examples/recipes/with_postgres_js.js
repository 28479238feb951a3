// jmsq from postgres.js: a send, a receive in a transaction, and a lease.
// Connects as the PG* variables say.
'use strict';

const postgres = require('postgres');

const QUEUE = 'payments';

/**
 * @param {import('postgres').Sql} tx
 * @param {{id: string, body: string}} message
 */
async function pay(tx, message) {
  await tx`INSERT INTO payments VALUES (${message.id}, ${JSON.parse(message.body).cents})`;
}

/** @param {import('postgres').Sql} sql */
async function main(sql) {
  // The sends commit with whatever else the transaction does. Every object goes through sql.json.
  await sql.begin(async (tx) => {
    for (const [cents, delayMs] of [[100, 0], [200, 0], [300, 3600000]]) {
      await tx`SELECT jmsq.send(${QUEUE}, ${sql.json({ cents })},
                                properties => ${sql.json({ region: 'EU' })},
                                delay_ms => ${delayMs})`;
    }
  });

  // Short work: the message and the payment commit together.
  await sql.begin(async (tx) => {
    const [message] = await tx`
      SELECT id, body FROM jmsq.receive(${QUEUE}, ack_mode => 'transacted')`;
    if (message) {
      await pay(tx, message);
    }
  });

  // Long work: commit the lease, work, then acknowledge with the result.
  const [message] = await sql`
    SELECT id, body, receipt FROM jmsq.receive(${QUEUE}, lease_ms => 30000)`;
  if (message) {
    await sql.begin(async (tx) => {
      await tx`SELECT jmsq.ack(${message.receipt})`;
      await pay(tx, message);
    });
  }
}

const sql = postgres();
main(sql).finally(() => sql.end());
