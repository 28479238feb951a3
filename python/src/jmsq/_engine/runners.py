"""Call a consumer's function for the jobs of its feed: in threads, or in asyncio tasks."""

import asyncio
import sys
import threading
from contextlib import suppress
from functools import partial
from queue import Empty
from time import monotonic

from .. import _tracing
from .._outcomes import ACK, RETURN, outcome_of
from .feed import Feed
from .job import Job
from .transactions import AsyncTransactions, Transactions

# How long jobs that never really wait may keep the application's event loop to themselves.
TURN_SECONDS = 0.005


class Threads:
    """They are daemons, so that a job that never returns cannot keep the process alive."""

    def __init__(self, feed: Feed, transactions: Transactions | None) -> None:
        self._feed = feed
        self._transactions = transactions
        self._count = 0
        self._recording = False

    def start_jobs(self) -> None:
        self._recording = _tracing.is_recording()
        consumer = self._feed.consumer
        while self._count < min(consumer.concurrency, len(self._feed.jobs)):
            self._count += 1
            name = f"jmsq {consumer.queue} {self._count}"
            threading.Thread(target=self._work, name=name, daemon=True).start()

    def close(self) -> None:
        for _ in range(self._count):
            self._feed.waiting.put(None)
        if self._transactions:
            self._transactions.close()

    def _work(self) -> None:
        while job := self._feed.waiting.get():
            self._run(job)
            del job  # and its body, while this thread sleeps

    def _run(self, job: Job) -> None:
        message, start = job.message, monotonic()
        try:
            if message.lost or start > job.expires_at:
                outcome = RETURN
            elif self._transactions:
                outcome = self._transactions.run(job, self._recording)
            else:
                self._feed.consumer.call(message, self._recording)
                outcome = ACK
        except BaseException as error:
            outcome = outcome_of(error, message)
        if outcome is not ACK:
            _close_broken_django_connections()
        job.seconds = monotonic() - start
        self._feed.finish(job, outcome)


def _close_broken_django_connections() -> None:
    """Django does so only around a request. Left open, one would fail every job of this thread."""
    if django := sys.modules.get("django.db"):
        with suppress(Exception):
            for connection in django.connections.all(initialized_only=True):
                if connection.errors_occurred:
                    connection.close_if_unusable_or_obsolete()


class Tasks:
    """A task runs jobs until none is waiting, or until one of them is cancelled."""

    def __init__(
        self, feed: Feed, transactions: AsyncTransactions | None, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._feed = feed
        self._transactions = transactions
        self._loop = loop
        self._recording = False
        self._tasks: set[asyncio.Task[None]] = set()  # of that loop's thread alone

    def start_jobs(self) -> None:
        self._recording = _tracing.is_recording()
        with suppress(RuntimeError):  # the loop is closed
            self._loop.call_soon_threadsafe(self._add_tasks)

    def close(self) -> None:
        if self._transactions:
            self._transactions.close()

    def _add_tasks(self, ended: "asyncio.Task[None] | None" = None) -> None:
        self._tasks -= {ended}
        free = self._feed.consumer.concurrency - len(self._tasks)
        for _ in range(min(free, self._feed.waiting.qsize())):
            task = self._loop.create_task(self._work(), name=f"jmsq {self._feed.consumer.queue}")
            self._tasks.add(task)
            task.add_done_callback(self._add_tasks)

    async def _work(self) -> None:
        feed, task = self._feed, asyncio.current_task()
        turn_ends = monotonic() + TURN_SECONDS
        with suppress(Empty):
            while job := feed.waiting.get_nowait():
                message, start = job.message, monotonic()
                job.interrupt = partial(self._loop.call_soon_threadsafe, _cancel, job, task)
                try:
                    if message.lost or start > job.expires_at:
                        outcome = RETURN
                    elif self._transactions:
                        outcome = await self._transactions.run(job, self._recording)
                    else:
                        await feed.consumer.acall(message, self._recording)
                        outcome = ACK
                except (GeneratorExit, KeyboardInterrupt):  # meant for the loop, not the job
                    raise
                except BaseException as error:
                    outcome = outcome_of(error, message)
                job.interrupt = None
                job.seconds = monotonic() - start
                feed.finish(job, outcome)
                if message.lost:
                    return
                if start > turn_ends:
                    await asyncio.sleep(0)
                    turn_ends = monotonic() + TURN_SECONDS


def _cancel(job: Job, task: "asyncio.Task[None] | None") -> None:
    if task and job.outcome is None:
        task.cancel("the message's lease is lost")
