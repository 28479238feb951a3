"""The ways in which a connection can end, and what it may leave behind."""

from collections.abc import Callable

from helpers.support import Connection, scalar, wait_until_gone


def close(conn: Connection, observer: Connection) -> None:
    pid = conn.info.backend_pid
    conn.close()
    wait_until_gone(observer, pid)


def terminate(conn: Connection, observer: Connection) -> None:
    pid = conn.info.backend_pid
    observer.execute("SELECT pg_terminate_backend(%s)", [pid])
    wait_until_gone(observer, pid)


def discard_all(conn: Connection, observer: Connection) -> None:
    conn.execute("DISCARD ALL", prepare=False)


ENDINGS: list[Callable[[Connection, Connection], None]] = [close, terminate, discard_all]


def transient_rows(conn: Connection) -> int:
    """How many rows are stored for destinations that end with a connection."""
    tables = ["stored_message_unlogged", "destination_unlogged", "creator_unlogged"]
    tables += ["dedupe_unlogged", "attachment"]
    return sum(scalar(conn, f"SELECT count(*) FROM jmsq.{table}") for table in tables)
