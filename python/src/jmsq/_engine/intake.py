"""Takes messages from the queues that have some, and waits for the others.

One jmsq.wait covers all the empty queues, since LISTEN does not pass a transaction pooler. When
another queue runs empty, jmsq.wake ends that wait so that the next can include it.
"""

import asyncio
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress

import psycopg

from .._message import RECEIVE
from .feed import Feed
from .link import Link, Trouble

# A wait ends now and then to test the connection, and before a statement_timeout would end it.
WAIT_SECONDS = 10
WAIT = """\
CALL jmsq.wait(%s::text[],
               least(%s, nullif(jmsq.ms(current_setting('statement_timeout')::interval), 0) / 2))"""


class Intake:
    def __init__(
        self,
        feeds: Mapping[str, Feed],
        taking: Link,
        waiting: Link,
        on_taken: Callable[[Feed], None],
    ) -> None:
        self._feeds = feeds
        self._taking = taking
        self._waiting = waiting
        self._on_taken = on_taken
        self._alarm = f"jmsq.wake.{uuid.uuid4().hex}"
        self._watched: list[str] | None = None  # by the wait that is under way
        self._may_take = {queue: asyncio.Event() for queue in feeds}
        self._has_idle = asyncio.Event()
        self._has_changed = asyncio.Event()
        self._is_stopping = False

    async def run(self) -> None:
        """Ends after stop(), once no statement is under way."""
        await asyncio.gather(self._wait(), self._wake(), *map(self._take, self._feeds.values()))

    def stop(self) -> None:
        self._is_stopping = True
        for event in self._has_idle, self._has_changed, *self._may_take.values():
            event.set()

    def look_at(self, feed: Feed) -> None:
        """The feed may have room again, or its queue a message."""
        self._may_take[feed.consumer.queue].set()

    def _idle_queues(self) -> list[str]:
        return [queue for queue, feed in self._feeds.items() if not feed.may_have_more]

    async def _take(self, feed: Feed) -> None:
        consumer = feed.consumer
        may_take = self._may_take[consumer.queue]
        trouble = Trouble(f"receive from {consumer.queue!r}")
        while not self._is_stopping:
            if not (feed.may_have_more and (wanted := feed.wanted())):
                may_take.clear()
                await may_take.wait()
                continue
            asked_at = time.monotonic()
            try:
                rows = await self._taking.rows(RECEIVE, [consumer.queue, consumer.lease_ms, wanted])
            except psycopg.Error as error:
                await self._pause(trouble, error)
                continue
            trouble.clear()
            feed.add(rows, wanted, asked_at)
            del rows
            self._on_taken(feed)
            if not feed.may_have_more:
                self._has_idle.set()
                self._has_changed.set()

    async def _wait(self) -> None:
        trouble = Trouble("wait for messages")
        while not self._is_stopping:
            if not self._idle_queues():
                self._has_idle.clear()
                await self._has_idle.wait()
                continue
            try:
                named = await self._wait_once()
                trouble.clear()
            except psycopg.Error as error:
                # If one queue is at fault, its own receive fails, and the others go on without it.
                await self._pause(trouble, error)
                named = self._idle_queues()
            for queue in named:
                self._feeds[queue].may_have_more = True
                self.look_at(self._feeds[queue])
            await asyncio.sleep(0)  # the receive goes first

    async def _wait_once(self) -> list[str]:
        await self._waiting.open()
        if self._is_stopping:
            return []
        self._watched = self._idle_queues()
        try:
            parameters = [[*self._watched, self._alarm], WAIT_SECONDS * 1000]
            ((name,),) = await self._waiting.rows(WAIT, parameters, WAIT_SECONDS)
        finally:
            self._watched = None
        return [name] if name in self._feeds else []

    def _is_wait_outdated(self) -> bool:
        return self._watched is not None and (
            self._is_stopping or len(self._watched) < len(self._idle_queues())
        )

    async def _wake(self) -> None:
        while not self._is_stopping:
            await self._has_changed.wait()
            self._has_changed.clear()
            await self._end_wait()
        await self._end_wait()

    async def _end_wait(self) -> None:
        """The wait may not have reached the server yet, so this repeats until it has ended."""
        pause = 0.001
        while self._is_wait_outdated():
            with suppress(psycopg.Error):  # the receives report it
                await self._taking.rows("SELECT jmsq.wake(%s)", [self._alarm])
            await asyncio.sleep(pause)
            pause = min(2 * pause, 1)

    async def _pause(self, trouble: Trouble, error: psycopg.Error) -> None:
        if not self._is_stopping:
            await asyncio.sleep(trouble.note(error))
