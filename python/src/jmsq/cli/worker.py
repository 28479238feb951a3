"""jmsq worker MODULE:NAME"""

import argparse
import importlib
import logging
import os
import sys

from .._worker import Worker
from .common import CommandError, Subparsers


def register(subparsers: Subparsers) -> None:
    summary = "run a jmsq.Worker until SIGTERM or SIGINT"
    parser = subparsers.add_parser("worker", help=summary, description=summary)
    parser.add_argument("target", metavar="MODULE:NAME", help="where it is, as in shop.jobs:worker")
    parser.add_argument(
        "--log-level",
        type=str.upper,
        choices=["DEBUG", "INFO", "WARNING", "ERROR"],
        default="INFO",
        help="unless the module sets up logging itself (default: INFO)",
    )
    parser.set_defaults(run=run)


def load(target: str) -> Worker:
    path, _, name = target.partition(":")
    module_name = path.removesuffix(".py").removeprefix("./").replace("/", ".")
    if not (name and all(module_name.split("."))):
        raise CommandError(f"{target!r} is not MODULE:NAME, as in shop.jobs:worker")
    sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):  # one that the module imports
            raise
        raise CommandError(f"there is no module {error.name!r} here or installed") from None
    worker = getattr(module, name, None)
    if not isinstance(worker, Worker):
        raise CommandError(f"{module_name} has no jmsq.Worker named {name!r}")
    if not worker._consumers:
        raise CommandError(f"{target} has no consumer: add one with @{name}.consumer(queue)")
    return worker


def run(arguments: argparse.Namespace) -> None:
    worker = load(arguments.target)
    worker.conninfo = arguments.dsn or worker.conninfo
    logging.basicConfig(
        level=arguments.log_level, format="%(asctime)s %(levelname)s %(name)s: %(message)s"
    )
    worker.run()
