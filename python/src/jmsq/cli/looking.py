"""jmsq stats, health, diagnose and browse"""

import argparse
import json
import shlex
import shutil
import textwrap

from .. import _words
from .._queries import DEAD_LETTERS_OF
from . import output
from .common import Subparsers, add_command, connect, connect_to_queue, positive, value
from .lines import MESSAGE_COLUMNS

BODY_BYTES = 60

STATS = """
    SELECT name, ready, delayed, in_flight, {age} AS oldest_ready_age, waiting_consumers,
           sent, delivered, acknowledged, redelivered, expired, dead_lettered, unrouted,
           name IN (SELECT name FROM jmsq.destinations WHERE paused) AS paused
      FROM jmsq.stats WHERE name = coalesce(%s, name) ORDER BY name"""

PEEK = """
    SELECT id::text, state, priority, delivery_count, sent_at, body_size,
           coalesce(body, '\\x' || encode(body_bytes, 'hex'))
               || CASE WHEN body_size > %(bytes)s THEN '...' ELSE '' END,
           left(coalesce(properties ->> 'JMS_jmsq_detail', properties ->> 'JMS_jmsq_reason'), 200)
      FROM jmsq.peek(%(queue)s, %(selector)s, %(limit)s, %(state)s, 0, %(bytes)s)"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "stats", "show what each queue holds", stats, queue=False)
    parser.add_argument("queue", metavar="QUEUE", nargs="?", help="only this one")

    summary = "list what needs attention; the exit status is 1 if something does"
    add_command(subparsers, "health", summary, health, queue=False)
    add_command(subparsers, "diagnose", "say why a queue's messages wait", diagnose)

    summary = "list a queue's messages, and take none"
    parser = add_command(subparsers, "browse", summary, browse, selector=True)
    parser.add_argument(
        "--state",
        type=lambda text: text.strip().lower().replace("-", "_"),
        choices=["all", "ready", "delayed", "in_flight"],
        default="all",
    )
    parser.add_argument("-n", "--limit", type=positive, default=50, help="(default: 50)")


def stats(arguments: argparse.Namespace) -> None:
    with (connect if arguments.queue is None else connect_to_queue)(arguments) as conn:
        if arguments.json:
            query = STATS.format(age="extract(epoch FROM oldest_ready_age)")
            output.write_rows_as_json(conn, query, arguments.queue)
            return
        query = STATS.format(age="oldest_ready_age")
        rows = conn.execute(query, [arguments.queue], binary=True).fetchall()
    headings = ["name", "ready", "delayed", "in flight", "oldest", "waiting", "sent", "acked"]
    cells = [(*row[:7], row[8], row[11], "paused" if row[13] else "") for row in rows]
    lines = output.table([*headings, "dead", ""], cells)
    print("\n".join(lines) if rows else "There is no queue that this role has a right on.")


def print_finding(heading: str, problem: str, remedy: str) -> None:
    """A remedy stays on one line, so that its SQL can be pasted."""
    width = min(shutil.get_terminal_size().columns, 100)
    print(_words.line(heading))
    print(textwrap.fill(_words.line(problem), width, initial_indent="  ", subsequent_indent="  "))
    print(f"  Remedy: {_words.line(remedy)}\n")


def health(arguments: argparse.Namespace) -> int:
    with connect(arguments) as conn:
        findings = value(conn, "SELECT json_agg(h) FROM jmsq.health() h") or []
    has_problem = any(finding["severity"] != "info" for finding in findings)
    if arguments.json:
        output.write_json(json.dumps(findings, ensure_ascii=False))
    else:
        for finding in findings:
            heading = f"{finding['severity']}: {finding['subject']}"
            print_finding(heading, finding["problem"], finding["remedy"])
        if not has_problem:
            print("All is well.")
    return int(has_problem)


def diagnose(arguments: argparse.Namespace) -> None:
    query = "SELECT {} FROM jmsq.diagnose(%s)"
    with connect(arguments) as conn:
        if arguments.json:
            output.write_rows_as_json(conn, query.format("*"), arguments.queue)
            return
        columns = "obstacle, messages, detail, remedy"
        rows = conn.execute(query.format(columns), [arguments.queue]).fetchall()
        dead = conn.execute(DEAD_LETTERS_OF, {"name": arguments.queue}).fetchone()
    for obstacle, messages, detail, remedy in rows:
        print_finding(f"{obstacle}: {_words.count(messages)}", detail, remedy)
    if not rows:
        print(_words.line(f"{arguments.queue} is empty, so nothing waits."))
    if dead:
        queue, letters, handler_error = dead
        problem = f"Messages that fail go to {queue}."
        if handler_error:
            problem += f" The handler's last error was {handler_error}"
        name = shlex.quote(queue)
        remedy = f"See their causes with jmsq browse {name}. Mend them, then jmsq redrive {name}"
        print_finding(_words.count(letters, "dead letter"), problem, remedy)


def browse(arguments: argparse.Namespace) -> None:
    queue, selector, limit = arguments.queue, arguments.selector, arguments.limit
    with connect_to_queue(arguments) as conn:
        if arguments.json:
            query = f"SELECT {MESSAGE_COLUMNS} FROM jmsq.browse(%s, %s, %s, %s)"
            output.write_rows_as_json(conn, query, queue, selector, limit, arguments.state)
            return
        rows = conn.execute(PEEK, vars(arguments) | {"bytes": BODY_BYTES}, binary=True).fetchall()
    headings = ["id", "state", "priority", "deliveries", "sent", "bytes", "body"]
    if any(row[-1] for row in rows):
        headings.append("failure")
    rows = [row[: len(headings)] for row in rows]
    print("\n".join(output.table(headings, rows)) if rows else "There is no such message.")
    if len(rows) == limit:
        print(f"These are the first {limit:,}. For more, give --limit or use jmsq export.")
