"""One run of a worker: its start, the watch over its leases, and its stop."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import psycopg

from .._connecting import CHECK_VERSION, setup_error
from .._consumer import Consumer
from .._outcomes import back_off
from .feed import Feed
from .intake import Intake
from .link import Link, Sockets, Trouble
from .runners import Tasks, Threads
from .settler import Settler
from .transactions import AsyncTransactions, Transactions

log = logging.getLogger("jmsq")

START_SECONDS = 10  # for the server to answer
TICK_SECONDS = 0.1
PARTING_SECONDS = 1  # for a job to give up, once the grace is over
FLUSH_SECONDS = 3  # for the last outcomes to commit


class Engine:
    """Make it in the event loop that is to run the async functions."""

    def __init__(self, options: dict[str, Any], consumers: Iterable[Consumer], grace: float):
        self._grace = grace
        self._loop = asyncio.SelectorEventLoop()
        self._is_stopping = False
        self._is_impatient = False
        self._has_jobs = asyncio.Event()
        self._has_changed = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

        has_finished = asyncio.Event()
        self._sockets = Sockets()
        self._links = taking, waiting, settling = [Link(options, self._sockets) for _ in range(3)]
        self._feeds = {c.queue: Feed(c, self._loop, has_finished) for c in consumers}
        self._intake = Intake(self._feeds, taking, waiting, self._on_taken)
        self._settler = Settler(self._feeds, settling, has_finished, self._on_settled)
        self._transactions: dict[Feed, Transactions | AsyncTransactions] = {}
        self._runners = {feed: self._make_runner(feed, options) for feed in self._feeds.values()}

    def _make_runner(self, feed: Feed, options: dict[str, Any]) -> Threads | Tasks:
        consumer, loop = feed.consumer, asyncio.get_running_loop()
        if not consumer.transactional:
            return Tasks(feed, None, loop) if consumer.is_async else Threads(feed, None)
        if consumer.is_async:
            self._transactions[feed] = pool = AsyncTransactions(consumer, options, self._sockets)
            return Tasks(feed, pool, loop)
        self._transactions[feed] = blocking_pool = Transactions(consumer, options, self._sockets)
        return Threads(feed, blocking_pool)

    # From any thread, or a signal's handler

    def start(self) -> "Future[None]":
        ended: Future[None] = Future()
        ended.set_running_or_notify_cancel()

        def run() -> None:
            try:
                ended.set_result(self._loop.run_until_complete(self._run()))
            except BaseException as error:
                ended.set_exception(error)
            finally:
                self._loop.close()

        threading.Thread(target=run, name="jmsq engine", daemon=True).start()
        return ended

    def stop(self) -> None:
        self._is_stopping = True
        with suppress(RuntimeError):  # it has ended
            self._loop.call_soon_threadsafe(self._has_changed.set)

    def end_grace(self) -> None:
        self._is_impatient = True
        self.stop()

    # In the engine's thread

    async def _run(self) -> None:
        try:
            starting = self._spawn(self._check_setup())
            await self._until(lambda: starting.done() or self._is_stopping)
            if self._is_stopping:
                return
            log.info("consuming %s", ", ".join(map(repr, self._feeds)))
            taking = self._spawn(self._intake.run())
            self._spawn(self._settler.run())
            watching = self._spawn(self._watch_jobs())
            await self._until(lambda: self._is_stopping)
            await self._wind_down(taking)
            watching.cancel()
            log.info("stopped")
        finally:
            await self._close()

    def _spawn(self, coroutine: Any) -> "asyncio.Task[None]":
        task = self._loop.create_task(coroutine)
        task.add_done_callback(lambda _: self._has_changed.set())
        self._tasks.append(task)
        return task

    async def _until(self, condition: Callable[[], bool], seconds: float | None = None) -> None:
        """Raises what any of the tasks has raised."""
        timer = self._loop.call_later(seconds, self._has_changed.set) if seconds else None
        while True:
            for task in self._tasks:
                if task.done():
                    task.result()
            if condition() or seconds == 0 or (timer and self._loop.time() >= timer.when() - 0.02):
                return
            self._has_changed.clear()
            await self._has_changed.wait()

    async def _check_setup(self) -> None:
        link, trouble = self._links[0], Trouble("connect")
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                await link.rows(CHECK_VERSION)
                await link.rows("CALL jmsq.wait(%s::text[], 0)", [list(self._feeds)])
                for other in self._links:
                    await other.open()
                return
            except psycopg.Error as error:
                if not isinstance(error, psycopg.OperationalError) or time.monotonic() > deadline:
                    raise setup_error(error) from None
                await asyncio.sleep(trouble.note(error))

    def _on_taken(self, feed: Feed) -> None:
        if self._is_stopping:
            feed.return_waiting()
        elif feed.jobs:
            self._runners[feed].start_jobs()
            self._has_jobs.set()

    def _on_settled(self, feed: Feed) -> None:
        self._intake.look_at(feed)
        if self._is_stopping:
            self._has_changed.set()

    async def _watch_jobs(self) -> None:
        feeds = self._feeds.values()
        tick = min(TICK_SECONDS, *(feed.lease / 6 for feed in feeds))
        while True:
            if not any(feed.jobs for feed in feeds):
                self._has_jobs.clear()
                await self._has_jobs.wait()
            await asyncio.sleep(tick)
            for feed in feeds:
                self._watch(feed, time.monotonic())

    def _watch(self, feed: Feed, now: float) -> None:
        if feed.is_stalled(now):
            feed.return_waiting()
        for job in feed.running():
            if now > job.expires_at and not job.message.lost:
                log.warning("the lease of %r has run out", job.message)
                job.lose()
            if now < job.extend_at:
                continue
            if transactions := self._transactions.get(feed):
                job.extend_at = now + feed.lease / 3
                if not transactions.keep_alive(job):
                    self._settler.check_pulse()
            else:
                self._settler.extend(job)

    async def _wind_down(self, taking: "asyncio.Task[None]") -> None:
        feeds = self._feeds.values()

        def is_settled() -> bool:
            return not any(feed.jobs for feed in feeds)

        self._intake.stop()
        for feed in feeds:
            feed.return_waiting()
        log.info("stopping, with %d running", sum(len(list(feed.running())) for feed in feeds))
        await self._until(lambda: is_settled() or self._is_impatient, self._grace)

        for feed in feeds:
            for job in feed.running():
                log.warning("the grace is over for %r", job.message)
                job.lose()
        await self._until(is_settled, PARTING_SECONDS)

        for feed in feeds:
            for job in feed.running():
                if transactions := self._transactions.get(feed):
                    transactions.abandon(job)
                feed.finish(job, back_off(job.message, "the worker stopped before the job ended"))
        await self._until(lambda: is_settled() and taking.done(), FLUSH_SECONDS)

    async def _close(self) -> None:
        self._intake.stop()
        self._settler.close()
        for feed, runner in self._runners.items():
            feed.return_waiting()
            runner.close()

        # A statement must fail before its task is cancelled, or psycopg would wait for the server.
        for link in self._links:
            await link.close_if_idle()
        self._sockets.cut_all()
        await asyncio.wait(self._tasks, timeout=TICK_SECONDS)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for link in self._links:
            await link.close()
