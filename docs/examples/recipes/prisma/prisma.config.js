// With an adapter, the prisma command needs no native engine, and downloads none.
'use strict';

const { PrismaPg } = require('@prisma/adapter-pg');

module.exports = {
  experimental: { adapter: true },
  engine: 'js',
  adapter: async () => new PrismaPg({}),
};
