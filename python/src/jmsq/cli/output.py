"""Tables and sentences for people, JSON for programs, and progress. All is safe for a terminal."""

import argparse
import json
import sys
import threading
import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from .. import _words
from .common import Connection, say

GAP = "  "
REMINDER_SECONDS = 5


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, timedelta):
        return _words.age(value)
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return _words.line(str(value))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Its lines. Columns of text are aligned left, and the others right."""
    cells = [[heading.upper() for heading in headings], *([*map(_cell, row)] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    is_text = [any(isinstance(row[n], str) for row in rows) for n in range(len(headings))]
    for row in cells:
        padded = (
            text + " " * (width - _width(text)) if left else " " * (width - _width(text)) + text
            for text, width, left in zip(row, widths, is_text, strict=True)
        )
        yield GAP.join(padded).rstrip()


def write_json(text: str, end: str = "\n") -> None:
    """JSON is UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write((_words.safe_json(text) + end).encode())


def write_rows_as_json(conn: Connection, query: str, *parameters: object) -> None:
    """An array of objects, one a line. The server writes them, so numbers keep their digits."""
    separator = "["
    rows = conn.cursor().stream(f"SELECT row_to_json(r)::text FROM ({query}) r", parameters or None)
    for (row,) in rows:
        write_json(separator + row, end="")
        separator = ",\n "
    write_json("[]" if separator == "[" else "]")
    sys.stdout.flush()


def report(arguments: argparse.Namespace, sentence: str, **facts: object) -> None:
    """What a command has done: the sentence, or with --json the facts."""
    if arguments.json:
        write_json(json.dumps(facts, ensure_ascii=False))
    else:
        print(_words.line(sentence))


@contextmanager
def waiting(activity: str) -> Iterator[None]:
    """For one long statement, which has no count to show until it ends."""
    started, ended = time.monotonic(), threading.Event()

    def remind() -> None:
        while not ended.wait(REMINDER_SECONDS):
            say(f"Still {activity}, after {time.monotonic() - started:.0f} s.")

    thread = threading.Thread(target=remind)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


class Progress:
    """Counts on standard error: in place on a terminal, and in a log by a line now and then."""

    def __init__(self, verb: str) -> None:
        self.done = 0
        self._verb = verb
        self._in_place = sys.stderr.isatty()
        self._started = time.monotonic()
        self._due = self._started + 1

    def add(self, messages: int) -> None:
        self.done += messages
        if (now := time.monotonic()) >= self._due:
            self._due = now + (0.2 if self._in_place else 5)
            rate = self.done / (now - self._started)
            text = f"{self._verb} {_words.count(self.done)} so far, {rate:,.0f} a second"
            sys.stderr.write(f"\r{text}\x1b[K" if self._in_place else f"{text}\n")
            sys.stderr.flush()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._in_place:
            sys.stderr.write("\r\x1b[K")
