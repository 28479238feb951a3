"""Notices a network that has gone silent, and ends the sessions that it has left behind.

TCP's keepalives do neither if a proxy on the way still answers them.
"""

import time
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

import psycopg

T = TypeVar("T")

IDENTIFY = "SELECT pid, backend_start FROM pg_stat_get_activity(pg_backend_pid())"
END_ORPHAN = """\
SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity(%s) WHERE backend_start = %s"""

# Consumers' sessions that this process has lost. They may live on, and hold messages.
orphans: deque[tuple[int, datetime]] = deque(maxlen=16)


class ImpatientConnection(psycopg.Connection[Any]):
    """Closes itself if a statement meets that many seconds of silence."""

    patience: float

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._watch(gen), *arguments, **options)

    def _watch(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """psycopg sends what the socket is ready for; ten times a second, that may be nothing."""
        heard_at = time.monotonic()
        ready = None
        while True:
            try:
                wanted = steps.send(ready)
            except StopIteration as end:
                result: T = end.value
                return result
            if ready := (yield wanted):
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > self.patience:
                self.pgconn.finish()
                raise psycopg.OperationalError(f"the server was silent for {self.patience:g} s")


def end_orphans(connection: psycopg.Connection[Any]) -> None:
    """They stay on the list, since this may be another server or role, which cannot see them."""
    for orphan in orphans.copy():
        with suppress(psycopg.errors.InsufficientPrivilege):
            connection.execute(END_ORPHAN, orphan)
