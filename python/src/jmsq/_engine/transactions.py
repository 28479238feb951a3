"""Runs a job in a transaction that also settles its message.

The transaction begins by extending the lease, which locks the message. Nobody else can then take
it, so it needs no heartbeat. The function runs in a savepoint, and a failure is recorded under that
same lock. If this worker is cut off, the server ends the transaction once it has been idle for
longer than a lease; until then, an empty query now and then shows that it is not.
"""

import asyncio
import math
import threading
import time
from contextlib import suppress
from typing import Any, Generic, TypeVar

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from .._consumer import Consumer
from .._guard import CLOSE_GUARD, OPEN_GUARD, AsyncLoan, Loan
from .._outcomes import RETURN, SETTLE, Outcome, outcome_of, settle_parameters
from .job import COMMITTED, Job
from .link import SILENCE_SECONDS, Sockets, Trouble

BEGIN = f"""\
SELECT (jmsq.settle(ARRAY[%s], '{{extend}}', ARRAY[%s::bigint]))[1];
SET LOCAL idle_in_transaction_session_timeout = %s;
SET LOCAL client_connection_check_interval = 1000;
{OPEN_GUARD};
SAVEPOINT jmsq_job"""

# This fails unless the transaction is sound, and is still the one that BEGIN ran in.
END = f"RELEASE SAVEPOINT jmsq_job; {CLOSE_GUARD}"
SUCCEED = f"SET CONSTRAINTS ALL IMMEDIATE; {END}; SELECT jmsq.ack(%s)"
FAIL = f"ROLLBACK TO SAVEPOINT jmsq_job; {END}; {SETTLE}"

Blocking = psycopg.Connection[Any]
Async = psycopg.AsyncConnection[Any]
Connection = TypeVar("Connection", Blocking, Async)


class _Pool(Generic[Connection]):
    """One consumer's connections."""

    def __init__(self, consumer: Consumer, options: dict[str, Any], sockets: Sockets) -> None:
        self._consumer = consumer
        self._options = options
        self._sockets = sockets
        self._trouble = Trouble(f"begin a transaction for {consumer.queue!r}")
        self._idle: list[Connection] = []
        self._in_use: dict[Job, Connection] = {}
        self._pinging: set[Connection] = set()
        self._is_closed = False

    def keep_alive(self, job: Job) -> bool:
        """Instead of extending a lease. False if the BEGIN or the last ping has had no answer."""
        connection = self._in_use.get(job)
        if not connection or connection in self._pinging:
            return False
        self._pinging.add(connection)
        self._start_ping(job, connection)
        return True

    def _start_ping(self, job: Job, connection: Connection) -> None:
        raise NotImplementedError

    def _end_ping(self, job: Job, connection: Connection) -> None:
        self._pinging.discard(connection)
        if connection.closed and job in self._in_use and not job.message.lost:
            job.lose()

    def abandon(self, job: Job) -> None:
        """Roll back a job that will not end."""
        job.is_doubtful = True
        if connection := self._in_use.get(job):
            self._sockets.cut(connection)

    def close(self) -> None:
        self._is_closed = True
        while connection := self._reuse():
            self._discard(connection)

    def _reuse(self) -> Connection | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def _discard(self, connection: Connection) -> None:
        self._sockets.remove(connection)
        connection.pgconn.finish()

    def _put_back(self, job: Job, connection: Connection) -> None:
        is_idle = connection.pgconn.transaction_status == TransactionStatus.IDLE
        if is_idle and not job.is_doubtful and not self._is_closed:
            self._idle.append(connection)
        else:
            self._discard(connection)

    def _begin_parameters(self, job: Job) -> list[Any]:
        lease_ms = self._consumer.lease_ms
        return [job.message._receipt, lease_ms, lease_ms + round(1000 * SILENCE_SECONDS)]

    def _start(self, job: Job, connection: Connection) -> None:
        self._trouble.clear()
        self._in_use[job] = connection

    def _fail_parameters(self, job: Job, connection: Connection, outcome: Outcome) -> list[Any]:
        encoding = connection.info.parameter_status("server_encoding")
        return settle_parameters([job.message._receipt], [outcome], encoding)

    def _unsettled(self, job: Job, error: psycopg.Error, outcome: Outcome | None) -> Outcome:
        """For the engine to send, when the transaction has failed or may have."""
        job.is_doubtful = True
        if job not in self._in_use:
            return RETURN
        return outcome or outcome_of(error, job.message)


