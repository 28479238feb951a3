"""The problems, and then every queue."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from flask import Blueprint, render_template, request

from ..server import Connection, Row, rows
from ..state import Region, rates, region
from .census import Census, census
from .paging import Page, search

pages = Blueprint("overview", __name__)

FINDINGS_SHOWN = 4

# On a small database health() costs several times what the counts do, and changes far less.
HEALTH_REST_SECONDS = 5.5

HEALTH = """
    SELECT h.*, CASE WHEN subject IN (SELECT name FROM jmsq.destinations)
                     THEN jmsq.my_rights(subject) END AS rights,
           count(*) FILTER (WHERE severity <> 'info') OVER () AS problems
      FROM jmsq.health() WITH ORDINALITY h
     ORDER BY array_position('{error,warning,info}', severity), ordinality"""

ORDERS: dict[str, Callable[[Row], Any]] = {
    "name": lambda queue: 0,
    "ready": lambda queue: -queue["ready"],
    "delayed": lambda queue: -queue["delayed"],
    "flight": lambda queue: -queue["in_flight"],
    "age": lambda queue: -(queue["oldest_ready_age"] or timedelta(0)),
    "rate": lambda queue: -rates().latest(queue["name"]).sent,
}


def read_health(conn: Connection) -> list[Row]:
    return rows(conn, HEALTH)


def health() -> Region[list[Row]] | None:
    return region("health", "health", read_health, live=True, least_rest=HEALTH_REST_SECONDS)


@pages.get("/")
def show() -> str:
    order = request.args.get("sort", "")
    order = order if order in ORDERS else "ready"
    words = search().casefold().split()

    def choose(everything: Census) -> Sequence[Row]:
        found = everything.queues
        for word in words:
            found = [queue for queue in found if word in queue["name"].casefold()]
        return sorted(found, key=ORDERS[order])

    return render_template(
        "overview.html",
        health=health(),
        summary=census("summary"),
        queues=census("queues"),
        findings_shown=FINDINGS_SHOWN,
        choose=choose,
        order=order,
        page=Page.asked_for(),
    )


@pages.get("/problems")
def problems() -> str:
    return render_template("problems.html", health=health(), page=Page.asked_for())
