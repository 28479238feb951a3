"""jmsq update"""

import argparse
import json

import psycopg

from .. import _failures, _words
from . import output
from .common import Subparsers, add_command, connect, duration, say, value

# The second test leaves out a database whose DROP was interrupted.
DATABASES = "SELECT datname FROM pg_database WHERE datallowconn AND datconnlimit <> -2 ORDER BY 1"
VERSIONS = """SELECT installed_version, default_version FROM pg_available_extensions
               WHERE name = 'jmsq' AND installed_version IS NOT NULL"""


def register(subparsers: Subparsers) -> None:
    summary = "update the extension in every database of the server that has it"
    add = add_command(subparsers, "update", summary, run, queue=False).add_argument
    add("--dry-run", action="store_true", help="only say what would be updated")
    add(
        "--lock-timeout",
        type=duration,
        default="60s",
        help="how long to wait for a database's open transactions (default: 60s)",
    )


def update(arguments: argparse.Namespace, database: str) -> dict[str, str] | None:
    """Gives what became of it, or None if it does not have jmsq."""
    try:
        with connect(arguments, dbname=database) as conn:
            if not (versions := conn.execute(VERSIONS).fetchone()):
                return None
            old, new = versions
            if old == new or arguments.dry_run:
                return {"from": old, "to": new, "outcome": "current" if old == new else "outdated"}
            say(f"Updating {database} from {old} to {new}...")
            value(conn, "SELECT set_config('lock_timeout', %s, false)", str(arguments.lock_timeout))
            with output.waiting(f"updating {database}"):
                conn.execute("ALTER EXTENSION jmsq UPDATE")
            return {"from": old, "to": new, "outcome": "updated"}
    except psycopg.Error as error:
        return {"outcome": "failed", "error": _failures.sentence(error)}


SENTENCES = {
    "current": "{database} is at {to} already.",
    "outdated": "{database} would be updated from {from} to {to}.",
    "updated": "{database} was updated from {from} to {to}.",
    "failed": "{database} was not updated. {error}",
}


def run(arguments: argparse.Namespace) -> int:
    with connect(arguments) as conn:
        databases = [name for (name,) in conn.execute(DATABASES)]
    results = []
    for database in databases:
        if result := update(arguments, database):
            results.append({"database": database, **result})
            if not arguments.json:
                print(_words.line(SENTENCES[result["outcome"]].format_map(results[-1])), flush=True)
    if arguments.json:
        output.write_json(json.dumps(results, ensure_ascii=False))
    elif not results:
        print("No database of this server has jmsq.")
    return int(any(result["outcome"] == "failed" for result in results))
