"""Queries that all of a role's pages share, and that run in the background at a bounded pace.

A reading is taken again only after a rest in proportion to what it cost, so deep queues slow the
pages' updates and not the database. A page waits for it until a deadline. If that passes, the page
goes out without it, and asks again.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, Generic, NamedTuple, TypeVar

import psycopg

from .logins import Login
from .server import Connection

THREADS = 4
MOST_READINGS = 200

T = TypeVar("T")


class Pace(NamedTuple):
    """The rest after a reading: so many times its cost, and at least so many seconds."""

    factor: float
    seconds: float


FOR_A_VISIT = Pace(3, 0)
FOR_AN_OPEN_PAGE = Pace(60, 1.5)
AS_A_STAND_IN = Pace(120, 120)  # while the next is being taken


@dataclass(frozen=True)
class Reading(Generic[T]):
    value: T | None
    error: psycopg.Error | None
    at: datetime
    ended: float
    cost: float

    def rest_left(self, pace: Pace) -> float:
        return max(self.ended + max(pace.factor * self.cost, pace.seconds) - time.monotonic(), 0)

    def is_fresh(self, pace: Pace) -> bool:
        return self.rest_left(pace) > 0


@dataclass
class Slot:
    epoch: int
    last: Reading[Any] | None = None
    taking: Future[None] | None = None


class Readings:
    def __init__(self) -> None:
        self._slots: OrderedDict[Hashable, Slot] = OrderedDict()
        self._epoch = 0
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(THREADS, "reading")

    def outdate(self) -> None:
        """After an action, so that its effect shows at once."""
        with self._lock:
            self._epoch += 1

    def _take(self, slot: Slot, login: Login, load: Callable[[Connection], object]) -> None:
        started, at = time.monotonic(), datetime.now(timezone.utc)
        value = error = None
        try:
            with login.connect() as conn:
                started = time.monotonic()  # the least rest covers what connecting costs
                value = load(conn)
        except psycopg.Error as failure:
            error = failure.with_traceback(None)
        ended = time.monotonic()
        # A server that does not answer has not been loaded by the wait for it.
        cost = 0 if error and not error.sqlstate else ended - started
        slot.last = Reading(value, error, at, ended, cost)

    def ask(
        self, login: Login, key: Hashable, load: Callable[[Connection], T], pace: Pace
    ) -> "Request[T]":
        with self._lock:
            slot = self._slots.pop((login.role, key), None) or Slot(self._epoch)
            is_fresh = slot.epoch == self._epoch and slot.last and slot.last.is_fresh(pace)
            if slot.epoch != self._epoch:  # what is being read for it is out of date too
                slot = Slot(self._epoch, slot.last)
            self._slots[login.role, key] = slot
            if len(self._slots) > MOST_READINGS:
                self._slots.popitem(last=False)
            if slot.taking is None or slot.taking.done():
                slot.taking = (
                    None if is_fresh else self._threads.submit(self._take, slot, login, load)
                )
            return Request(slot, slot.taking)


@dataclass(frozen=True)
class Request(Generic[T]):
    slot: Slot
    taking: Future[None] | None

    def result(self, deadline: float, *, may_be_old: bool) -> Reading[T] | None:
        if self.taking:
            if wait([self.taking], max(deadline - time.monotonic(), 0)).done:
                self.taking.result()
            elif not (may_be_old and self.slot.last and self.slot.last.is_fresh(AS_A_STAND_IN)):
                return None
        return self.slot.last
