"""Keeps a transactional job's writes inside the transaction that acknowledges its message.

A statement outside it would commit by itself on every attempt, or join the next job's transaction.
The server cannot see to that: behind a pooler, the next statement may reach any session.
"""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.sql import Composable
from typing_extensions import Self

# A COMMIT in the function would run this cursor, and so it fails.
OPEN_GUARD = """\
DECLARE jmsq_guard CURSOR WITH HOLD
    FOR SELECT (SELECT 'a job must leave COMMIT to the worker')::int"""
CLOSE_GUARD = "CLOSE jmsq_guard"

# Nothing makes a ROLLBACK fail, and the rest of its string would run. So it is never sent.
_ROLLBACK = re.compile(r"(^|;)\s*(abort|rollback)\b(?!\s+((work|transaction)\s+)?to\b)", re.I)
_COMMENT_OR_QUOTE = re.compile(
    r"""--[^\n]*|/\*.*?\*/|\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|(\$\w*\$).*?\1""", re.S
)


def _rolls_back(text: str) -> bool:
    is_suspect = any(word in text.lower() for word in ("abort", "rollback"))
    return is_suspect and bool(_ROLLBACK.search(_COMMENT_OR_QUOTE.sub(" ", text)))


class _Loan(psycopg.BaseConnection[Any]):
    """One job's view of a connection. They share all their state, except for the slots."""

    __slots__ = ("_has_ended", "cursor_factory")

    def __init__(self, connection: psycopg.BaseConnection[Any]) -> None:
        self.__dict__ = connection.__dict__
        self._has_ended = False

    @property
    def closed(self) -> bool:
        """So that close() and cancel() leave the next job alone."""
        return self._has_ended or super().closed

    @contextmanager
    def lent(self) -> Iterator[Self]:
        try:
            yield self
            self.check_loan()
        finally:
            self.end_loan()

    def end_loan(self) -> None:
        self._has_ended = True

    def check_loan(self) -> None:
        if self._has_ended or self.pgconn.transaction_status == TransactionStatus.IDLE:
            raise psycopg.ProgrammingError(
                "the job's transaction has ended: a job must leave COMMIT and ROLLBACK to the"
                " worker, and finish with its connection before it returns"
            )

    def screen(self, steps: Any) -> None:
        """A ROLLBACK ends the loan, so that the job fails even if it ignores the error."""
        query = inspect.isgenerator(steps) and inspect.getgeneratorlocals(steps).get("query")
        if isinstance(query, Composable):
            query = query.as_string(self)
        elif isinstance(query, bytes):
            query = query.decode(errors="replace")
        if isinstance(query, str) and _rolls_back(query):
            self.end_loan()
        self.check_loan()


# Whatever any cursor sends goes through wait(), under the connection's lock. It comes as a
# generator that has yet to start, with the statement among its arguments.


class Loan(_Loan, psycopg.Connection[Any]):
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        super().__init__(connection)
        self.cursor_factory = psycopg.Cursor

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        self.screen(gen)
        return super().wait(gen, *args, **kwargs)


class AsyncLoan(_Loan, psycopg.AsyncConnection[Any]):
    def __init__(self, connection: psycopg.AsyncConnection[Any]) -> None:
        super().__init__(connection)
        self.cursor_factory = psycopg.AsyncCursor

    async def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        self.screen(gen)
        return await super().wait(gen, *args, **kwargs)
