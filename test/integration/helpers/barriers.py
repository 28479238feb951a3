"""Short forms of the calls that the tests of barriers make."""

import json

from helpers.support import Connection, column, rows, scalar, wait_until

HOUR = 3_600_000


def joining(barrier: str, **properties: object) -> str:
    return json.dumps({"JMS_jmsq_join": barrier, **properties})


def join(conn: Connection, barrier: str, count: int = 1, queue: str = "parts") -> list[int]:
    send = "SELECT jmsq.send_batch(%s, array_fill(1, %s), properties => %s)"
    return column(conn, send, [queue, [count], joining(barrier)])


def close(
    conn: Connection,
    barrier: str,
    destination: str = "next",
    parent: str | None = None,
    on_failure: str | None = None,
) -> bool:
    """The follow-up's body is the barrier's name."""
    call = "SELECT jmsq.close_barrier(%s, %s, %s::text, %s, %s)"
    properties = parent and joining(parent)
    return bool(scalar(conn, call, [barrier, destination, barrier, properties, on_failure]))


def take(conn: Connection, count: int = 1, queue: str = "parts") -> None:
    receive = "SELECT count(*) FROM jmsq.receive(%s, 60000, max_messages => %s)"
    assert scalar(conn, receive, [queue, count]) == count


def reject(conn: Connection, queue: str = "parts") -> None:
    call = f"SELECT jmsq.reject(receipt) FROM jmsq.receive(%s, lease_ms => {HOUR})"
    assert rows(conn, call, [queue])


def counts(conn: Connection, barrier: str) -> tuple[str, int, int, int] | None:
    query = "SELECT state, pending, acknowledged, failed FROM jmsq.barriers WHERE name = %s"
    return next(iter(rows(conn, query, [barrier])), None)


def follow_ups(conn: Connection, queue: str = "next") -> list[tuple[str, int, int]]:
    return rows(
        conn,
        """SELECT properties ->> 'JMS_jmsq_finished', (properties ->> 'JMS_jmsq_acknowledged')::int,
                  (properties ->> 'JMS_jmsq_failed')::int
             FROM jmsq.browse(%s, 'JMS_jmsq_finished IS NOT NULL', state => 'all') ORDER BY 1""",
        [queue],
    )


def wait_for_finish(conn: Connection, barrier: str) -> None:
    """Unlike jmsq.maintain(), this leaves it to the worker."""
    query = "SELECT finished_at FROM jmsq.barriers WHERE name = %s"
    wait_until(lambda: scalar(conn, query, [barrier]), what=f"{barrier} to finish")
