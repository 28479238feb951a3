"""What the subcommands share."""

import argparse
import os
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from .. import _failures, _words

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]


class CommandError(Exception):
    """Ends the command with this text and status 1."""


def add_command(
    subparsers: Subparsers,
    name: str,
    summary: str,
    run: Callable[[argparse.Namespace], int | None],
    *,
    queue: bool = True,
    selector: bool = False,
) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(name, help=summary, description=summary)
    if queue:
        parser.add_argument("queue", metavar="QUEUE")
    if selector:
        parser.add_argument(
            "-s", "--selector", help="only messages that match, as in \"region = 'EU'\""
        )
    parser.set_defaults(run=run)
    return parser


def dsn(text: str) -> str:
    """As for psql, what is neither a connection string nor a URL names a database."""
    return make_conninfo(dbname=text) if text and "=" not in text and "://" not in text else text


def duration(text: str) -> int:
    try:
        return _words.parse_ms(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(_words.line(str(error))) from None


def positive(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 2147483647")
    return int(text)


def say(text: str) -> None:
    """Tells the person something, apart from the command's output."""
    print(_words.line(text), file=sys.stderr)


def connect(arguments: argparse.Namespace, **options: Any) -> Connection:
    """Connects as psql does, in autocommit, and passes each warning on once."""
    defaults: dict[str, Any] = {"fallback_application_name": "jmsq"}
    if "PGCONNECT_TIMEOUT" not in os.environ:
        defaults["connect_timeout"] = 10
    given: dict[str, Any] = defaults | conninfo_to_dict(arguments.dsn, **options)
    given["client_encoding"] = "utf8"
    conn = psycopg.connect(**given, autocommit=True, prepare_threshold=None)
    said: set[str] = set()

    def pass_on(notice: psycopg.errors.Diagnostic) -> None:
        if (text := _failures.of_notice(notice)) not in said:
            said.add(text)
            say(f"jmsq: {(notice.severity_nonlocalized or 'notice').lower()}: {text}")

    conn.add_notice_handler(pass_on)
    return conn


def value(conn: Connection, query: str, *parameters: object) -> Any:
    """The first column of the first row, or None."""
    row = conn.execute(query, parameters or None).fetchone()
    return row[0] if row else None


def connect_to_queue(arguments: argparse.Namespace) -> Connection:
    """Many calls find a misspelt name empty, or create it. diagnose names the nearest instead."""
    conn = connect(arguments)
    known = "SELECT true FROM jmsq.stats WHERE name = %s"
    listed = "SELECT true FROM jmsq.destinations WHERE name = %s"
    if not (value(conn, listed, arguments.queue) or value(conn, known, arguments.queue)):
        conn.execute("SELECT jmsq.diagnose(%s)", [arguments.queue])
    return conn
