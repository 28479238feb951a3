"""The PostgreSQL server that was named at the start, and connections to it as a visitor's role."""

from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, TypeAlias

import psycopg
from psycopg.abc import Buffer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Conninfo
from psycopg.rows import dict_row
from psycopg.types.datetime import TimestamptzBinaryLoader

Row: TypeAlias = dict[str, Any]
Connection: TypeAlias = psycopg.Connection[Row]

READ_TIMEOUT = "30s"
WRITE_TIMEOUT = "10min"
LOCK_TIMEOUT = "5s"

# For one transaction, so that nothing stays behind in a pooler's connection.
LIMITS = """SELECT set_config('statement_timeout', %s, true), set_config('lock_timeout', %s, true),
                   set_config('jit', 'off', true)"""


class UncheckedLoginError(Exception):
    """The server let a role in without its password: on trust, or by the console's identity."""


class FarTimeLoader(TimestamptzBinaryLoader):
    """A message can be due after the year 9999, where Python's times end."""

    def load(self, data: Buffer) -> datetime:
        try:
            return super().load(data)
        except psycopg.DataError:
            return (datetime.min if data[0] >= 0x80 else datetime.max).replace(tzinfo=timezone.utc)


@dataclass(frozen=True)
class Server:
    options: dict[str, Any]
    trusts: bool

    @classmethod
    def at(cls, dsn: str, *, trusts: bool = False) -> "Server":
        given: dict[str, Any] = conninfo_to_dict(dsn)
        if "service" not in given:
            # libpq would take the name of each visitor's role for that of the database.
            known = {o.keyword.decode(): o.val.decode() for o in Conninfo.get_defaults() if o.val}
            known |= given
            given["dbname"] = known.get("dbname") or known.get("user")
        defaults = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "keepalives_idle": 10}
        fixed = {"application_name": "jmsq console", "client_encoding": "utf8"}
        return cls(defaults | given | fixed, trusts)

    def connect(self, role: str, password: str, *, writes: bool = False) -> Connection:
        """Gives it in a transaction, which `with` commits."""
        # For an empty one, libpq would use the console's own user, PGPASSWORD or ~/.pgpass.
        options: dict[str, Any] = {**self.options, "user": role or " ", "password": password or " "}
        conn = psycopg.connect(**options, row_factory=dict_row, prepare_threshold=None)
        try:
            if not (conn.pgconn.used_password or self.trusts):
                raise UncheckedLoginError
            conn.adapters.register_loader("timestamptz", FarTimeLoader)
            conn.read_only = None if writes else True
            conn.execute(LIMITS, [WRITE_TIMEOUT if writes else READ_TIMEOUT, LOCK_TIMEOUT])
        except BaseException:
            conn.close()
            raise
        return conn


def rows(conn: Connection, query: str, /, **parameters: object) -> list[Row]:
    """In binary, which no DateStyle or IntervalStyle changes."""
    return conn.execute(query, parameters, binary=True).fetchall()


def row(conn: Connection, query: str, /, **parameters: object) -> Row:
    """The first row, or an empty one."""
    return next(iter(rows(conn, query, **parameters)), {})
