"""Puts the console together."""

import secrets
from collections.abc import Collection

from flask import Flask

from . import filters, guards, state
from .pages import acting, dead_letters, failures, listings, login, message, overview, queue
from .server import Server

MOST_FORM_BYTES = 4 * 1024 * 1024


def create_app(server: Server, origins: Collection[str] = ()) -> Flask:
    """`origins` are further addresses by which people reach it, as in https://queues.example."""
    app = Flask(__package__ or __name__)
    app.extensions["jmsq"] = state.State(server, frozenset(origins))
    app.config.update(
        # Logins end with the process, so its key can too.
        SECRET_KEY=secrets.token_bytes(),
        SESSION_COOKIE_NAME="jmsq",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=bool(origins) and all(o.startswith("https:") for o in origins),
        MAX_CONTENT_LENGTH=MOST_FORM_BYTES,
        MAX_FORM_MEMORY_SIZE=MOST_FORM_BYTES,
    )
    filters.install(app)
    app.before_request(state.start_clock)
    app.after_request(state.tell_rest)
    guards.install(app)
    for module in (failures, login, overview, queue, message, dead_letters, listings, acting):
        app.register_blueprint(module.pages)
    return app
