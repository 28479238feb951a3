"""What the tests of handlers share."""

from typing import Any

import psycopg
from psycopg import sql

from helpers.support import column, rows, scalar, wait_until

Connection = psycopg.Connection[Any]

RECORD = "INSERT INTO public.done (body, attempt) VALUES (m.body, m.delivery_count);"

# A handler that runs this stays in its call while a test has the advisory lock 1.
GATE = "PERFORM pg_advisory_xact_lock_shared(1);"


def define(conn: Connection, body: str = RECORD, name: str = "work", declare: str = "") -> None:
    """Create or replace a PL/pgSQL handler, and the table "done" that RECORD writes to."""
    if scalar(conn, "SELECT to_regclass('public.done')") is None:
        conn.execute(
            """CREATE TABLE public.done (
                   body text, attempt int, role text DEFAULT current_user,
                   pid int DEFAULT pg_backend_pid(), at timestamptz DEFAULT clock_timestamp());
               GRANT ALL ON public.done TO PUBLIC; GRANT CREATE ON SCHEMA public TO PUBLIC"""
        )
    statement = "CREATE OR REPLACE FUNCTION {}(m jmsq.message) RETURNS void LANGUAGE plpgsql AS {}"
    source = f"DECLARE {declare} BEGIN {body} END"
    conn.execute(sql.SQL(statement).format(sql.Identifier(name), source))


def done(conn: Connection, count: int, what: str = "body") -> list[Any]:
    """Wait for so many rows in "done", and give one expression of each, oldest first."""
    query = f"SELECT {what} FROM public.done ORDER BY at"
    wait_until(lambda: len(rows(conn, query)) >= count, what=f"{count} messages to be handled")
    return column(conn, query)


def dead_letter(conn: Connection, queue: str = "q") -> dict[str, Any]:
    """Wait for a queue's next dead letter, take it, and give its properties."""
    query = "SELECT properties FROM jmsq.receive(%s, 60000)"
    return dict(scalar(conn, query, [f"{queue}.DLQ"]))


def handler_pids(observer: Connection, where: str = "true") -> list[int]:
    query = f"""SELECT pid FROM pg_stat_activity
                 WHERE backend_type = 'jmsq handler' AND datname = current_database() AND {where}"""
    return column(observer, query)


def wait_at_gate(observer: Connection, count: int = 1) -> list[int]:
    """Wait until so many handlers are blocked in GATE, and give their process ids."""

    def blocked() -> list[int]:
        pids = handler_pids(observer, "wait_event = 'advisory'")
        return pids if len(pids) >= count else []

    return list(wait_until(blocked, what=f"{count} handlers to be called"))


def finding(conn: Connection, subject: str) -> str:
    """What health() says of a subject."""
    query = "SELECT string_agg(problem, ' ') FROM jmsq.health() WHERE subject = %s"
    return str(scalar(conn, query, [subject]) or "")


def let_the_worker_look(conn: Connection) -> None:
    """Return once the worker has made two rounds of its routine, and so has read its jobs."""
    conn.execute("SELECT jmsq.configure('tick', expiry_queue => 'tock')")
    for _ in range(2):
        conn.execute("SELECT jmsq.send('tick', 'tick', ttl_ms => 1)")
        assert scalar(conn, "SELECT jmsq.receive_body('tock', 60000)") == "tick"
