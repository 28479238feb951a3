/** Checks for callers that TypeScript has not seen. A misspelt option must not pass in silence. */
import { inspect } from 'node:util';

export function checkNames(options: unknown, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null) {
    throw new TypeError(`the options must be an object, not ${inspect(options)}`);
  }
  for (const name of Object.keys(options)) {
    if (!known.includes(name)) {
      throw new TypeError(`unknown option "${name}"; the options are ${known.join(', ')}`);
    }
  }
}

export function checkInteger(name: string, value: number, least: number, most: number): number {
  if (!Number.isInteger(value) || value < least || value > most) {
    throw new RangeError(
      `${name} must be a whole number from ${least} to ${most}, not ${inspect(value)}`,
    );
  }
  return value;
}
