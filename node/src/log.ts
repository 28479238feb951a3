/** What `console`, pino and winston all have. */
export interface Logger {
  info(text: string): unknown;
  warn(text: string): unknown;
  error(text: string): unknown;
}

export function withPrefix(logger: Logger): Logger {
  if ((['info', 'warn', 'error'] as const).some((level) => typeof logger[level] !== 'function')) {
    throw new TypeError('logger must have the methods info, warn and error, as console has');
  }
  return {
    info: (text) => logger.info(`jmsq: ${text}`),
    warn: (text) => logger.warn(`jmsq: ${text}`),
    error: (text) => logger.error(`jmsq: ${text}`),
  };
}

/** An error of the server or the network, with the server's hint if it has one. */
export function explain(error: unknown): string {
  const { message, code, hint } = error as { message?: string; code?: string; hint?: string };
  // A failure to reach each of a host's addresses has a code and no message.
  return `${message || code || String(error)}${hint ? `. ${hint}` : ''}`;
}
