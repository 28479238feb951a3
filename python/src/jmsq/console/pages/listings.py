"""Topics and subscriptions, schedules, handlers and barriers: a list each, with its actions."""

from flask import Blueprint, render_template

from ..server import Connection, Row, row, rows
from ..state import Region, is_update, login, region
from .paging import Page, search

pages = Blueprint("listings", __name__)


def found(*columns: str) -> str:
    return f"strpos(lower(concat_ws(' ', {', '.join(columns)})), lower(%(search)s)) > 0"


PAGE = "LIMIT %(limit)s OFFSET %(skip)s"

# An array keeps the count to the names on the page.
TOPICS = f"""
    SELECT name, sent, unrouted, jmsq.my_rights(name) AS rights FROM jmsq.stats
     WHERE name = ANY (ARRAY(SELECT name FROM jmsq.destinations
                              WHERE kind = 'topic' AND {found("name")} ORDER BY name {PAGE}))
     ORDER BY name"""
SUBSCRIPTIONS = f"""
    WITH listed AS MATERIALIZED (
        SELECT name, topic, durable, left(selector, 500) AS selector FROM jmsq.subscriptions
         WHERE {found("name", "topic")} ORDER BY topic, name {PAGE}),
    counted AS MATERIALIZED (
        SELECT name, ready + delayed + in_flight AS backlog FROM jmsq.stats
         WHERE name = ANY (ARRAY(SELECT name FROM listed)))
    SELECT *, jmsq.my_rights(name) AS rights FROM listed JOIN counted USING (name)
     ORDER BY topic, name"""
MAY_SUBSCRIBE = """SELECT 'receive' = ANY (jmsq.my_rights('any'))
                       OR EXISTS (SELECT FROM jmsq.grants WHERE rights ~ 'receive') AS may"""
SCHEDULES = f"""
    SELECT *, 'manage' = ANY (jmsq.my_rights(destination)) OR owner IN (
                  SELECT rolname FROM pg_roles WHERE pg_has_role(oid, 'USAGE')) AS may_change
      FROM jmsq.schedules WHERE {found("name", "destination")} ORDER BY name {PAGE}"""
HANDLERS = f"""
    SELECT *, jmsq.my_rights(destination) AS rights,
           destination IN (SELECT name FROM jmsq.destinations WHERE paused) AS paused
      FROM jmsq.handlers
     WHERE {found("destination", "handler")} ORDER BY destination {PAGE}"""
BARRIERS = f"""
    SELECT *, 'send' = ANY (jmsq.my_rights(name)) AS may_change
      FROM jmsq.barriers WHERE {found("name", "destination")}
     ORDER BY finished_at DESC NULLS FIRST, created_at, name {PAGE}"""


def listing(name: str, query: str, page: Page) -> Region[list[Row]] | None:
    text = search()

    def load(conn: Connection) -> list[Row]:
        return rows(conn, query, search=text, limit=page.limit, skip=page.skip)

    return region(name, (name, text, page), load, live=True)


def one_list(name: str, query: str) -> str:
    page = Page.asked_for()
    return render_template(f"{name}.html", listing=listing(name, query, page), page=page)


def may_subscribe() -> bool:
    with login().connect() as conn:
        return bool(row(conn, MAY_SUBSCRIBE)["may"])


@pages.get("/topics")
def topics() -> str:
    topic_page, page = Page.asked_for("topics", size=20), Page.asked_for()
    return render_template(
        "topics.html",
        topics=listing("topics", TOPICS, topic_page),
        listing=listing("subscriptions", SUBSCRIPTIONS, page),
        may_subscribe=not is_update() and may_subscribe(),
        topic_page=topic_page,
        page=page,
    )


@pages.get("/schedules")
def schedules() -> str:
    return one_list("schedules", SCHEDULES)


@pages.get("/handlers")
def handlers() -> str:
    return one_list("handlers", HANDLERS)


@pages.get("/barriers")
def barriers() -> str:
    return one_list("barriers", BARRIERS)
