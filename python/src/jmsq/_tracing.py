"""Carries OpenTelemetry's trace context in a message's properties, where it is installed."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ._message import Message

try:
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
except ImportError:
    _propagator = None
else:
    _propagator = TraceContextTextMapPropagator()
    _tracer = trace.get_tracer("jmsq")

_NO_SPAN = nullcontext()


def current_context() -> dict[str, str]:
    """The properties traceparent and tracestate, if a span is current."""
    properties: dict[str, str] = {}
    if _propagator:
        _propagator.inject(properties)
    return properties


def is_recording() -> bool:
    """Whether the application has set a tracer provider."""
    return _propagator is not None and not isinstance(
        trace.get_tracer_provider(), trace.ProxyTracerProvider
    )


def span(message: Message, recording: bool) -> AbstractContextManager[Any]:
    """A span for the work on a message. With no provider it only passes the sender's on."""
    if _propagator is None or not (recording or "traceparent" in message.properties):
        return _NO_SPAN
    carrier = {name: value for name, value in message.properties.items() if isinstance(value, str)}
    return _tracer.start_as_current_span(
        f"process {message.queue}",
        context=_propagator.extract(carrier),
        kind=trace.SpanKind.CONSUMER,
        attributes={
            "messaging.system": "jmsq",
            "messaging.operation.type": "process",
            "messaging.destination.name": message.queue,
            "messaging.message.id": str(message.id),
        },
    )