class Transactions(_Pool[Blocking]):
    def run(self, job: Job, recording: bool) -> Outcome:
        job.expires_at = math.inf  # BEGIN tells whether the message is still ours
        connection = reused = self._reuse()
        failure = loan = None
        try:
            if connection is None:
                connection = psycopg.connect(**self._options)
                self._sockets.add(connection)
            cursor = psycopg.ClientCursor(connection, row_factory=tuple_row)
            with connection.transaction():
                if cursor.execute(BEGIN, self._begin_parameters(job)).fetchone() == (True,):
                    self._start(job, connection)
                    loan = Loan(connection)
                    try:
                        self._consumer.call(job.message, recording, loan)
                        loan.check_loan()
                        cursor.execute(SUCCEED, [job.message._receipt])
                    except BaseException as error:
                        loan.end_loan()  # or a stray write would commit with the failure
                        failure = outcome_of(error, job.message)
                        cursor.execute(FAIL, self._fail_parameters(job, connection, failure))
            return COMMITTED
        except psycopg.Error as error:
            if connection and job not in self._in_use:
                connection.close()
            if not reused and job not in self._in_use:
                time.sleep(self._trouble.note(error))
            return self._unsettled(job, error, failure)
        finally:
            self._in_use.pop(job, None)
            if loan:
                loan.end_loan()
            if connection:
                self._put_back(job, connection)

    def _start_ping(self, job: Job, connection: Blocking) -> None:
        def ping() -> None:
            with suppress(psycopg.Error):
                connection.execute("")
            self._end_ping(job, connection)

        threading.Thread(target=ping, name="jmsq ping", daemon=True).start()


class AsyncTransactions(_Pool[Async]):
    async def run(self, job: Job, recording: bool) -> Outcome:
        self._loop = asyncio.get_running_loop()
        job.expires_at = math.inf  # BEGIN tells whether the message is still ours
        connection = reused = self._reuse()
        failure = loan = None
        try:
            if connection is None:
                connection = await psycopg.AsyncConnection.connect(**self._options)
                self._sockets.add(connection)
            cursor = psycopg.AsyncClientCursor(connection, row_factory=tuple_row)
            async with connection.transaction():
                await cursor.execute(BEGIN, self._begin_parameters(job))
                if await cursor.fetchone() == (True,):
                    self._start(job, connection)
                    loan = AsyncLoan(connection)
                    try:
                        await self._consumer.acall(job.message, recording, loan)
                        loan.check_loan()
                        await cursor.execute(SUCCEED, [job.message._receipt])
                    except (GeneratorExit, KeyboardInterrupt):
                        raise
                    except BaseException as error:
                        loan.end_loan()  # or a stray write would commit with the failure
                        failure = outcome_of(error, job.message)
                        await cursor.execute(FAIL, self._fail_parameters(job, connection, failure))
            return COMMITTED
        except psycopg.Error as error:
            if connection and job not in self._in_use:
                await connection.close()
            if not reused and job not in self._in_use:
                await asyncio.sleep(self._trouble.note(error))
            return self._unsettled(job, error, failure)
        finally:
            self._in_use.pop(job, None)
            if loan:
                loan.end_loan()
            if connection:
                self._put_back(job, connection)

    def _start_ping(self, job: Job, connection: Async) -> None:
        async def ping() -> None:
            with suppress(psycopg.Error):
                await connection.execute("")
            self._end_ping(job, connection)

        asyncio.run_coroutine_threadsafe(ping(), self._loop)
