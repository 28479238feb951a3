"""Sends the outcomes of jobs, and extends the leases of those that still run."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence

import psycopg

from .._connecting import describe
from .._outcomes import ACK, SETTLE, Outcome, settle_parameters
from .feed import Feed
from .job import COMMITTED, Job
from .link import Link, Trouble

log = logging.getLogger("jmsq")

# The transaction of a job whose connection broke may live on, and hold the message's lock.
SETTLE_IMPATIENTLY = SETTLE + " FROM set_config('lock_timeout', '1s', true)"

# The errors that one outcome can cause by itself: bad data, a revoked right, a limit.
REFUSALS = ("22", "42501", "54", "JQ001", "JQ003", "JQ006")
LOCK_TIMEOUT = "55P03"


class Settler:
    """A batch is whatever has gathered during the last statement, so nothing waits for a timer."""

    def __init__(
        self,
        feeds: Mapping[str, Feed],
        link: Link,
        has_work: asyncio.Event,
        on_settled: Callable[[Feed], None],
    ) -> None:
        self._feeds = feeds
        self._link = link
        self._has_work = has_work
        self._on_settled = on_settled
        self._finished: list[Job] = []
        self._to_extend: list[Job] = []
        self._wants_pulse = False
        self._is_closed = False

    def extend(self, job: Job) -> None:
        job.extend_at = math.inf
        self._to_extend.append(job)
        self._has_work.set()

    def check_pulse(self) -> None:
        """A job's slow statement and a cut network look the same, so ask on another connection."""
        self._wants_pulse = True
        self._has_work.set()

    def close(self) -> None:
        self._is_closed = True
        self._has_work.set()

    async def run(self) -> None:
        trouble = Trouble("settle messages")
        while not self._is_closed:
            await self._has_work.wait()
            self._has_work.clear()
            try:
                await self._send_all()
                if self._wants_pulse:
                    self._wants_pulse = False
                    await self._link.rows("SELECT 1")
                trouble.clear()
            except psycopg.Error as error:
                if not self._is_closed:
                    await asyncio.sleep(trouble.note(error))
                    self._has_work.set()

    async def _send_all(self) -> None:
        """What fails stays in the lists."""
        for feed in self._feeds.values():
            self._finished += feed.collect()
        self._to_extend = [job for job in self._to_extend if job.outcome is None]
        if committed := [job for job in self._finished if job.outcome is COMMITTED]:
            self._forget(committed)

        together = [job for job in self._finished + self._to_extend if not job.is_doubtful]
        try:
            await self._send(SETTLE, together)
        except psycopg.Error as error:
            if not (error.sqlstate or "").startswith(REFUSALS):
                raise
            for job in together:
                job.is_doubtful = True

        for job in [job for job in self._to_extend + self._finished if job.is_doubtful]:
            try:
                await self._send(SETTLE_IMPATIENTLY, [job])
            except psycopg.Error as error:
                if not (error.sqlstate or "").startswith((*REFUSALS, LOCK_TIMEOUT)):
                    raise
                log.warning("%r is left to its lease: %s", job.message, describe(error))
                self._forget([job])

    async def _send(self, statement: str, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        await self._link.open()
        extending = {job: self._feeds[job.message.queue] for job in self._to_extend}
        outcomes = [
            job.outcome
            if job.outcome and job not in extending
            else Outcome("extend", extending[job].consumer.lease_ms)
            for job in jobs
        ]
        receipts = [job.message._receipt for job in jobs]
        parameters = settle_parameters(receipts, outcomes, self._link.server_encoding)
        asked_at = time.monotonic()
        ((positions,),) = await self._link.rows(statement, parameters)

        stale = {jobs[position - 1] for position in positions}
        for job in (extending.keys() & jobs) - stale:
            lease = extending[job].lease
            job.extend_at, job.expires_at = asked_at + lease / 3, time.monotonic() + lease
        for job in stale:
            if job in extending and job.outcome is None and not job.message.lost:
                log.warning("lost the lease of %r", job.message)
                job.lose()
            elif job.outcome is ACK:
                log.warning("%r was no longer ours to acknowledge, and may run twice", job.message)
        self._forget(jobs)

    def _forget(self, jobs: Sequence[Job]) -> None:
        """Takes them off the lists. Those that had finished make room for others."""
        gone = set(jobs)
        self._to_extend = [job for job in self._to_extend if job not in gone]
        finished, self._finished = self._finished, []
        queues = set()
        for job in finished:
            if job in gone:
                queues.add(job.message.queue)
                self._feeds[job.message.queue].forget(job)
            else:
                self._finished.append(job)
        for queue in queues:
            self._on_settled(self._feeds[queue])
