"""What the console holds while it runs, and how a page gets at it."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar, cast

from flask import Response, current_app, g, request

from .logins import LOGIN_SECONDS, MOST_LOGINS, Login, Refusals, Tokens
from .rates import Rates
from .readings import FOR_A_VISIT, FOR_AN_OPEN_PAGE, Pace, Reading, Readings, Request
from .server import Connection, Server

# How long a page waits for its readings.
PATIENCE_SECONDS = 0.7

# console.js asks for its page again, with the ids of the regions that it wants in this header.
LIVE_HEADER = "Jmsq-Live"

# The answer says in how many seconds the first of them will be read again.
REST_HEADER = "Jmsq-Rest"

T = TypeVar("T")


@dataclass(frozen=True)
class State:
    server: Server
    origins: frozenset[str]
    logins: Tokens[Login] = field(default_factory=lambda: Tokens(MOST_LOGINS, LOGIN_SECONDS))
    refusals: Refusals = field(default_factory=Refusals)
    readings: Readings = field(default_factory=Readings)
    rates: defaultdict[str, Rates] = field(default_factory=lambda: defaultdict(Rates))


def state() -> State:
    return cast(State, current_app.extensions["jmsq"])


def login() -> Login:
    return cast(Login, g.login)


def rates() -> Rates:
    return state().rates[login().role]


def is_update() -> bool:
    return LIVE_HEADER in request.headers


def is_wanted(region: str) -> bool:
    return not is_update() or region in request.headers[LIVE_HEADER].split()


@dataclass(frozen=True)
class Region(Generic[T]):
    """A part of a page that shows one reading. A live one is kept up to date."""

    id: str
    is_live: bool
    pace: Pace  # while the page is open
    request: Request[T]

    def reading(self) -> Reading[T] | None:
        reading = self.request.result(g.started + PATIENCE_SECONDS, may_be_old=self.is_live)
        if reading and self.is_live:
            g.setdefault("rests", []).append(reading.rest_left(self.pace))
        return reading


def region(
    name: str,
    key: Hashable,
    load: Callable[[Connection], T],
    *,
    live: bool = False,
    least_rest: float = 0,
) -> Region[T] | None:
    """Starts the reading, unless this is an update that does not want it. `load` gets a thread."""
    if not is_wanted(name):
        return None
    pace = Pace(FOR_AN_OPEN_PAGE.factor, max(FOR_AN_OPEN_PAGE.seconds, least_rest))
    asked = state().readings.ask(login(), key, load, pace if is_update() else FOR_A_VISIT)
    return Region(name, live, pace, asked)


def start_clock() -> None:
    g.started = time.monotonic()


def tell_rest(response: Response) -> Response:
    if "rests" in g:
        response.headers[REST_HEADER] = f"{min(g.rests):.1f}"
    return response
