"""The connection settings that a long-running client needs, and the check that it can start."""

import os
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ._errors import SetupError

_DEFAULTS = {
    "fallback_application_name": "jmsq-python",
    "connect_timeout": 10,
    "target_session_attrs": "read-write",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}
_VARIABLES = {
    "connect_timeout": "PGCONNECT_TIMEOUT",
    "target_session_attrs": "PGTARGETSESSIONATTRS",
}

CHECK_VERSION = "SELECT jmsq.settle('{}', '{}')"


def connection_options(conninfo: str) -> dict[str, Any]:
    """Keywords for psycopg's connect. It prepares no statement, since a pooler could lose it."""
    defaults = {k: v for k, v in _DEFAULTS.items() if _VARIABLES.get(k, "") not in os.environ}
    fixed = {"client_encoding": "utf8", "autocommit": True, "prepare_threshold": None}
    return {**defaults, **conninfo_to_dict(conninfo), **fixed}


def describe(error: psycopg.Error) -> str:
    """The error and its hint, on one line."""
    text = " ".join((error.diag.message_primary or str(error)).split())
    return f"{text}. {error.diag.message_hint}" if error.diag.message_hint else text


def setup_error(error: psycopg.Error) -> SetupError:
    if isinstance(error, psycopg.errors.InvalidSchemaName):
        return SetupError("this database has no jmsq. As a superuser, run: CREATE EXTENSION jmsq")
    if isinstance(error, psycopg.errors.UndefinedFunction):
        return SetupError(
            "this database's jmsq is older than 1.2. Install the new release and, as a superuser,"
            " run: ALTER EXTENSION jmsq UPDATE"
        )
    return SetupError(describe(error))
