"""What the tests of queues share: short forms of the commonest calls, and ways to end a client."""

import os
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from helpers.support import (
    Connection,
    column,
    execute_in_background,
    rows,
    scalar,
    wait_until_blocked,
    wait_until_gone,
)

HOUR_MS = 3_600_000

# For what should happen at once.  A waiter that nobody wakes looks again after ten seconds.
PROMPTLY = 8

WORKER = """SELECT pid FROM pg_stat_activity
             WHERE backend_type = 'jmsq worker' AND datname = current_database()"""


def send(conn: Connection, *bodies: str, queue: str = "q") -> None:
    conn.execute("SELECT jmsq.send_batch(%s, %s::text[])", [queue, list(bodies)])


def drain(conn: Connection, queue: str = "q") -> list[tuple[str, int]]:
    """Receive all that is ready; gives each body with its delivery count."""
    query = "SELECT body, delivery_count FROM jmsq.receive(%s, max_messages => 10000)"
    return rows(conn, query, [queue])


def browse(conn: Connection, queue: str = "q") -> list[str]:
    """The bodies of a queue's messages, in whatever state."""
    return column(conn, "SELECT body FROM jmsq.browse(%s, state => 'all')", [queue])


def lease(conn: Connection, lease_ms: int = HOUR_MS) -> str:
    """Lease the next message of q; gives its receipt."""
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('q', lease_ms => %s)", [lease_ms])
    assert receipt is not None, "there was no message to lease"
    return str(receipt)


def start_waiting(
    observer: Connection,
    waiter: Connection,
    query: str = "SELECT body FROM jmsq.receive('q', -1)",
) -> Future[list[Any]]:
    """Run a statement until it sleeps inside jmsq."""
    pid = waiter.info.backend_pid
    future = execute_in_background(waiter, query)
    wait_until_blocked(observer, pid)
    return future


def commit_giving_way(conn: Connection, sleeper: int) -> None:
    """Commit, and try to have the process that this wakes run before the committer goes on.

    The connection stays at the lowest priority.
    """
    committer = conn.info.backend_pid
    core = {min(os.sched_getaffinity(0))}
    # A handler's process leaves when it likes, and root in a container may lack the right.
    with suppress(ProcessLookupError, PermissionError):
        os.setpriority(os.PRIO_PROCESS, committer, 19)
        for pid in committer, sleeper:
            os.sched_setaffinity(pid, core)
    conn.execute("COMMIT")


def terminate(observer: Connection, victim: Connection) -> None:
    """End a connection from the server's side, whatever it is doing."""
    pid = victim.info.backend_pid
    observer.execute("SELECT pg_terminate_backend(%s)", [pid])
    wait_until_gone(observer, pid)


class Listener:
    """Collects the notifications that reach a connection, as (channel, payload)."""

    def __init__(self, conn: Connection) -> None:
        self.conn = conn
        self._heard: list[tuple[str, str]] = []
        conn.add_notify_handler(lambda note: self._heard.append((note.channel, note.payload)))

    def take(self) -> list[tuple[str, str]]:
        """Those that have come since the last call."""
        self.conn.execute("SELECT")
        heard, self._heard = self._heard, []
        return heard

    def forget(self) -> None:
        """Drop the notifications of all that has happened so far, the ones on their way too."""
        self.conn.execute("SELECT jmsq.listen('marker')")
        # The worker may announce two queues in either order, but not across two rounds.
        for _ in range(2):
            self.conn.execute("SELECT jmsq.send('marker', 'x')")
            self.expect("marker")
            drain(self.conn, "marker")

    def expect(self, queue: str = "q") -> None:
        """Wait for a notification about a queue."""
        deadline = time.monotonic() + PROMPTLY
        while queue not in [payload for _, payload in self.take()]:
            assert time.monotonic() < deadline, f"no notification about {queue}"
            time.sleep(0.005)
