"""Keeps a transactional job's writes inside the transaction that acknowledges its message."""

from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

# A COMMIT in the function would run this cursor, and so it fails. After a ROLLBACK it is the CLOSE
# that fails, and quotes the name.
_NAME = '"a job must leave ROLLBACK to the worker"'
OPEN_GUARD = f"""\
DECLARE {_NAME} CURSOR WITH HOLD
    FOR SELECT (SELECT 'a job must leave COMMIT to the worker')::int"""
CLOSE_GUARD = f"CLOSE {_NAME}"


class _Guarded(psycopg.BaseConnection[Any]):
    """Runs nothing outside a transaction, where it would commit by itself on every attempt.

    The server cannot see to that: behind a pooler, the next statement may reach any session.
    """

    may_begin = False

    def _check(self) -> None:
        if self.pgconn.transaction_status == TransactionStatus.IDLE and not self.may_begin:
            raise psycopg.ProgrammingError(
                "the job's transaction has ended: a job must leave COMMIT and ROLLBACK to the"
                " worker, and finish with its connection before it returns"
            )


# Whatever psycopg sends goes through wait(), under the connection's lock.


class JobConnection(_Guarded, psycopg.Connection[Any]):
    def wait(self, *args: Any, **kwargs: Any) -> Any:
        self._check()
        return super().wait(*args, **kwargs)


class AsyncJobConnection(_Guarded, psycopg.AsyncConnection[Any]):
    async def wait(self, *args: Any, **kwargs: Any) -> Any:
        self._check()
        return await super().wait(*args, **kwargs)
