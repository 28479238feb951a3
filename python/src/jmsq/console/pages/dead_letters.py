"""Dead letters, grouped by cause."""

from functools import partial

from flask import Blueprint, render_template, request

from ..server import Connection, Row, rows
from ..state import region
from .paging import Page

pages = Blueprint("dead_letters", __name__)

QUEUES_A_PAGE = 10

# How many letters of a queue are read, and how many causes are shown: in the list, and alone.
BOUNDS_IN_LIST = {"letters": 5_000, "causes": 5}
BOUNDS_ALONE = {"letters": 50_000, "causes": 100}

# A member of pg_monitor finds every queue in jmsq.latency, and no settings in jmsq.destinations.
QUEUES = """
    WITH known AS MATERIALIZED (SELECT * FROM jmsq.destinations)
    SELECT name, jmsq.my_rights(name) AS rights FROM jmsq.latency
     WHERE name = coalesce(%(name)s, name)
       AND name NOT IN (SELECT name FROM known WHERE kind <> 'queue')
       AND (right(name, 4) = '.DLQ' OR name IN (SELECT dead_letter_queue FROM known
                                                UNION SELECT expiry_queue FROM known))
     ORDER BY name"""
ONLY_MONITORED = """SELECT FROM jmsq.latency
                     WHERE name NOT IN (SELECT name FROM jmsq.destinations) LIMIT 1"""
COUNTS = """SELECT name, ready + delayed AS letters FROM jmsq.stats
             WHERE name = ANY (%(names)s) AND ready + delayed > 0"""

CAUSES = """
    SELECT properties ->> 'JMS_jmsq_original_destination' AS original_destination,
           properties ->> 'JMS_jmsq_reason' AS reason, properties ->> 'JMS_jmsq_detail' AS detail,
           count(*) AS letters, sum(count(*)) OVER () AS read, count(*) OVER () AS causes,
           to_timestamp(max((properties ->> 'JMS_jmsq_dead_at')::float8) FILTER (
               WHERE properties ->> 'JMS_jmsq_dead_at' ~ '^[0-9]{1,14}$') / 1000) AS latest
      FROM jmsq.peek(%(name)s, NULL, %(letters)s::int, 'all', 0, 0) WHERE state <> 'in_flight'
     GROUP BY 1, 2, 3 ORDER BY letters DESC, 1, 2, 3 LIMIT %(causes)s"""


def selector_for(cause: Row) -> str:
    def condition(key: str) -> str:
        text = cause[key]
        return "IS NULL" if text is None else "= '" + text.replace("'", "''") + "'"

    keys = ("original_destination", "reason", "detail")
    return " AND ".join(f"JMS_jmsq_{key} {condition(key)}" for key in keys)


def read(name: str | None, page: Page, conn: Connection) -> Row:
    rights = {queue["name"]: queue["rights"] for queue in rows(conn, QUEUES, name=name)}
    queues = rows(conn, COUNTS, names=list(rights))
    queues = list(page.of(sorted(queues, key=lambda queue: (-queue["letters"], queue["name"]))))
    for queue in queues[: page.size]:
        queue["rights"], queue["causes"] = rights[queue["name"]], []
        if "browse" in queue["rights"]:
            bounds = BOUNDS_ALONE if name else BOUNDS_IN_LIST
            queue["causes"] = rows(conn, CAUSES, name=queue["name"], **bounds)
        for cause in queue["causes"]:
            cause["selector"] = selector_for(cause)
    return {"queues": queues, "lacks_rights": bool(rows(conn, ONLY_MONITORED))}


@pages.get("/dead-letters")
def show() -> str:
    name, page = request.args.get("queue"), Page.asked_for(size=QUEUES_A_PAGE)
    queues = region("letters", ("letters", name, page), partial(read, name, page))
    return render_template("dead_letters.html", queues=queues, name=name, page=page)
