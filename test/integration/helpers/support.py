"""Helpers for the integration tests. The fixtures are in conftest.py."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

import psycopg

from harness.cluster import Cluster
from harness.installation import Installation
from harness.system import (
    BUILD_ROOT,
    REPOSITORY,
    HarnessError,
    free_port,
    hand_over,
    unprivileged,
    wait_until,
)

__all__ = [
    "NODE_PATH",
    "REPOSITORY",
    "SOAK",
    "Cluster",
    "HarnessError",
    "Installation",
    "buffers_touched",
    "column",
    "execute_in_background",
    "free_port",
    "hand_over",
    "in_background",
    "raises_sqlstate",
    "rows",
    "scalar",
    "unprivileged",
    "wait_until",
    "wait_until_blocked",
    "wait_until_gone",
]

SOAK = os.environ.get("JMSQ_SOAK") == "1"

# Where `make setup` puts Node's pg module: from npm, or as Debian's node-pg.
NODE_PATH = os.pathsep.join(
    [str(BUILD_ROOT / "node/node_modules"), "/usr/share/nodejs", "/usr/lib/nodejs"]
)

Connection = psycopg.Connection[Any]
T = TypeVar("T")


def rows(conn: Connection, query: Any, params: Any = None) -> list[Any]:
    """All the rows of a statement; none if it is not a query."""
    cursor = conn.execute(query, params)
    return cursor.fetchall() if cursor.description else []


def column(conn: Connection, query: Any, params: Any = None) -> list[Any]:
    """The first column of every row."""
    return [row[0] for row in rows(conn, query, params)]


def scalar(conn: Connection, query: Any, params: Any = None) -> Any:
    """The first column of the only row, or None if there is no row."""
    values = column(conn, query, params)
    assert len(values) <= 1, f"expected at most one row, got {values!r}"
    return values[0] if values else None


def in_background(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Call a function in a thread. The future's result(timeout) gives its value or raises."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def execute_in_background(conn: Connection, query: Any, params: Any = None) -> Future[list[Any]]:
    """Start a statement that may block. The future's result is its rows."""
    return in_background(rows, conn, query, params)


def wait_until_blocked(observer: Connection, pid: int, on: str = "Extension") -> None:
    """Wait until a backend's statement sleeps on a wait event of the given type, such as Lock."""
    query = "SELECT wait_event_type = %s FROM pg_stat_activity WHERE pid = %s AND state = 'active'"
    wait_until(lambda: scalar(observer, query, [on, pid]), what=f"backend {pid} to wait on {on}")


def wait_until_gone(observer: Connection, pid: int) -> None:
    """Wait until a backend has left pg_stat_activity, some time after its client closed."""
    query = "SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = %s"
    wait_until(lambda: scalar(observer, query, [pid]), what=f"backend {pid} to exit")


@contextmanager
def raises_sqlstate(sqlstate: str, message: str = "", hint: str = "") -> Iterator[None]:
    """Expect an error with this SQLSTATE, whose message and hint contain the given text."""
    try:
        yield
    except psycopg.Error as error:
        assert error.sqlstate == sqlstate, f"expected {sqlstate}, got {error.sqlstate}: {error}"
        assert message in (error.diag.message_primary or ""), f"no {message!r} in: {error}"
        assert hint in (error.diag.message_hint or ""), f"no hint {hint!r} in: {error}"
    else:
        raise AssertionError(f"expected SQLSTATE {sqlstate}, but there was no error")


def buffers_touched(conn: Connection, query: str, params: Any = None) -> int:
    """Run a statement and count the shared buffers that it hit or read.

    A backend's first call also reads the catalogs, so make one before measuring.
    """
    cursor = psycopg.ClientCursor(conn)
    cursor.execute(f"EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) {query}", params)
    plan = cursor.fetchall()[0][0][0]["Plan"]
    return int(plan["Shared Hit Blocks"] + plan["Shared Read Blocks"])
