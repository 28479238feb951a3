"""The worker, as an application sees it. The work is done in _engine/."""

import asyncio
import logging
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from ._connecting import connection_options
from ._consumer import Consumer
from ._durations import Duration, milliseconds
from ._engine import Engine

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger("jmsq")

MAX_CONCURRENCY = 10_000
MIN_LEASE_MS = 100
MAX_LEASE_MS = 86_400_000


class Worker:
    """Runs a function for each message of some queues.

    `conninfo` is a connection string or URL; what it leaves out comes from the PG* variables.
    `grace` is how long running jobs may take to finish once the worker is told to stop.
    """

    def __init__(self, conninfo: str = "", *, grace: Duration = timedelta(seconds=25)) -> None:
        if not isinstance(conninfo, str):
            raise TypeError(f"Worker takes a connection string, not {type(conninfo).__name__}")
        self.conninfo = re.sub(r"^postgresql\+\w+://", "postgresql://", conninfo)  # SQLAlchemy's
        self._grace_ms = milliseconds(grace, "grace")
        self._consumers: dict[str, Consumer] = {}
        self._engine: Engine | None = None
        self._is_told_to_stop = False

    def consumer(
        self,
        queue: str,
        *,
        concurrency: int = 1,
        lease: Duration = timedelta(seconds=30),
        transactional: bool = False,
        connections: int = 8,
    ) -> Callable[[Function], Function]:
        """Decorate the function, plain or async, that handles a queue's or subscription's messages.

        Up to `concurrency` calls run at once. `lease` is how soon another worker takes over if
        this one dies; it does not limit a job's length.

        A `transactional` function gets a psycopg connection too, and its writes commit with the
        acknowledgement. Each call needs a connection, so at most `connections` of them run at once.
        """
        if not isinstance(queue, str):
            raise TypeError('consumer needs a queue\'s name, as in @worker.consumer("mail")')
        for name, count in ("concurrency", concurrency), ("connections", connections):
            if not isinstance(count, int) or not 1 <= count <= MAX_CONCURRENCY:
                raise ValueError(f"{name} must be from 1 to {MAX_CONCURRENCY:,}, not {count!r}")
        if not isinstance(transactional, bool):
            raise TypeError(f"transactional must be True or False, not {transactional!r}")
        lease_ms = milliseconds(lease, "lease")
        if not MIN_LEASE_MS <= lease_ms <= MAX_LEASE_MS:
            raise ValueError(f"lease must be from 0.1 seconds to a day, not {lease!r}")
        at_once = min(concurrency, connections) if transactional else concurrency
        if at_once < concurrency:
            advice = "since each needs a connection. Raise its option connections for more."
            log.warning("%r runs %d jobs at once, not %d, %s", queue, at_once, concurrency, advice)

        def register(function: Function) -> Function:
            if self._engine:
                raise RuntimeError("a consumer cannot be added while the worker runs")
            if queue in self._consumers:
                raise ValueError(f"this worker already has a consumer of {queue!r}")
            self._consumers[queue] = Consumer(queue, function, at_once, lease_ms, transactional)
            return function

        return register

    def run(self) -> None:
        """Work until SIGTERM, SIGINT or stop(). Raises SetupError if it cannot start."""
        # asyncio.run would wait for ever for a job that ignores its cancellation.
        loop = asyncio.new_event_loop()
        try:
            with self._stopping_on_signals():
                loop.run_until_complete(self.arun())
        finally:
            loop.close()

    async def arun(self) -> None:
        """Work in the caller's event loop, until stop() or cancellation. It handles no signals."""
        if not self._consumers:
            raise RuntimeError("the worker has no consumer: add one with @worker.consumer(queue)")
        if self._engine:
            raise RuntimeError("the worker is running already")
        options = connection_options(self.conninfo)
        self._engine = Engine(options, self._consumers.values(), self._grace_ms / 1000)
        ended = asyncio.wrap_future(self._engine.start())
        try:
            if self._is_told_to_stop:
                self.stop()
            await asyncio.shield(ended)
        except asyncio.CancelledError:
            self.stop()
            await ended
            raise
        finally:
            self._engine = None
            self._is_told_to_stop = False

    def stop(self) -> None:
        """Take no more messages, and have run() return once the running jobs have finished.

        It returns at once, and may be called from any thread or from a job.
        """
        self._is_told_to_stop = True
        if engine := self._engine:
            engine.stop()

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        first: float | None = None

        # A terminal and a wrapper may both pass on one Ctrl-C, so a quick repeat is not a second.
        def on_signal(*_: object) -> None:
            nonlocal first
            first = first or time.monotonic()
            self.stop()
            if time.monotonic() - first >= 1 and (engine := self._engine):
                engine.end_grace()

        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGTERM, signal.SIGINT) if is_main else ()
        previous = {number: signal.signal(number, on_signal) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
