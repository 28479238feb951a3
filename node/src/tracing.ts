/** Carries a trace from a send to its job, in properties, where OpenTelemetry is installed. */
import type * as OpenTelemetry from '@opentelemetry/api';

import type { Message, Properties } from './message';

function load(): typeof OpenTelemetry | undefined {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- an optional peer
    return require('@opentelemetry/api') as typeof OpenTelemetry;
  } catch {
    return undefined;
  }
}

const api = load();

/** `traceparent` and the like, for the span that is active. */
export function traceProperties(): Properties {
  const properties = {};
  api?.propagation.inject(api.context.active(), properties);
  return properties;
}

/** Whether a span would go anywhere. Libraries bring the API into programs that trace nothing. */
function isTracing(otel: typeof OpenTelemetry): boolean {
  return otel.propagation.fields().length > 0;
}

/** Does the work in a span that continues the sender's trace. */
export function traced(message: Message, work: () => unknown): unknown {
  if (api === undefined || !isTracing(api)) {
    return work();
  }
  const parent = api.propagation.extract(api.ROOT_CONTEXT, message.properties);
  const attributes = {
    'messaging.system': 'jmsq',
    'messaging.operation.type': 'process',
    'messaging.destination.name': message.queue,
    'messaging.message.id': message.id,
  };
  const options = { kind: api.SpanKind.CONSUMER, attributes };
  const tracer = api.trace.getTracer('jmsq');
  return tracer.startActiveSpan(`process ${message.queue}`, options, parent, async (span) => {
    try {
      await work();
    } catch (error) {
      span.recordException(error as Error);
      span.setStatus({ code: api.SpanStatusCode.ERROR });
      throw error;
    } finally {
      span.end();
    }
  });
}
