"""The PostgreSQL session behind a Kombu connection."""

import os
import selectors
import socket
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

import psycopg
from kombu.exceptions import ChannelError, ConnectionError

from .._connecting import CHECK_VERSION, describe, setup_error
from .._errors import SetupError
from .._message import NO_WAIT
from .._outcomes import SETTLE, Outcome, settle_parameters
from .linger import Linger
from .silence import IDENTIFY, ImpatientConnection, end_orphans, orphans

RECEIVE = f"""\
SELECT receipt, redelivered, body
  FROM jmsq.receive(%s, {NO_WAIT}, ack_mode => 'client', max_messages => %s)"""

# One commit for both. The result has a row even if nothing came.
SETTLE_AND_RECEIVE = f"SELECT taken.* FROM ({SETTLE}) settled LEFT JOIN ({RECEIVE}) taken ON true"

# So that the holds of a machine that has vanished end within a minute.
WATCH_CLIENT = """\
SELECT set_config('tcp_keepalives_idle', '20', false),
       set_config('tcp_keepalives_interval', '10', false),
       set_config('tcp_keepalives_count', '4', false),
       set_config('tcp_user_timeout', '60000', false),
       set_config('idle_session_timeout', '0', false)"""

PROBE_SECONDS = 5


class Session:
    """Any thread may call it."""

    def __init__(self, options: dict[str, Any], patience: float) -> None:
        self._options = options
        try:
            self._connection = ImpatientConnection.connect(**options)
        except psycopg.OperationalError as error:
            raise ConnectionError(describe(error)) from error
        self._connection.patience = patience
        self.pulse_seconds = patience / 2
        self._used_at = time.monotonic()
        try:
            self._connection.execute(CHECK_VERSION)
        except psycopg.Error as error:
            self._connection.close()
            if isinstance(error, psycopg.OperationalError):
                raise ConnectionError(describe(error)) from error
            raise setup_error(error) from None
        self._connection.add_notify_handler(lambda notice: self._note(notice.payload))
        self._lock = threading.RLock()
        self._outcomes: dict[str, Outcome] = {}
        self.linger = Linger(self.ring, self._flush_quietly)
        self._consumer: tuple[int, datetime] | None = None

        # The queues that may have a message, in the order of their turns.
        self.ready: dict[str, None] = {}

        # Ends a wait, since a notification that another thread has read is no longer on the socket.
        self._bell, self._rope = socket.socketpair()
        self._bell.setblocking(False)
        self._has_rung = False
        self.descriptors = self._connection.fileno(), self._bell.fileno()
        _sessions.add(self)

    @property
    def closed(self) -> bool:
        return self._connection.closed

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            self._bell.close()
            self._rope.close()

    def _disown(self) -> None:
        """A forked child must neither keep the session alive nor say goodbye in it."""
        self._lock = threading.RLock()
        if not self.closed:
            with socket.socket(socket.AF_UNIX) as unconnected:
                os.dup2(unconnected.fileno(), self.descriptors[0])
            self._connection.pgconn.finish()

    @contextmanager
    def _using(self) -> Iterator[psycopg.Connection[Any]]:
        with self._lock:
            if self.closed:
                raise ConnectionError("the connection to PostgreSQL is closed")
            try:
                yield self._connection
            except psycopg.Error as error:
                if self.closed or isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                    self._connection.close()
                    if self._consumer:
                        orphans.append(self._consumer)
                    self.ring()
                    raise ConnectionError(describe(error)) from error
                raise ChannelError(describe(error)) from error

    def rows(self, statement: str, parameters: Any = None) -> list[Any]:
        with self._using() as connection:
            self._used_at = time.monotonic()
            return connection.execute(statement, parameters).fetchall()

    def check_pulse(self) -> None:
        """If it has been cut off while idle, the next use raises the error."""
        if time.monotonic() - self._used_at >= self.pulse_seconds:
            with suppress(ConnectionError):
                self.rows("SELECT")

    # Receiving and settling

    def become_consumer(self) -> None:
        if self._consumer:
            return
        with self._using() as connection:
            ((pid, started_at),) = self.rows(IDENTIFY)
            if pid != connection.info.backend_pid and not self._is_pooled_by_session(connection):
                raise SetupError(
                    "a Kombu consumer needs a session of its own: connect it to PostgreSQL"
                    " directly, or through a pooler in session mode"
                )
            connection.execute(WATCH_CLIENT)
            end_orphans(connection)
            connection.prepare_threshold = 5  # the session is its own
            self._consumer = pid, started_at

    def _is_pooled_by_session(self, connection: psycopg.Connection[Any]) -> bool:
        """Only then does a notification reach an idle client."""
        channel = f"jmsq_probe_{os.urandom(8).hex()}"
        connection.execute(f"LISTEN {channel}")
        with psycopg.connect(**self._options) as other:
            other.execute(f"NOTIFY {channel}")
        is_heard = _is_readable(PROBE_SECONDS, connection.fileno())
        connection.execute(f"UNLISTEN {channel}")
        return is_heard

    def listen(self, queue: str) -> None:
        self.become_consumer()
        self.rows("SELECT jmsq.listen(%s)::text", [queue])
        self._note(queue)

    def receive(self, queue: str, count: int) -> list[tuple[str, bool, str | None]]:
        """Take up to that many messages, and send the outcomes that are waiting."""
        with self._lock:
            self.ready.pop(queue, None)
            if outcomes := self._take_outcomes():
                rows = self.rows(SETTLE_AND_RECEIVE, [*outcomes, queue, count])
            else:
                rows = self.rows(RECEIVE, [queue, count])
            self._outcomes.clear()
            if rows and rows[0][0]:
                self.ready[queue] = None
                return rows
            return []

    def settle(self, receipt: str, outcome: Outcome) -> None:
        """It is sent by the next flush or receive."""
        with self._using():
            self._outcomes[receipt] = outcome

    def flush(self) -> None:
        with self._lock:
            if outcomes := self._take_outcomes():
                self.rows(SETTLE, outcomes)
                self._outcomes.clear()

    def _flush_quietly(self) -> None:
        """The next flush or receive meets the error again."""
        with suppress(ConnectionError, ChannelError):
            self.flush()

    def _take_outcomes(self) -> list[Any]:
        self.linger.end()
        if not self._outcomes or self.closed:
            return []
        self.ring()  # they make room, and the linger that would have said so is over
        encoding = self._connection.info.parameter_status("server_encoding")
        return settle_parameters(list(self._outcomes), list(self._outcomes.values()), encoding)

    # Waiting

    def _note(self, queue: str) -> None:
        self.ready.setdefault(queue)
        self.ring()

    def ring(self) -> None:
        """Make one of the descriptors readable, until the next hush."""
        if self._has_rung:
            return
        with self._lock, suppress(OSError):
            if not self._has_rung:
                self._has_rung = True
                self._rope.send(b"!")

    def hush(self) -> None:
        with self._using():
            if self._has_rung:
                self._has_rung = False
                self._bell.recv(1)

    def read_news(self) -> None:
        with self._using() as connection:
            connection.pgconn.consume_input()
            while notice := connection.pgconn.notifies():
                self._note(notice.extra.decode())

    def wait(self, seconds: float | None) -> None:
        """It may return early."""
        seconds = self.pulse_seconds if seconds is None else min(seconds, self.pulse_seconds)
        if not _is_readable(seconds, *self.descriptors):
            self.check_pulse()


def _is_readable(seconds: float | None, *descriptors: int) -> bool:
    with selectors.DefaultSelector() as selector:
        for descriptor in descriptors:
            selector.register(descriptor, selectors.EVENT_READ)
        return bool(selector.select(seconds))


_sessions: "weakref.WeakSet[Session]" = weakref.WeakSet()


def _disown_all() -> None:
    for session in _sessions:
        session._disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
