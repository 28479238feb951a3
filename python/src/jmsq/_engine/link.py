"""Connections that reopen themselves, and that notice when the network goes silent."""

import asyncio
import logging
import random
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psycopg

from .._connecting import describe

log = logging.getLogger("jmsq")

SILENCE_SECONDS = 10.0
MAX_SILENCE_SECONDS = 160.0
FIRST_PAUSE_SECONDS = 0.1
MAX_PAUSE_SECONDS = 2.0


class Sockets:
    """The sockets of all the worker's connections. Any thread may use it.

    Shutting one down makes a blocked call fail at once, where a cancel request would wait on the
    same dead network. They are duplicates, so none can be a number that libpq has since given up.
    """

    def __init__(self) -> None:
        self._sockets: dict[psycopg.BaseConnection[Any], socket.socket] = {}

    def add(self, connection: psycopg.BaseConnection[Any]) -> None:
        self._sockets[connection] = socket.fromfd(
            connection.fileno(), socket.AF_INET, socket.SOCK_STREAM
        )

    def remove(self, connection: psycopg.BaseConnection[Any]) -> None:
        if duplicate := self._sockets.pop(connection, None):
            duplicate.close()

    def cut(self, connection: psycopg.BaseConnection[Any]) -> None:
        if duplicate := self._sockets.get(connection):
            with suppress(OSError):
                duplicate.shutdown(socket.SHUT_RDWR)

    def cut_all(self) -> None:
        for connection in self._sockets.copy():
            self.cut(connection)


class Trouble:
    """Paces the retries of one activity, and logs each new cause of failure once."""

    def __init__(self, activity: str) -> None:
        self._activity = activity
        self._cause = ""
        self._pause = 0.0

    def note(self, error: psycopg.Error) -> float:
        """Gives the seconds to wait before the next try."""
        if (cause := describe(error)) != self._cause:
            log.warning("cannot %s, and will try again: %s", self._activity, cause)
        self._cause = cause
        self._pause = min(max(2 * self._pause, FIRST_PAUSE_SECONDS), MAX_PAUSE_SECONDS)
        return self._pause * random.uniform(0.5, 1)

    def clear(self) -> None:
        if self._pause:
            log.info("can %s again", self._activity)
            self._cause, self._pause = "", 0.0


class Link:
    """One of the engine's connections. It runs a statement at a time, each in a transaction."""

    def __init__(self, options: dict[str, Any], sockets: Sockets) -> None:
        self._options = options
        self._sockets = sockets
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._lock = asyncio.Lock()
        self._patience = SILENCE_SECONDS
        self.server_encoding: str | None = None

    async def open(self) -> psycopg.AsyncConnection[Any]:
        if self._connection is None:
            self._connection = await psycopg.AsyncConnection.connect(**self._options)
            self._sockets.add(self._connection)
            self.server_encoding = self._connection.info.parameter_status("server_encoding")
        return self._connection

    async def close(self) -> None:
        if connection := self._connection:
            self._connection = None
            self._sockets.remove(connection)
            await connection.close()

    async def close_if_idle(self) -> None:
        if not self._lock.locked():
            await self.close()

    async def rows(
        self, statement: str, parameters: Sequence[Any] | None = None, seconds: float = 0
    ) -> list[Any]:
        """Run a statement that may rightly take that many seconds."""
        async with self._lock:
            connection = await self.open()
            loop = asyncio.get_running_loop()
            timer: asyncio.TimerHandle

            # In two steps, so that an answer that came while this process was stalled is read.
            def on_silence() -> None:
                nonlocal timer
                timer = loop.call_later(1, self._give_up)

            timer = loop.call_later(seconds + self._patience - 1, on_silence)
            try:
                cursor = await connection.execute(statement, parameters, binary=True)
                rows = await cursor.fetchall()
            except psycopg.Error as error:
                if connection.closed or isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                    await self.close()
                raise
            finally:
                timer.cancel()
            self._patience = SILENCE_SECONDS
            return rows

    def _give_up(self) -> None:
        """The other connections go the same way. In case it was only slow, allow more next time."""
        log.warning("the server has been silent for %g s; reconnecting", self._patience)
        self._patience = min(2 * self._patience, MAX_SILENCE_SECONDS)
        self._sockets.cut_all()
