"""A worker whose jobs do what their bodies say, and report on standard output. See conftest.py."""

import asyncio
import json
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress

import psycopg

import jmsq

STYLE, CONFIG = sys.argv[1], json.loads(sys.argv[2])
printing = threading.Lock()


def report(event, message, **fields):
    fields.update(event=event, id=str(message.id), count=message.delivery_count)
    with printing:
        print(json.dumps(fields), flush=True)


def trace_id():
    from opentelemetry import trace

    context = trace.get_current_span().get_span_context()
    return f"{context.trace_id:032x}" if context.is_valid else None


def start(message):
    """Gives the job's orders."""
    body = message.body
    if isinstance(body, bytes):
        body = {"hex": body.hex()}
    elif isinstance(body, str) and len(body) > 1000:
        body = {"length": len(body)}
    headers = "queue", "priority", "properties", "group_id", "correlation_id", "type"
    fields = {name: getattr(message, name) for name in headers}
    report("start", message, body=body, trace_id=trace_id(), **fields)
    return message.body if isinstance(message.body, dict) else {}


def pauses(message, orders):
    """The seconds to sleep, one after another."""
    if "sleep_ms" in orders:
        yield orders["sleep_ms"] / 1000
    is_told = False
    while "until" in orders and not os.path.exists(orders["until"]):
        if message.lost and not is_told:
            is_told = True
            report("lost", message)
            if not orders.get("stubborn"):
                raise RuntimeError("gave up")
        yield 0.01


def end(message, orders):
    if message.delivery_count <= orders.get("times", message.delivery_count):
        if orders.get("kill"):
            os.kill(os.getpid(), signal.SIGKILL)
        if "fail" in orders:
            raise RuntimeError(orders["fail"] + ("\0" + "x" * 2_000_000) * ("huge" in orders))
        if "retry_ms" in orders:
            raise jmsq.Retry(delay=orders["retry_ms"] / 1000)
        if "reject" in orders:
            raise jmsq.Reject(orders["reject"])
    report("end", message)


def swallowing(orders):
    return suppress(psycopg.Error) if orders.get("swallow") else suppress()


def job(message, connection=None):
    orders = start(message)
    if connection:
        connection.execute("INSERT INTO done (id) VALUES (%s)", [message.id])
        if "sql" in orders:
            with swallowing(orders):
                connection.execute(orders["sql"])
        if "then_sql" in orders:
            connection.execute(orders["then_sql"])
        if "forward" in orders:
            jmsq.send(connection, orders["forward"], "forwarded")
    for seconds in pauses(message, orders):
        time.sleep(seconds)
    end(message, orders)


async def async_job(message, connection=None):
    orders = start(message)
    if connection:
        await connection.execute("INSERT INTO done (id) VALUES (%s)", [message.id])
        if "sql" in orders:
            with swallowing(orders):
                await connection.execute(orders["sql"])
        if "then_sql" in orders:
            await connection.execute(orders["then_sql"])
        if "forward" in orders:
            await jmsq.asend(connection, orders["forward"], "forwarded")
    for seconds in pauses(message, orders):
        with suppress(asyncio.CancelledError) if "until" in orders else suppress():
            await asyncio.sleep(seconds)
    end(message, orders)


def in_seconds(options, name):
    """The keyword, if the options have it in milliseconds."""
    return {name: options.pop(f"{name}_ms") / 1000} if f"{name}_ms" in options else {}


logging.basicConfig(level=logging.INFO)
if CONFIG.get("tracing"):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import set_tracer_provider

    set_tracer_provider(TracerProvider())
worker = jmsq.Worker(**in_seconds(CONFIG, "grace"))
for options in CONFIG["consumers"]:
    lease = in_seconds(options, "lease")
    worker.consumer(**options, **lease)(async_job if STYLE == "asyncio" else job)
worker.run()
