"""Performs actions. One that destroys is first asked about, on a page that counts its messages."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import psycopg
from flask import Blueprint, abort, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue

from ... import _failures, _words
from ..actions import ACTIONS, Action, perform
from ..guards import way_back
from ..logins import Confirmation
from ..server import Connection, row, rows
from ..state import login, state

pages = Blueprint("acting", __name__)

# Their ids stay in memory until the answer comes, at about 10 bytes each.
MOST_COUNTED = 2_000_000

# Notes travel in the cookie.
NOTE_CHARACTERS = 400
MOST_WARNINGS = 2

COUNT = """SELECT cardinality(ids) AS count, ids::text AS ids
             FROM jmsq.waiting_ids(%(name)s, %(selector)s, %(most)s::int) ids"""
SAMPLE = """SELECT id, body, body_bytes, body_size, sent_at
              FROM jmsq.peek(%(name)s, %(selector)s, 5, 'ready', 0, 160)"""


def find(name: str) -> tuple[Action, dict[str, str]]:
    """The parameters that a page fixes are in the address, where a browser changes no line end."""
    action = ACTIONS.get(name) or abort(404)
    return action, {key: request.values[key] for key in action.parameters if key in request.values}


def fill(sentence: str, given: Mapping[str, str], result: object) -> str:
    count = _words.count(result) if isinstance(result, int) else ""
    return sentence.format_map(defaultdict(str, given, result=result, count=count))


def check_backlog(conn: Connection, asked: Confirmation) -> None:
    """A subscription goes with all that it holds, which must be no more than was counted."""
    name = asked.given.get("name")
    rows(conn, "SELECT jmsq.purge_ids(%(name)s, %(ids)s::bigint[])", name=name, ids=asked.ids)
    left = "SELECT ready + delayed + in_flight AS count FROM jmsq.stats WHERE name = %(name)s"
    if count := row(conn, left, name=name).get("count"):
        abort(
            409,
            f"Nothing was deleted: the subscription has {_words.count(count)} that came after the"
            " count or are in flight. Go back, and allow for those.",
        )


def act(asked: Confirmation) -> ResponseReturnValue:
    action = ACTIONS[asked.action]
    warnings: list[str] = []

    def note_warning(notice: psycopg.errors.Diagnostic) -> None:
        warnings.append(_failures.of_notice(notice))

    try:
        with login().connect(writes=True) as conn:
            conn.add_notice_handler(note_warning)
            if asked.action == "unsubscribe" and "with_later" not in request.form:
                check_backlog(conn, asked)
            result = perform(conn, asked.action, asked.given, asked.ids)
    except ValueError as error:
        abort(400, str(error))
    state().readings.outdate()

    if result is False:
        warnings.append(action.unchanged)
    else:
        flash(fill(action.done, asked.given, result)[:NOTE_CHARACTERS], "done")
    if action.counts and isinstance(result, int) and result < asked.count:
        warnings.append(f"Of those counted, {asked.count - result:,} had gone or could not go.")
    for warning in warnings[-MOST_WARNINGS:]:
        flash(warning[:NOTE_CHARACTERS], "warning")
    return redirect(way_back(), 303)


@pages.post("/do/<action>")
def do(action: str) -> ResponseReturnValue:
    known, given = find(action)
    if known.question:
        abort(400, "This action has to be confirmed. Go back, and use its button.")
    return act(Confirmation(action, given))


@pages.get("/confirm/<action>")
def ask(action: str) -> str:
    known, given = find(action)
    if not known.question:
        abort(404)
    asked, sample = Confirmation(action, given), []
    if known.counts:
        which = {"name": next(iter(given.values()), ""), "selector": given.get("selector", "TRUE")}
        with login().connect() as conn:
            rights = row(conn, "SELECT jmsq.my_rights(%(name)s)", **which)["my_rights"]
            if "manage" not in rights:
                advice = "The database's owner can give it, with jmsq.grant."
                abort(403, f"This takes the right to manage {which['name']}. {advice}")
            asked = replace(asked, **row(conn, COUNT, most=MOST_COUNTED, **which))
            if asked.count and "browse" in rights:
                sample = rows(conn, SAMPLE, **which)
    return render_template(
        "confirm.html",
        action=known,
        asked=asked,
        question=fill(known.question, given, asked.count),
        is_first_part=asked.count == MOST_COUNTED,
        sample=sample,
        token=login().confirmations.add(asked),
        back=way_back(),
    )


@pages.post("/confirm")
def confirm() -> ResponseReturnValue:
    asked = login().confirmations.get(request.form.get("token", ""), remove=True)
    if asked is None:
        abort(409, "This question has been answered already, or is too old. Go back, and ask anew.")
    return act(asked)
