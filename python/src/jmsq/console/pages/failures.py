"""A sentence for whatever goes wrong."""

import psycopg
from flask import Blueprint, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from ... import _failures
from ..server import UncheckedLoginError
from ..state import state

pages = Blueprint("failures", __name__)

UNCHECKED = (
    "PostgreSQL did not ask for this role's password, so the console cannot tell who you are."
    " Give the role scram-sha-256 in pg_hba.conf, or start the console with --dsn host=localhost."
    " If all who can reach the console may be any role, start it with --trust."
)
TITLES = {403: "Not allowed", 404: "Not found", 503: "No connection to PostgreSQL"}
SENTENCES = {
    404: "There is no such page. Start again from the overview.",
    405: "This address takes a form. Go back, and use its button.",
    413: "A form can hold 4 MB. For a larger message, use jmsq send.",
    500: "The console has a fault, which its log describes. The command jmsq may do meanwhile.",
}


def failure(status: int, sentence: str) -> ResponseReturnValue:
    title = TITLES.get(status, "That did not work")
    return render_template("failure.html", title=title, sentence=sentence), status


@pages.app_errorhandler(HTTPException)
def of_request(error: HTTPException) -> ResponseReturnValue:
    status = error.code or 500
    is_stock = error.description == type(error).description
    return failure(status, (is_stock and SENTENCES.get(status)) or error.description or "")


@pages.app_errorhandler(UncheckedLoginError)
def of_login(_: UncheckedLoginError) -> ResponseReturnValue:
    return failure(403, UNCHECKED)


@pages.app_errorhandler(psycopg.Error)
def of_database(error: psycopg.Error) -> ResponseReturnValue:
    if _failures.is_refusal(error) and g.get("login"):  # its password has changed, or it is gone
        state().logins.get(session.pop("login"), remove=True)
        return redirect(url_for("login.form"), 303)
    sentence = _failures.sentence(error)
    if error.sqlstate is None or error.sqlstate.startswith("57P"):
        if request.method == "POST":
            sentence += " Then look whether the action took effect, before you repeat it."
        return failure(503, sentence)
    return failure({"42501": 403, "JQ001": 404}.get(error.sqlstate, 400), sentence)
