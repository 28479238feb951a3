/** Keeps a transactional job's writes inside the transaction that acknowledges its message. */
import { setImmediate } from 'node:timers/promises';

import type { Client, QueryConfig } from 'pg';

/** A COMMIT in the function would part its writes from the ack. It would run this, so it fails. */
export const OPEN_GUARD = `DECLARE jmsq_guard CURSOR WITH HOLD
  FOR SELECT (SELECT 'a job must leave COMMIT to the worker')::int`;
export const CLOSE_GUARD = 'CLOSE jmsq_guard';

/** Nothing makes a ROLLBACK fail, and the rest of its string would run. So it is never sent. */
const ROLLBACK = /(^|;)\s*(abort|rollback)\b(?!\s+((work|transaction)\s+)?to\b)/i;
const COMMENT_OR_QUOTE =
  /--[^\n]*|\/\*.*?\*\/|\b[eE]'(?:[^'\\]+(?=['\\])|\\.|'')*'|'[^']*'|"[^"]*"|(\$\w*\$).*?\1/gs;

const ENDED =
  "the job's transaction has ended: a job must leave COMMIT and ROLLBACK to the worker, and " +
  'await its queries before it returns';

/** `query` is what pg takes: a string, or an object with `text`. */
function rollsBack(query: unknown): boolean {
  const text = typeof query === 'string' ? query : ((query as QueryConfig | undefined)?.text ?? '');
  return /abort|rollback/i.test(text) && ROLLBACK.test(text.replace(COMMENT_OR_QUOTE, ' '));
}

/**
 * Gives `work` a view of the client that runs nothing once the transaction or the work has ended.
 * Such a statement would commit by itself on every attempt, or join the next job's transaction.
 * The server cannot see to that: behind a pooler, the next statement may reach any session.
 *
 * `onEnd` is called if the work ends the transaction, before pg sends a query that it has queued.
 */
export async function lend(
  client: Client,
  work: (client: Client) => unknown,
  onEnd?: (why: Error) => void,
): Promise<void> {
  let isOpen = true;
  const unanswered = new Set<Promise<unknown>>();
  const checkOpen = (): void => {
    if (!isOpen) {
      throw new Error(ENDED);
    }
  };
  const query = (...args: unknown[]): unknown => {
    isOpen &&= !rollsBack(args[0]);
    checkOpen();
    const answer: unknown = client.query(...(args as [string]));
    if (!(answer instanceof Promise)) {
      return answer;
    }
    unanswered.add(answer);
    return answer.finally(() => unanswered.delete(answer));
  };
  const onReady = ({ status }: { status: string }): void => {
    if (status === 'I') {
      isOpen = false;
      onEnd?.(new Error(ENDED));
    }
  };
  const get = (target: Client, name: string): unknown =>
    name === 'query' ? query : Reflect.get(target, name);

  // A query that was not awaited may lead to others, as in items.forEach(async ...).
  const finishQueries = async (): Promise<void> => {
    while (unanswered.size > 0) {
      await Promise.allSettled(unanswered);
      await setImmediate();
    }
  };

  client.connection.prependListener('readyForQuery', onReady);
  try {
    await work(new Proxy(client, { get }));
    await finishQueries();
    checkOpen();
  } finally {
    await finishQueries();
    isOpen = false;
    client.connection.off('readyForQuery', onReady);
  }
}
