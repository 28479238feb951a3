/** Finds at the start what would keep a worker from ever working. */
import { DatabaseError } from 'pg';

import { type Link, type Server, SILENCE_MS } from './link';
import { explain } from './log';

const WAIT_MS = 10_000;

/** A server that starts, stops, is full or is not yet promoted, or a pooler that has none. */
const PASSING = /^(08|53|57|25006)/;

const SURVEY = `SELECT current_database(),
  (SELECT extversion FROM pg_extension WHERE extname = 'jmsq'),
  (SELECT setting FROM pg_settings WHERE name = 'statement_timeout')`;

class Unfit extends Error {}

async function check(server: Server, link: Link, queues: string[]): Promise<number> {
  const [row] = await link.query<[string, string | null, string]>(SURVEY);
  const [database = '', version = null, statementTimeout] = row ?? [];
  if (version === null) {
    throw new Unfit(`database "${database}" lacks the extension. Run CREATE EXTENSION jmsq.`);
  }
  if (['1.0', '1.1'].includes(version)) {
    throw new Unfit(
      `database "${database}" has jmsq ${version}, and needs 1.2. Run ALTER EXTENSION jmsq UPDATE.`,
    );
  }

  // The server warns of a name that looks like a misspelling of another.
  const warn = (notice: unknown): unknown => server.log.warn(explain(notice));
  link.client?.on('notice', warn);
  await link.query('CALL jmsq.wait($1, 0)', [queues]);
  link.client?.off('notice', warn);
  return Math.min(WAIT_MS, Math.ceil(Number(statementTimeout) / 2) || WAIT_MS);
}

/** Gives how long a call of jmsq.wait can last. A server that is away is given some time. */
export async function preflight(
  server: Server,
  link: Link,
  queues: string[],
  stopping: AbortSignal,
): Promise<number> {
  const deadline = performance.now() + SILENCE_MS;
  for (let failures = 1; !stopping.aborted; failures++) {
    try {
      return await check(server, link, queues);
    } catch (error) {
      const mayPass =
        error instanceof DatabaseError ? PASSING.test(error.code ?? '') : !(error instanceof Unfit);
      if (!mayPass || performance.now() > deadline) {
        throw new Error(`the jmsq worker cannot start: ${explain(error)}`, { cause: error });
      }
      await server.recover(error, failures, stopping);
    }
  }
  return WAIT_MS;
}
