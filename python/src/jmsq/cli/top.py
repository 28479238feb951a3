"""jmsq top"""

import argparse
import json
import shutil
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

import psycopg

from .. import _failures, _words
from . import output
from .common import Subparsers, add_command, connect, duration, positive

# It reads the queues for at most one part of the time in so many.
REST_FACTOR = 20

QUERY = """SELECT name, ready, delayed, in_flight, oldest_ready_age,
                  sent, acknowledged, redelivered + dead_lettered FROM jmsq.stats"""
HEADINGS = ["name", "ready", "delayed", "in flight", "oldest", "sent/s", "acked/s", "failed/s"]


class Line(NamedTuple):
    name: str
    ready: int
    delayed: int
    in_flight: int
    oldest_ready_age: timedelta | None
    sent_per_second: float | None
    acknowledged_per_second: float | None
    failed_per_second: float | None


def register(subparsers: Subparsers) -> None:
    summary = "watch the longest and busiest queues, until Ctrl-C"
    parser = add_command(subparsers, "top", summary, run, queue=False)
    parser.add_argument("--interval", type=duration, default="2s", help="(default: 2s)")
    parser.add_argument(
        "-n", "--count", type=positive, help="stop after so many (default: 1, unless on a terminal)"
    )


def watch(arguments: argparse.Namespace) -> Iterator[list[Line] | str]:
    """Gives the queues again and again, or why it could not. The first time, it raises instead."""
    totals: dict[str, list[int]] = {}
    then = None
    while True:
        started = time.monotonic()
        try:
            with connect(arguments) as conn:
                rows = conn.execute(QUERY, binary=True).fetchall()
        except psycopg.OperationalError as error:
            if then is None:
                raise
            yield _failures.sentence(error)
            time.sleep(max(arguments.interval / 1000, 1))
            continue
        rest = REST_FACTOR * (time.monotonic() - started)
        lines = []
        for row in rows:
            pairs = zip(row[5:], totals.get(row[0], [0, 0, 0]), strict=True)
            rates = [then and round(max(new - old, 0) / (started - then), 1) for new, old in pairs]
            lines.append(Line(*row[:5], *rates))
        totals, then = {row[0]: list(row[5:]) for row in rows}, started
        yield sorted(lines, key=lambda q: (-q.ready, -(q.sent_per_second or 0), q.name))
        time.sleep(max(arguments.interval / 1000, rest))


def run(arguments: argparse.Namespace) -> None:
    is_screen = sys.stdout.isatty() and not arguments.json
    for lines in islice(watch(arguments), arguments.count or (None if is_screen else 1)):
        if arguments.json:
            facts = {"error": lines} if isinstance(lines, str) else [q._asdict() for q in lines]
            output.write_json(json.dumps(facts, default=timedelta.total_seconds))
        else:
            screen = shutil.get_terminal_size()
            if is_screen:
                print(f"\x1b[H\x1b[2Jjmsq top, at {time.strftime('%X')}. Ctrl-C ends it.\n")
            if isinstance(lines, str):
                print(_words.line(lines))
            else:
                shown = lines[: max(screen.lines - 4, 1)] if is_screen else lines
                print("\n".join(output.table(HEADINGS, shown)))
        sys.stdout.flush()
