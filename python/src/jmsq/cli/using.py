"""jmsq send and receive"""

import argparse
import sys

from .. import _words
from . import output
from .common import (
    CommandError,
    Subparsers,
    add_command,
    connect,
    connect_to_queue,
    duration,
    positive,
    say,
)
from .lines import MESSAGE_COLUMNS

SEND = """
    SELECT jmsq.send(%(queue)s, %(body)s::{type}, priority => %(priority)s::int,
                     ttl_ms => %(ttl)s, delay_ms => %(delay)s, properties => %(properties)s,
                     correlation_id => %(correlation_id)s, reply_to => %(reply_to)s,
                     type => %(type)s, group_id => %(group_id)s, dedupe_key => %(dedupe_key)s,
                     body_type => %(body_type)s)"""
RECEIVE = "SELECT {} FROM jmsq.receive(%s, %s, %s, 'transacted', max_messages => %s)"


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "send", "send a message, and print its id", send)
    add = parser.add_argument
    add("body", metavar="BODY", help="text or JSON, or - for standard input")
    add("--priority", type=int, choices=range(10), metavar="0..9", help="9 goes first")
    add("--delay", type=duration, help="the time until it is due, as in 5min")
    add("--ttl", type=duration, help="the time until it expires")
    add("--properties", metavar="JSON", help='a flat object, as in \'{"region": "EU"}\'')
    for header in ("type", "correlation-id", "reply-to", "group-id", "dedupe-key"):
        add(f"--{header}", metavar="TEXT")
    add(
        "--body-type",
        type=str.lower,
        choices=["text", "object", "map", "stream", "bytes"],
        help="(default: object for a JSON object or array, and otherwise text)",
    )

    summary = "take a message, and print its body"
    add = add_command(subparsers, "receive", summary, receive, selector=True).add_argument
    add("--timeout", type=duration, default=0, help="how long to wait for one, as in 30s")
    add("-n", "--count", type=positive, default=1, help="take up to so many")
    add("--raw", action="store_true", help="write each body as it is, with nothing added")


def read_body(arguments: argparse.Namespace) -> str | bytes:
    if arguments.body != "-":
        return str(arguments.body).encode() if arguments.body_type == "bytes" else arguments.body
    data = sys.stdin.buffer.read()
    try:
        return data if arguments.body_type == "bytes" else data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise CommandError("The body is not UTF-8 text. Give --body-type bytes.") from None


def send(arguments: argparse.Namespace) -> None:
    body = read_body(arguments)
    given = vars(arguments) | {"body": body}
    if isinstance(body, str):
        given["body_type"] = arguments.body_type or _words.body_type_of(body)
    with connect(arguments) as conn:
        query = SEND.format(type="text" if isinstance(body, str) else "bytea")
        ((message_id,),) = conn.execute(query, given).fetchall()
    output.report(arguments, str(message_id), id=message_id)


def receive(arguments: argparse.Namespace) -> None:
    """The messages are written before the commit, so those that cannot be written stay."""
    given = (arguments.queue, arguments.timeout, arguments.selector, arguments.count)
    # Whoever waits may have started before the first send.
    conn = connect(arguments) if arguments.timeout else connect_to_queue(arguments)
    with conn, conn.transaction():
        if arguments.json:
            output.write_rows_as_json(conn, RECEIVE.format(MESSAGE_COLUMNS), *given)
            return
        rows = conn.execute(RECEIVE.format("body, body_bytes"), given).fetchall()
        for text, data in rows:
            if arguments.raw:
                sys.stdout.buffer.write((text or "").encode() if data is None else data)
            else:
                print(_words.block(text or "") if data is None else "\\x" + data.hex())
        sys.stdout.flush()
    if not rows:
        say("There was no message to take. jmsq diagnose says what any others wait for.")
