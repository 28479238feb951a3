"""Logging in as a PostgreSQL role, and out."""

import psycopg
from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from ... import _failures
from ..guards import way_back
from ..logins import Login
from ..server import UncheckedLoginError, row
from ..state import state
from .failures import UNCHECKED

pages = Blueprint("login", __name__)

REFUSED = "PostgreSQL refused this role or password. Check both, and try again."

# It fails unless the extension is there and up to date.
WHERE = "SELECT current_database() AS database, jmsq.my_rights('any')"


@pages.get("/login")
def form(problem: str = "") -> str:
    return render_template("login.html", problem=problem)


@pages.post("/login")
def log_in() -> ResponseReturnValue:
    role, password = request.form.get("role", "").strip(), request.form.get("password", "")
    server, refusals, address = state().server, state().refusals, request.remote_addr or ""
    refusals.check(address, role)
    try:
        with server.connect(role, password) as conn:
            database = row(conn, WHERE)["database"]
    except UncheckedLoginError:
        return form(UNCHECKED), 403
    except psycopg.Error as error:
        if error.pgconn and error.pgconn.used_password:  # in whatever language the server speaks
            refusals.note(address, role)
        if not _failures.is_refusal(error):
            return form(_failures.sentence(error)), 503
        is_of_password = "password" in str(error) or 'role "' in str(error)
        return form(REFUSED if is_of_password else _failures.sentence(error)), 403
    session.clear()
    session["login"] = state().logins.add(Login(server, role, password, database))
    return redirect(way_back(), 303)


@pages.post("/logout")
def log_out() -> ResponseReturnValue:
    state().logins.get(session.get("login", ""), remove=True)
    session.clear()
    return redirect(url_for(".form"), 303)
