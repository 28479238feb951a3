"""jmsq export and import"""

import argparse
import sys
from collections.abc import Iterable, Iterator

import psycopg

from .. import _failures, _words
from . import lines, output
from .common import Connection, Subparsers, add_command, connect, connect_to_queue, say

BATCH_LINES = 2000
BATCH_CHARACTERS = 4 * 1024 * 1024

EXPORT = f"""COPY (SELECT row_to_json(m)::text FROM (
    SELECT {lines.MESSAGE_COLUMNS} FROM jmsq.browse(%s, %s, NULL, 'all')) m)
    TO STDOUT (FORMAT binary)"""

Batch = list[tuple[int, str]]


def register(subparsers: Subparsers) -> None:
    summary = "write a queue's messages to standard output as JSON lines, and take none"
    add_command(subparsers, "export", summary, export, selector=True)
    summary = "add the messages on standard input to a queue: all of them, or none"
    add_command(subparsers, "import", summary, import_)


def export(arguments: argparse.Namespace) -> None:
    """It is one statement, so it shows the queue at one moment."""
    with (
        connect_to_queue(arguments) as conn,
        output.Progress("Exported") as progress,
        conn.cursor().copy(EXPORT, [arguments.queue, arguments.selector]) as copy,
    ):
        copy.set_types(["text"])
        for (line,) in copy.rows():
            output.write_json(line)
            progress.add(1)
        sys.stdout.flush()
    say(f"Exported {_words.count(progress.done)}.")


def batches(numbered: Iterable[tuple[int, str]]) -> Iterator[Batch]:
    batch: Batch = []
    characters = 0
    for number, text in numbered:
        batch.append((number, text))
        characters += len(text)
        if len(batch) == BATCH_LINES or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    yield batch


def restore(conn: Connection, queue: str, batch: Batch) -> None:
    """If the server refuses a batch, its halves are tried, down to the line at fault."""
    try:
        with conn.transaction():
            conn.execute(lines.RESTORE, [queue, f"[{','.join(text for _, text in batch)}]"])
    except psycopg.Error as error:
        if not batch or not (error.sqlstate or "").startswith(("22", "54", "JQ")):
            raise
        if len(batch) == 1:
            raise lines.LineError(batch[0][0], _failures.sentence(error)) from None
        restore(conn, queue, batch[: len(batch) // 2])
        restore(conn, queue, batch[len(batch) // 2 :])


def import_(arguments: argparse.Namespace) -> None:
    if sys.stdin.isatty():
        say("Reading JSON lines from the terminal, until Ctrl-D. For a file, add: < FILE")
    with (
        open(sys.stdin.fileno(), encoding="utf-8", errors="surrogateescape", closefd=False) as file,
        connect(arguments) as conn,
        conn.transaction(),
        output.Progress("Read") as progress,
    ):
        restore(conn, arguments.queue, [])  # a bad name or a missing right is no line's fault
        for batch in batches(lines.read(file)):
            restore(conn, arguments.queue, batch)
            progress.add(len(batch))
    output.report(arguments, f"Imported {_words.count(progress.done)}.", imported=progress.done)
