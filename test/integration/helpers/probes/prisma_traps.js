// Walks into each trap that docs/drivers.md lists for Prisma, and tries its cure.
// Runs beside the recipe's generated client.
'use strict';

const { PrismaPg } = require('@prisma/adapter-pg');
const { PrismaClient } = require('./client');
const report = require('./attempts');

const prisma = new PrismaClient({ adapter: new PrismaPg({}), errorFormat: 'minimal' });

report({
  id: () => prisma.$queryRaw`SELECT jmsq.send('q', 'x') AS id`,
  void: () => prisma.$queryRaw`SELECT jmsq.pause('q')`,
  pausedAnyway: () => prisma.$queryRaw`SELECT paused FROM jmsq.destinations`,
  execute: () => prisma.$executeRaw`SELECT jmsq.resume('q')`,
  interval: () => prisma.$queryRaw`SELECT oldest_ready_age FROM jmsq.stats`,
  seconds: () => prisma.$queryRaw`
    SELECT extract(epoch FROM oldest_ready_age)::float8 AS age FROM jmsq.stats`,
  message: () => prisma.$queryRaw`SELECT * FROM jmsq.receive('q')`,
}).finally(() => prisma.$disconnect());
