"""The jmsq command.

A module adds its subcommands in `register(subparsers)`, and gives each a `run` default: a function
from the parsed arguments to an exit status, or None for success.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

import psycopg

from .._connecting import describe
from .._errors import SetupError
from . import worker
from .common import CommandError

MODULES = [worker]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="jmsq", description="Use jmsq's queues from a shell.")
    parser.add_argument("--version", action="version", version=f"jmsq {version('jmsq')}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in MODULES:
        module.register(subparsers)

    # --dsn may come before the command's name or after it.
    dsn_help = "a connection string or URL; by default the PG* variables say where to connect"
    parser.add_argument("--dsn", default="", help=dsn_help)
    for subparser in subparsers.choices.values():
        subparser.add_argument("--dsn", default=argparse.SUPPRESS, help=dsn_help)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    try:
        return int(arguments.run(arguments) or 0)
    except (CommandError, SetupError) as error:
        print(f"jmsq: {error}", file=sys.stderr)
    except psycopg.Error as error:
        print(f"jmsq: {describe(error)}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1
