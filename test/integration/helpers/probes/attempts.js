// Tries named calls in turn, and prints what each gave, or its error, as one JSON object.
'use strict';

/**
 * @param {Record<string, () => Promise<unknown>>} attempts
 * @returns {Promise<void>}
 */
module.exports = async function report(attempts) {
  const outcomes = {};
  for (const [name, attempt] of Object.entries(attempts)) {
    outcomes[name] = await attempt().catch((error) => `error: ${error.message}`);
  }
  console.log(JSON.stringify(outcomes, (_, v) => (typeof v === 'bigint' ? `${v}n` : v)));
};
