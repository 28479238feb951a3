"""jmsq pause, resume, retry, redrive and purge"""

import argparse
import sys

from .. import _words
from . import output
from .common import CommandError, Subparsers, add_command, connect_to_queue, positive, say, value

# The ids that a purge has counted are held, as text, until it has its answer.
MOST_PURGED = 10_000_000
COUNT = "SELECT cardinality(ids), ids::text FROM jmsq.waiting_ids(%s, %s, %s) ids"

# None for a queue that collects dead letters itself.
DEAD_LETTER_QUEUE = """
    WITH known AS MATERIALIZED (SELECT * FROM jmsq.destinations)
    SELECT dead.name FROM known named JOIN known dead ON dead.name = named.dead_letter_queue
     WHERE named.name = %s
       AND NOT EXISTS (SELECT FROM known WHERE named.name IN (dead_letter_queue, expiry_queue))"""


def register(subparsers: Subparsers) -> None:
    pausing = add_command(subparsers, "pause", "stop a queue's deliveries; sends go on", pause)
    resuming = add_command(subparsers, "resume", "start them again", pause)
    for parser, call in [(pausing, "pause"), (resuming, "resume")]:
        parser.add_argument("--tenant", help="only this tenant's")
        parser.set_defaults(call=call)

    summary = "end the wait of messages that are between attempts"
    retrying = add_command(subparsers, "retry", summary, retry, selector=True)

    summary = "send dead letters back to where they came from"
    redriving = add_command(subparsers, "redrive", summary, redrive, selector=True)
    redriving.add_argument("-n", "--limit", type=positive, help="at most so many")

    summary = "delete ready and delayed messages, after showing how many"
    purging = add_command(subparsers, "purge", summary, purge, selector=True)

    # A script can give it to them all.
    for parser in (pausing, resuming, retrying, redriving, purging):
        help_text = "do not ask" if parser is purging else argparse.SUPPRESS
        parser.add_argument("-y", "--yes", action="store_true", help=help_text)


def selector_of(arguments: argparse.Namespace) -> str:
    """An empty one, as from an unset shell variable, goes to the server, which refuses it."""
    return "TRUE" if arguments.selector is None else str(arguments.selector)


def pause(arguments: argparse.Namespace) -> None:
    queue, tenant, call = arguments.queue, arguments.tenant, arguments.call
    with connect_to_queue(arguments) as conn:
        if tenant is None:
            value(conn, f"SELECT jmsq.{call}(%s)", queue)
        else:
            value(conn, f"SELECT jmsq.{call}_tenant(%s, %s)", queue, tenant)
    subject = queue if tenant is None else f"tenant {tenant} of {queue}"
    output.report(arguments, f"{call.title()}d {subject}.", queue=queue, paused=call == "pause")


def retry(arguments: argparse.Namespace) -> None:
    with connect_to_queue(arguments) as conn, output.waiting("retrying"):
        done = value(conn, "SELECT jmsq.retry_now(%s, %s)", arguments.queue, selector_of(arguments))
    output.report(arguments, f"Ended the wait of {_words.count(done)}.", retried=done)


def redrive(arguments: argparse.Namespace) -> None:
    """It takes the queue that holds the dead letters, or the one that they left."""
    queue, selector = arguments.queue, selector_of(arguments)
    query = "SELECT jmsq.redrive(%s, %s, %s)"
    with connect_to_queue(arguments) as conn, output.waiting("redriving"):
        done = value(conn, query, queue, selector, arguments.limit)
        if not done and (dead_letter_queue := value(conn, DEAD_LETTER_QUEUE, queue)):
            say(f"The dead letters of {queue} are in {dead_letter_queue}.")
            origin = queue.replace("'", "''")
            its_own = f"({selector}) AND JMS_jmsq_original_destination = '{origin}'"
            done = value(conn, query, dead_letter_queue, its_own, arguments.limit)
    output.report(arguments, f"Sent {_words.count(done, 'dead letter')} back.", redriven=done)


def confirm(question: str) -> None:
    print(f"{_words.line(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        raise CommandError("Nothing was deleted." + ("" if answer else " To go ahead, give --yes."))


def purge(arguments: argparse.Namespace) -> None:
    queue, selector = arguments.queue, selector_of(arguments)
    by_ids = "SELECT jmsq.purge_ids(%s, %s, %s)"
    with connect_to_queue(arguments) as conn:
        if arguments.yes:
            with output.waiting("deleting"):
                done = value(conn, "SELECT jmsq.purge(%s, %s)", queue, selector)
        else:
            value(conn, by_ids, queue, "{}", "JMSMessageID = 'ID:1'")  # raises if it may not
            with output.waiting("counting"):
                ((shown, ids),) = conn.execute(COUNT, [queue, selector, MOST_PURGED]).fetchall()
            if shown:
                first = "the first " if shown == MOST_PURGED else ""
                confirm(f"Delete {first}{_words.count(shown)} from {queue}, for good?")
            with output.waiting("deleting"):
                done = value(conn, by_ids, queue, ids, selector)
            if done < shown:
                say(f"{_words.count(shown - done)} had been taken or changed meanwhile.")
    output.report(arguments, f"Deleted {_words.count(done)}.", purged=done)
