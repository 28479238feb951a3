// jmsq from Prisma: a send, a receive in a transaction, and a lease.
// Run `npx prisma generate` here first. Connects as the PG* variables say.
'use strict';

const { PrismaPg } = require('@prisma/adapter-pg');
const { PrismaClient } = require('./client');

const QUEUE = 'payments';

/**
 * @param {import('./client').Prisma.TransactionClient} tx
 * @param {{id: bigint, body: string}} message
 */
async function pay(tx, message) {
  await tx.payment.create({ data: { id: message.id, cents: JSON.parse(message.body).cents } });
}

/** @param {PrismaClient} prisma */
async function main(prisma) {
  // The sends commit with whatever else the transaction does.
  await prisma.$transaction(async (tx) => {
    for (const [cents, delayMs] of [[100, 0], [200, 0], [300, 3600000]]) {
      await tx.$queryRaw`
        SELECT jmsq.send(${QUEUE}, ${JSON.stringify({ cents })}::jsonb,
                         properties => ${JSON.stringify({ region: 'EU' })}::jsonb,
                         delay_ms => ${delayMs})`;
    }
  });

  // Short work: the message and the payment commit together.
  await prisma.$transaction(async (tx) => {
    const [message] = await tx.$queryRaw`
      SELECT id, body FROM jmsq.receive(${QUEUE}, ack_mode => 'transacted')`;
    if (message) {
      await pay(tx, message);
    }
  });

  // Long work: commit the lease, work, then acknowledge with the result.
  const [message] = await prisma.$queryRaw`
    SELECT id, body, receipt FROM jmsq.receive(${QUEUE}, lease_ms => 30000)`;
  if (message) {
    await prisma.$transaction(async (tx) => {
      await tx.$executeRaw`SELECT jmsq.ack(${message.receipt})`;
      await pay(tx, message);
    });
  }
}

const prisma = new PrismaClient({
  adapter: new PrismaPg({}),
  transactionOptions: { maxWait: 30000, timeout: 30000 },
});
main(prisma).finally(() => prisma.$disconnect());
