"""One consumer's jobs, and how many more to take.

The number taken ahead grows by one with each quick job, and so doubles with each batch. A message
that has been delivered before may be what kills workers, and every message in hand would then spend
an attempt. So around one, nothing is taken ahead.
"""

import asyncio
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from .._consumer import Consumer
from .._message import Message
from .._outcomes import RETURN, Outcome
from .job import Job

MAX_BATCH = 1000
MAX_AHEAD = 3000
MAX_AHEAD_BYTES = 16 << 20

# A message is taken ahead only if it should start this soon, and goes back after MAX_WAIT_SECONDS.
HORIZON_SECONDS = 0.05
MAX_WAIT_SECONDS = 0.5

# How many recent jobs the mean duration stands for.
MEMORY = 20


class Feed:
    def __init__(
        self, consumer: Consumer, loop: asyncio.AbstractEventLoop, on_finish: asyncio.Event
    ) -> None:
        self.consumer = consumer
        self.lease = consumer.lease_ms / 1000
        self.jobs: dict[Job, None] = {}  # from the receive until settled, oldest first
        self.may_have_more = True
        self._bytes = 0
        self._ahead = 0
        self._mean_seconds: float | None = None

        # Shared with the runner.
        self.waiting: SimpleQueue[Job | None] = SimpleQueue()
        self._finished: deque[Job] = deque()
        self._is_announced = False
        self._loop = loop
        self._on_finish = on_finish

    def wanted(self) -> int:
        """How many to take now. While jobs are quick, it waits until a batch is worth taking."""
        ahead = self._ahead if self._bytes < MAX_AHEAD_BYTES else 0
        room = self.consumer.concurrency + ahead - len(self.jobs)
        is_starving = len(self.jobs) < self.consumer.concurrency
        return min(room, MAX_BATCH) if is_starving or room > ahead // 3 else 0

    def add(self, rows: Sequence[tuple[Any, ...]], wanted: int, asked_at: float) -> None:
        queue, now = self.consumer.queue, time.monotonic()
        extend_at, expires_at = asked_at + self.lease / 3, now + self.lease
        for row in rows:
            job = Job(Message(queue, row), now, extend_at, expires_at)
            self.jobs[job] = None
            self._bytes += job.size
            self.waiting.put(job)
            if job.is_retry:
                self._ahead = 0
        if len(rows) < wanted:
            # The next backlog may be of slower jobs.
            self.may_have_more = False
            self._ahead = min(self._ahead, len(self.jobs))

    def finish(self, job: Job, outcome: Outcome) -> None:
        """Any thread may call this. The engine is woken once for all that finish meanwhile."""
        job.outcome = outcome
        self._finished.append(job)
        if not self._is_announced:
            self._is_announced = True
            with suppress(RuntimeError):  # the engine has ended without this job
                self._loop.call_soon_threadsafe(self._on_finish.set)

    def collect(self) -> list[Job]:
        """The jobs that have finished since the last call. Their durations set the pace."""
        self._is_announced = False
        jobs = [self._finished.popleft() for _ in range(len(self._finished))]
        if durations := [job.seconds for job in jobs if job.outcome is not RETURN]:
            total, count = sum(durations), len(durations)
            if self._mean_seconds is not None:
                total, count = total + MEMORY * self._mean_seconds, count + MEMORY
            self._mean_seconds = max(total / count, 1e-6)
            affordable = self.consumer.concurrency * int(HORIZON_SECONDS / self._mean_seconds)
            self._ahead = min(self._ahead + len(durations), affordable, MAX_AHEAD)
        if any(job.is_retry for job in jobs):
            self._ahead = 0
        return jobs

    def forget(self, job: Job) -> None:
        if job in self.jobs:
            del self.jobs[job]
            self._bytes -= job.size

    def running(self) -> Iterator[Job]:
        """Those that wait are included."""
        return (job for job in self.jobs if job.outcome is None)

    def is_stalled(self, now: float) -> bool:
        """Whether the jobs have turned slow, with others waiting behind them."""
        unfinished = list(self.running())
        started = max(len(unfinished) - self.waiting.qsize(), self.consumer.concurrency)
        return started < len(unfinished) and now - unfinished[started].taken_at > MAX_WAIT_SECONDS

    def return_waiting(self) -> None:
        self._ahead, self._mean_seconds = 0, None
        with suppress(Empty):
            while job := self.waiting.get_nowait():
                self.finish(job, RETURN)
