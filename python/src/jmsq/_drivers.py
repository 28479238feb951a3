"""Runs a statement in the transaction of whatever connection the caller has.

A statement names its parameters as %(name)s. Their values are all of the plainest types, and are
cast in the statement, so that every driver reads them alike. None is prepared, since a pooler could
lose it.
"""

import inspect
import sys
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.rows import tuple_row

Parameters = Mapping[str, Any]

_SQLALCHEMY = "sqlalchemy.engine.Connection sqlalchemy.orm.Session sqlalchemy.orm.scoped_session"
_SQLALCHEMY_ASYNC = " ".join(
    f"sqlalchemy.ext.asyncio.{name}"
    for name in ("AsyncConnection", "AsyncSession", "async_scoped_session")
)


def _is_one_of(value: object, class_names: str) -> bool:
    """Imports nothing: a library that the application has not loaded cannot have made the value."""
    for class_name in class_names.split():
        module, _, name = class_name.rpartition(".")
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return True
    return False


def _for_sqlalchemy(statement: str, parameters: Parameters) -> Any:
    from sqlalchemy import text

    return text(statement % {name: f":{name}" for name in parameters})


def column(connection: Any, statement: str, parameters: Parameters) -> list[int]:
    """The first column of the result."""
    if isinstance(connection, psycopg.Cursor | psycopg.Transaction):
        connection = connection.connection
    if isinstance(connection, psycopg.Connection):
        with psycopg.Cursor(connection, row_factory=tuple_row) as cursor:
            cursor.execute(statement, parameters, prepare=False)
            return [row[0] for row in cursor.fetchall()]
    if _is_one_of(connection, _SQLALCHEMY):
        query = _for_sqlalchemy(statement, parameters)
        return list(connection.execute(query, parameters).scalars())
    if getattr(connection, "vendor", None) == "postgresql":  # Django
        with connection.cursor() as cursor:
            cursor.execute(statement, parameters)
            return [row[0] for row in cursor.fetchall()]
    if inspect.iscoroutinefunction(getattr(connection, "commit", None)):
        raise TypeError(f"{type(connection).__name__} is asynchronous: use `await jmsq.asend(...)`")
    raise TypeError(
        "jmsq needs a psycopg 3 connection, a SQLAlchemy session or connection, or Django's"
        f" connection to PostgreSQL, not {type(connection).__name__}"
    )


async def acolumn(connection: Any, statement: str, parameters: Parameters) -> list[int]:
    if isinstance(connection, psycopg.AsyncCursor | psycopg.AsyncTransaction):
        connection = connection.connection
    if isinstance(connection, psycopg.AsyncConnection):
        async with psycopg.AsyncCursor(connection, row_factory=tuple_row) as cursor:
            await cursor.execute(statement, parameters, prepare=False)
            return [row[0] for row in await cursor.fetchall()]
    if _is_one_of(connection, _SQLALCHEMY_ASYNC):
        query = _for_sqlalchemy(statement, parameters)
        return list((await connection.execute(query, parameters)).scalars())
    raise TypeError(
        "jmsq.asend needs a psycopg AsyncConnection, or a SQLAlchemy AsyncSession or"
        f" AsyncConnection, not {type(connection).__name__}; for a blocking one, use jmsq.send"
    )
