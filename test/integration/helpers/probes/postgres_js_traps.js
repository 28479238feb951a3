// Walks into each trap that docs/drivers.md lists for postgres.js, and tries its cure.
'use strict';

const postgres = require('postgres');
const report = require('./attempts');

const sql = postgres();
const order = { n: 1 };

/** @param {Promise<unknown>} send */
async function sent(send) {
  await send;
  return (await sql`SELECT body, body_type FROM jmsq.receive('q')`.values())[0];
}

report({
  object: () => sent(sql`SELECT jmsq.send('q', ${order})`),
  string: () => sent(sql`SELECT jmsq.send('q', ${JSON.stringify(order)}::jsonb)`),
  stringProperties: () => sql`SELECT jmsq.send('q', 'x', properties => ${JSON.stringify(order)})`,
  json: () => sent(sql`SELECT jmsq.send('q', ${sql.json(order)})`),
  stringAsText: () => sent(sql`SELECT jmsq.send('q', ${JSON.stringify(order)}::text::jsonb)`),
  id: async () => typeof (await sql`SELECT jmsq.send('ids', 'x') AS id`)[0].id,
  listen: async () => {
    let hear;
    const heard = new Promise((resolve) => { hear = resolve; });
    const [{ channel }] = await sql`SELECT jmsq.channel('news')`;
    await sql.listen(channel, hear);
    await sql`SELECT jmsq.send('news', 'x')`;
    return heard;
  },
}).finally(() => sql.end());
