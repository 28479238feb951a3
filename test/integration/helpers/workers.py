"""Drives workers/program.js and workers/program.py, which are one program in two languages.

Its argument is JSON: "consumers", each with a "queue" and perhaps "concurrency", "lease_ms" and
"transactional"; and perhaps "grace_ms" and "tracing". It prints a line of JSON when a job starts,
is told that its lease is lost, or ends well. A transactional job first inserts its message's id
into the table done. Then a body that is a JSON object says what the job does, in this order:

    sql       runs this in its transaction, and ignores an error if "swallow" is true
    forward   sends to this queue in its transaction
    sleep_ms  sleeps
    until     waits for this file; fails when it is told, unless "stubborn" is true

and, in the first "times" deliveries or else in all:

    kill      kills the process
    fail      raises an error with this text, and with a NUL and megabytes more if "huge" is true
    retry_ms  raises Retry
    reject    raises Reject
"""

import json
import re
from pathlib import Path

from psycopg.types.json import Jsonb

from helpers.programs import Program
from helpers.support import column, rows, scalar, wait_until

DONE = "CREATE TABLE done (id bigint NOT NULL)"


class Worker(Program):
    def __init__(self, command, log, **options):
        self._output = log.with_suffix(".events")
        with open(self._output, "w") as output:
            super().__init__(command, log, stdout=output, **options)

    def events(self, kind):
        lines = self._output.read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def ids(self, kind):
        return [int(event["id"]) for event in self.events(kind)]

    def wait_for(self, kind, count=1, timeout=30):
        def have_come():
            is_alive = self.poll() is None
            events = self.events(kind)
            assert is_alive or len(events) >= count, "the worker has exited"
            return len(events) >= count and events

        return wait_until(have_come, timeout, what=f"{count} {kind!r} from the worker")

    def peak_megabytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) // 1024


class Gate:
    """Holds up the jobs that are sent with `until=gate.path`."""

    def __init__(self, path):
        self.path = str(path)

    def open(self):
        Path(self.path).touch()


def send(conn, queue="q", **body):
    return scalar(conn, "SELECT jmsq.send(%s, %s)", [queue, Jsonb(body)])


def send_many(conn, count, queue="q", **body):
    query = "SELECT jmsq.send_batch(%s, array_fill(%s::jsonb, ARRAY[%s::int]))"
    return column(conn, query, [queue, Jsonb(body), count])


def held(conn, columns="id", queue="q", state="all"):
    return rows(conn, f"SELECT {columns} FROM jmsq.browse(%s, state => %s)", [queue, state])


def done(conn):
    return column(conn, "SELECT id FROM done ORDER BY id")


def wait_until_empty(conn, queue="q", timeout=60):
    any_left = "SELECT id FROM jmsq.browse(%s, max_messages => 1, state => 'all')"
    wait_until(lambda: not column(conn, any_left, [queue]), timeout, what=f"{queue} to be empty")


def dead_letters(conn, count=1, queue="q"):
    """Waits for them, and gives each one's reason, deliveries and detail."""
    columns = """properties ->> 'JMS_jmsq_reason', properties -> 'JMS_jmsq_delivery_count',
                 properties ->> 'JMS_jmsq_detail'"""
    wait_until(lambda: len(held(conn, queue=f"{queue}.DLQ")) >= count, what="dead letters")
    return held(conn, columns, f"{queue}.DLQ")


def wait_until_waiting(conn, count=1):
    """Until so many workers sleep in jmsq.wait."""
    query = """SELECT count(*) FROM pg_stat_activity
                WHERE datname = current_database() AND query LIKE 'CALL jmsq.wait%'
                  AND state = 'active' AND wait_event_type = 'Extension'"""
    wait_until(lambda: scalar(conn, query) >= count, what="the workers to wait")
