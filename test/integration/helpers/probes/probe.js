// Runs statements through node-postgres. The protocol is described in drivers.py.
'use strict';

const readline = require('readline');
const { Client } = require('pg');

/**
 * @param {string} word
 * @returns {any}
 */
function decode(word) {
  const [kind, hex] = word.split(':');
  const bytes = Buffer.from(hex, 'hex');
  const text = bytes.toString();
  switch (kind) {
    case 'null': return null;
    case 'bytes': return bytes;
    case 'text': return text;
    case 'time': return new Date(text);
    case 'list': return text.split(',');
    default: return JSON.parse(text);
  }
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function encode(value) {
  if (Buffer.isBuffer(value)) {
    return `bytes:${value.toString('hex')}`;
  }
  const kind = value === null ? 'null' : { boolean: 'bool', number: 'long' }[typeof value];
  return `${kind || 'text'}:${Buffer.from(String(value)).toString('hex')}`;
}

/** @returns {Promise<void>} */
async function main() {
  let client;
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [verb, ...words] = line.split(' ');
    const [text, ...values] = words.map(decode);
    if (verb === 'connect') {
      client = new Client(text);
      client.on('error', () => {}); // each test ends by dropping its database
      await client.connect();
      console.log('ok');
      continue;
    }
    try {
      const { rows } = await client.query({ text, values, rowMode: 'array' });
      console.log(['ok', ...rows.map((row) => row.map(encode).join(','))].join(' '));
    } catch (error) {
      console.log(`error ${error.code} ${encode(error.message)}`);
    }
  }
}

main();
