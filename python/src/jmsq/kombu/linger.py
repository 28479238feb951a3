"""Lets outcomes gather for a moment, so that quick tasks share a commit."""

import threading
import time
from collections.abc import Callable

LINGER_SECONDS = 0.005
OVERDUE_SECONDS = 0.05


class Linger:
    """Calls `on_due` when the moment is over, and `on_overdue` if nobody has then ended it.

    It does so in a thread, since a task may be blocking the event loop. The thread lasts only while
    there is something to time.
    """

    def __init__(self, on_due: Callable[[], None], on_overdue: Callable[[], None]) -> None:
        self._on_due = on_due
        self._on_overdue = on_overdue
        self._due_at: float | None = None
        self._has_thread = False
        self._lock = threading.Lock()

    @property
    def is_on(self) -> bool:
        return (due_at := self._due_at) is not None and time.monotonic() < due_at

    def begin(self) -> None:
        with self._lock:
            if self._due_at is None:
                self._due_at = time.monotonic() + LINGER_SECONDS
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._watch, name="jmsq linger").start()

    def end(self) -> None:
        self._due_at = None

    def _watch(self) -> None:
        idle_since = time.monotonic()
        while True:
            time.sleep(LINGER_SECONDS)
            with self._lock:
                now, due_at = time.monotonic(), self._due_at
                if due_at is None and now > idle_since + OVERDUE_SECONDS:
                    self._has_thread = False
                    return
            if due_at is None:
                continue
            idle_since = now
            if now > due_at + OVERDUE_SECONDS:
                self.end()
                self._on_overdue()
            elif now > due_at:
                self._on_due()
