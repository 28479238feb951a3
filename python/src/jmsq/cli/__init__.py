"""The jmsq command.

A module adds its subcommands in `register(subparsers)`, and gives each a `run` default: a function
from the parsed arguments to an exit status, or None for success.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

import psycopg

from .. import _failures
from .._errors import SetupError
from . import carrying, console, looking, mending, top, update, using, worker
from .common import CommandError, dsn, say

MODULES = [looking, top, using, worker, mending, carrying, update, console]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="jmsq", description="Use jmsq's queues from a shell.")
    parser.add_argument("--version", action="version", version=f"jmsq {version('jmsq')}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in MODULES:
        module.register(subparsers)

    # These may come before the command's name or after it.
    json_help = "write JSON, for programs"
    dsn_help = "a database, connection string or URL; by default the PG* variables say where"
    parser.add_argument("--dsn", type=dsn, default="", help=dsn_help)
    parser.add_argument("--json", action="store_true", help=json_help)
    for subparser in subparsers.choices.values():
        add = subparser.add_argument
        add("--dsn", type=dsn, default=argparse.SUPPRESS, help=dsn_help)
        add("--json", action="store_true", default=argparse.SUPPRESS, help=json_help)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    arguments = make_parser().parse_args(words or ["--help"])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = int(arguments.run(arguments) or 0)
        sys.stdout.flush()
        return status
    except (CommandError, SetupError) as error:
        say(f"jmsq: {error}")
    except psycopg.Error as error:
        say(f"jmsq: {_failures.sentence(error)}")
    except (OSError, UnicodeEncodeError) as error:
        if arguments.run is worker.run:  # it is from the application's module
            raise
        if isinstance(error, UnicodeEncodeError):
            say("jmsq: An argument is not UTF-8 text.")
        elif not isinstance(error, BrokenPipeError):  # as under head, which has had enough
            say(f"jmsq: Reading or writing failed: {error.strerror}.")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
    except KeyboardInterrupt:
        return 130
    return 1
