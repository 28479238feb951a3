"""The counts of every queue, which several pages share."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

from ..rates import ALL, Rates, Totals
from ..server import Connection, Row, rows
from ..state import Region, rates, region

COUNTS = """SELECT name, ready, delayed, in_flight, oldest_ready_age, waiting_consumers,
                   sent, acknowledged, redelivered + dead_lettered AS failed FROM jmsq.stats"""
KINDS = "SELECT name, kind, paused, dead_letter_queue, expiry_queue FROM jmsq.destinations"


@dataclass(frozen=True)
class Census:
    queues: list[Row]  # and subscriptions, by name
    sums: Counter[str]


def totals_of(counts: Row) -> Totals:
    return Totals(counts["sent"], counts["acknowledged"], counts["failed"])


def take(history: Rates, conn: Connection) -> Census:
    kinds = {row["name"]: row for row in rows(conn, KINDS)}
    counts = rows(conn, COUNTS)
    if any(row["name"] not in kinds for row in counts):
        # A member of pg_monitor sees all counts and no settings. This view has no topics.
        for row in rows(conn, "SELECT name, 'queue' AS kind FROM jmsq.latency"):
            kinds.setdefault(row["name"], row)
    graves = {k.get(use) for k in kinds.values() for use in ("dead_letter_queue", "expiry_queue")}

    queues = [row for row in counts if kinds.get(row["name"], {}).get("kind", "topic") != "topic"]
    sums = Counter[str]()
    for queue in queues:
        name = queue["name"]
        queue.update(kinds[name], is_dead=name.endswith(".DLQ") or name in graves)
        for state in ("ready", "delayed", "in_flight"):
            sums["dead" if queue["is_dead"] else state] += queue[state]

    totals = {queue["name"]: totals_of(queue) for queue in queues}
    history.record(totals | {ALL: Totals(*map(sum, zip((0, 0, 0), *totals.values(), strict=True)))})
    return Census(sorted(queues, key=itemgetter("name")), sums)


def census(name: str, *, live: bool = True) -> Region[Census] | None:
    return region(name, "census", partial(take, rates()), live=live)
