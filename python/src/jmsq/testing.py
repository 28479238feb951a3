"""Run a worker's consumers inside an application's own tests."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from . import _tracing
from ._connecting import CHECK_VERSION, connection_options, setup_error
from ._consumer import Consumer
from ._errors import Reject, Retry
from ._guard import CLOSE_GUARD, OPEN_GUARD, AsyncLoan, Loan
from ._message import RECEIVE, Message
from ._outcomes import SETTLE, outcome_of, settle_parameters
from ._worker import MAX_LEASE_MS, Worker

__all__ = ["adrain", "drain"]

_ACK = "SELECT jmsq.ack(%s)"
_MAKE_DUE = """\
SELECT jmsq.reschedule(%(queue)s, id, delay_ms => 0)
  FROM jmsq.browse(%(queue)s, state => 'delayed', max_messages => 1)"""


def drain(
    worker: Worker,
    connection: Any = None,
    *,
    delayed: bool = False,
    raise_errors: bool = True,
    limit: int = 10_000,
) -> int:
    """Handle the ready messages of the worker's queues in this thread, and give their number.

    It goes on until all the queues are empty, so it includes what the functions send. Given a
    connection of psycopg's or Django's, it works in that one's transaction, and so sees what the
    test has not committed. With `delayed`, it also takes what is not due yet.

    An exception other than Retry and Reject is recorded as the worker would, and then raised,
    unless `raise_errors` is false. More than `limit` messages are taken for an endless loop.
    """
    with _Drain(worker, connection, delayed, raise_errors, limit) as run:
        for consumer, message in run.messages():
            try:
                if consumer.is_async:
                    asyncio.run(run.acall(consumer, message))
                else:
                    run.call(consumer, message)
            except Exception as error:
                run.fail(message, error)
        return run.count


async def adrain(
    worker: Worker,
    connection: Any = None,
    *,
    delayed: bool = False,
    raise_errors: bool = True,
    limit: int = 10_000,
) -> int:
    """drain, for a test that runs in an event loop. The connection is still a blocking one."""
    with _Drain(worker, connection, delayed, raise_errors, limit) as run:
        for consumer, message in run.messages():
            try:
                if consumer.is_async:
                    await run.acall(consumer, message)
                else:
                    run.call(consumer, message)
            except Exception as error:
                run.fail(message, error)
        return run.count


class _Drain(ExitStack):
    def __init__(
        self, worker: Worker, given: Any, delayed: bool, raise_errors: bool, limit: int
    ) -> None:
        super().__init__()
        self._consumers = list(worker._consumers.values())
        self._options = connection_options(worker.conninfo)
        self._delayed = delayed
        self._raise_errors = raise_errors
        self._limit = limit
        self.count = 0

        if getattr(given, "vendor", None) == "postgresql":  # Django
            given.ensure_connection()
            given = given.connection
        if given is None:
            given = self.enter_context(psycopg.connect(**self._options))
        elif not isinstance(given, psycopg.Connection):
            raise TypeError(f"drain needs a psycopg or Django connection, not {given!r}")
        elif any(c.is_async and c.transactional for c in self._consumers):
            raise TypeError("an async transactional consumer cannot use this blocking connection")
        self._connection: psycopg.Connection[Any] = given

    def _rows(self, statement: str, parameters: Any = None) -> list[Any]:
        with psycopg.Cursor(self._connection, row_factory=tuple_row) as cursor:
            return cursor.execute(statement, parameters).fetchall()

    def messages(self) -> Iterator[tuple[Consumer, Message]]:
        try:
            self._rows(CHECK_VERSION)
        except psycopg.Error as error:
            raise setup_error(error) from None
        while True:
            before = self.count
            for consumer in self._consumers:
                for row in self._rows(RECEIVE, [consumer.queue, MAX_LEASE_MS, 1]):
                    self.count += 1
                    yield consumer, Message(consumer.queue, row)
            if self.count > self._limit:
                raise RuntimeError(f"the queues are not empty after {self._limit} messages")
            if self.count == before and not (self._delayed and self._make_one_due()):
                return

    def _make_one_due(self) -> bool:
        return any(self._rows(_MAKE_DUE, {"queue": c.queue}) == [(True,)] for c in self._consumers)

    def call(self, consumer: Consumer, message: Message) -> None:
        if not consumer.transactional:
            consumer.call(message, _tracing.is_recording())
            self._rows(_ACK, [message._receipt])
            return
        with self._connection.transaction():
            self._connection.execute(OPEN_GUARD)
            with Loan(self._connection).lent() as loan:
                consumer.call(message, _tracing.is_recording(), loan)
            self._connection.execute(CLOSE_GUARD)
            self._rows(_ACK, [message._receipt])

    async def acall(self, consumer: Consumer, message: Message) -> None:
        if not consumer.transactional:
            await consumer.acall(message, _tracing.is_recording())
            self._rows(_ACK, [message._receipt])
            return
        connection = await psycopg.AsyncConnection.connect(**self._options)
        async with connection, connection.transaction():
            await connection.execute(OPEN_GUARD)
            with AsyncLoan(connection).lent() as loan:
                await consumer.acall(message, _tracing.is_recording(), loan)
            await connection.execute(CLOSE_GUARD)
            await connection.execute(_ACK, [message._receipt])

    def fail(self, message: Message, error: Exception) -> None:
        # A function that broke the test's own transaction has left no way to record anything.
        if self._connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
            raise error
        encoding = self._connection.info.parameter_status("server_encoding")
        outcome = outcome_of(error, message)
        self._rows(SETTLE, settle_parameters([message._receipt], [outcome], encoding))
        if self._raise_errors and not isinstance(error, Retry | Reject):
            raise error
