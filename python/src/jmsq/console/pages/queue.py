"""One queue, subscription or topic: why it waits, and a tab for each of its sides."""

from collections.abc import Callable
from functools import partial

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..._queries import DEAD_LETTERS_OF
from ..actions import DURATION, SETTINGS
from ..rates import Rates
from ..server import Connection, Row, row, rows
from ..state import is_wanted, login, rates, region
from .census import COUNTS, totals_of
from .paging import Page

pages = Blueprint("queue", __name__, url_prefix="/queue")

STATES = {"all": "All", "ready": "Ready", "delayed": "Delayed", "in_flight": "In flight"}
TOPIC_SETTINGS = ("default_ttl_ms", "dedupe_window_ms", "retention_ms")
MESSAGES_A_PAGE = 25
MOST_HELD = 10_000

PLACE = """
    SELECT jmsq.my_rights(%(name)s) AS rights, d.kind, d.paused
      FROM (SELECT) one LEFT JOIN jmsq.destinations d ON d.name = %(name)s"""

MESSAGES = """
    SELECT id, state, priority, delivery_count, sent_at, body_size, body, body_bytes,
           left(type, 100) AS type, left(properties ->> 'JMS_jmsq_detail', 200) AS failure,
           properties ? 'JMS_jmsq_original_destination' AS is_dead
      FROM jmsq.peek(%(name)s, %(selector)s, %(limit)s::int, %(state)s, %(skip)s::int, 160)"""

HOLDERS = """
    SELECT h.*, a.usename, a.application_name, host(a.client_addr) AS address
      FROM (SELECT holder_pid, count(*) AS messages, min(received_at) AS since,
                   min(lease_expires_at) AS lease_end
              FROM jmsq.peek(%(name)s, NULL, %(most)s::int, 'in_flight', 0, 0) GROUP BY 1) h
      LEFT JOIN pg_stat_activity a ON a.pid = holder_pid
                                  AND coalesce(a.backend_start <= since, true)
     ORDER BY since LIMIT 100"""
LATENCY = """
    SELECT total_wait_ms / nullif(delivered, 0) * interval '1 ms' AS wait,
           total_work_ms / nullif(settled, 0) * interval '1 ms' AS work
      FROM jmsq.latency WHERE name = %(name)s"""

# A full join needs an equality, and the tenant with no name is NULL.
TENANTS = """
    SELECT coalesce(t.tenant, s.tenant) AS tenant, t.ready, t.delayed, t.in_flight,
           t.oldest_ready_age, s.max_in_flight, s.rate, s.paused
      FROM jmsq.tenants(%(name)s) t
      FULL JOIN (SELECT * FROM jmsq.tenant_settings WHERE destination = %(name)s) s
        ON quote_nullable(s.tenant) = quote_nullable(t.tenant)
     ORDER BY s.paused IS NOT TRUE, t.ready DESC NULLS LAST, 1 LIMIT %(limit)s OFFSET %(skip)s"""


def find_place(name: str) -> Row:
    """Its kind and the role's rights. To a member of pg_monitor, it has only a name."""
    with login().connect() as conn:
        place = row(conn, PLACE, name=name)
        is_listed = "SELECT FROM jmsq.stats WHERE name = %(name)s"
        if not place["kind"] and not rows(conn, is_listed, name=name):
            rows(conn, "SELECT FROM jmsq.diagnose(%(name)s)", name=name)  # names the nearest
            abort(404, f"{name} has had no message yet. Go back to the overview.")
    return place


def read_status(name: str, history: Rates, conn: Connection) -> Row:
    status = row(conn, PLACE, name=name)
    status["counts"] = row(conn, f"{COUNTS} WHERE name = %(name)s", name=name)
    if status["counts"]:
        history.record({name: totals_of(status["counts"])})
    if "browse" in status["rights"] and status["kind"] != "topic":
        status["obstacles"] = rows(conn, "SELECT * FROM jmsq.diagnose(%(name)s)", name=name)
        status["dead"] = row(conn, DEAD_LETTERS_OF, name=name)
    return status


def read_settings(name: str, conn: Connection) -> dict[str, str | None]:
    query = "SELECT setting, value FROM jmsq.settings WHERE destination = %(name)s"
    return {found["setting"]: found["value"] for found in rows(conn, query, name=name)}


def tab(
    template: str, right: str, load: Callable[[str, Connection], object] | None, **context: object
) -> ResponseReturnValue:
    """An empty `right` means any. An update of the status alone needs no connection of its own."""
    name = request.args.get("name", "")
    status = region("status", ("status", name), partial(read_status, name, rates()), live=True)
    place = find_place(name) if is_wanted("content") else {"rights": []}
    if place.get("kind") == "topic" and right == "browse":
        return redirect(url_for(".send" if "send" in place["rights"] else ".settings", name=name))
    content = None
    if load and (right in place["rights"] or (place["rights"] and not right)):
        content = region("content", (request.path, request.query_string), partial(load, name))
    context.update(name=name, place=place, right=right or "browse", status=status, content=content)
    return render_template(f"queue/{template}.html", **context)


@pages.get("")
def messages() -> ResponseReturnValue:
    page = Page.asked_for(size=MESSAGES_A_PAGE)
    state, selector = request.args.get("state", "all"), request.args.get("selector", "").strip()

    def load(name: str, conn: Connection) -> list[Row]:
        span = {"limit": page.limit, "skip": page.skip}
        return rows(conn, MESSAGES, name=name, selector=selector, state=state, **span)

    return tab("messages", "browse", load, page=page, states=STATES, state=state, selector=selector)


@pages.get("/consumers")
def consumers() -> ResponseReturnValue:
    def load(name: str, conn: Connection) -> Row:
        handler = "SELECT * FROM jmsq.handlers WHERE destination = %(name)s"
        return {
            "holders": rows(conn, HOLDERS, name=name, most=MOST_HELD),
            "handler": row(conn, handler, name=name),
            "latency": row(conn, LATENCY, name=name),
            "counts": row(conn, f"{COUNTS} WHERE name = %(name)s", name=name),
        }

    return tab("consumers", "browse", load)


@pages.get("/tenants")
def tenants() -> ResponseReturnValue:
    page = Page.asked_for()

    def load(name: str, conn: Connection) -> Row:
        if not (key := read_settings(name, conn).get("tenant_property")):
            return {}
        found = rows(conn, TENANTS, name=name, limit=page.limit, skip=page.skip)
        return {"tenant_property": key, "tenants": found}

    return tab("tenants", "browse", load, page=page)


@pages.get("/settings")
def settings() -> ResponseReturnValue:
    def load(name: str, conn: Connection) -> Row:
        place = row(conn, PLACE, name=name)
        values = read_settings(name, conn)
        listed = [
            {"name": key, "value": values[key], "purpose": purpose, "is_duration": kind == DURATION}
            for key, (kind, purpose) in SETTINGS.items()
            if key in values and (place["kind"] != "topic" or key in TOPIC_SETTINGS)
        ]
        query = "SELECT topic, selector FROM jmsq.subscriptions WHERE name = %(name)s"
        subscription = place["kind"] == "subscription" and row(conn, query, name=name)
        return {"settings": listed, "subscription": subscription}

    return tab("settings", "", load)


@pages.get("/send")
def send() -> ResponseReturnValue:
    return tab("send", "send", None)
