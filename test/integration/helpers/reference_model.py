"""What jmsq's queues should do, as plain lists with no hints, indexes or server.

A transaction changes messages in place and keeps an undo log. Nobody else can observe that early,
since it first locks each message, and a locked message goes to nobody.

Time plays no part: a delay outlasts the run, and a message is either expired from the start or
outlives its delays. Only maintain() does what the background worker would.
"""

from collections.abc import Callable
from copy import copy as shallow_copy
from dataclasses import dataclass, field, replace
from typing import Any

Selector = Callable[["Message"], bool]


@dataclass(eq=False)
class Queue:
    """A queue, or with a topic, a durable subscription."""

    name: str
    topic: str | None = None
    selector: Selector = lambda message: True
    max_deliveries: int = 0
    delays_retries: bool = False
    expiry_queue: str | None = None

    def is_used_up_by(self, deliveries: int) -> bool:
        return 0 < self.max_deliveries <= deliveries


@dataclass(eq=False)
class Holder:
    """A connection or a timed lease. What it holds is in flight for as long as it is alive."""

    alive: bool = True


@dataclass(eq=False)
class Transaction:
    connection: Holder
    snapshot: int | None = None  # under REPEATABLE READ, the number of commits that it sees
    can_prepare: bool = True
    undo: list[tuple[object, str, object]] = field(default_factory=list)
    savepoints: list[int] = field(default_factory=list)

    def change(self, target: object, **values: object) -> None:
        for name, value in values.items():
            self.undo.append((target, name, getattr(target, name)))
            setattr(target, name, value)

    def original(self, message: "Message") -> "Message":
        """A copy without this transaction's changes."""
        changes = [(name, value) for target, name, value in self.undo if target is message]
        copy = shallow_copy(message)
        for name, value in reversed(changes):
            setattr(copy, name, value)
        return copy

    def savepoint(self) -> None:
        self.savepoints.append(len(self.undo))

    def roll_back(self, length: int = 0) -> None:
        while len(self.undo) > length:
            setattr(*self.undo.pop())


@dataclass(eq=False)
class Message:
    id: int
    destination: str
    body: str
    priority: int
    persistent: bool
    group_id: str | None
    correlation_id: str | None
    properties: dict[str, Any]
    expired: bool
    delayed_at: int  # the statement that put it among the delayed messages, or 0
    retry_delayed_at: int = 0  # the delivery that began a redelivery delay, or 0
    queue: Queue = field(init=False)
    delivery_count: int = 0
    exists: bool = False
    cause_of_death: str | None = None
    requeued: bool = False  # stored anew by its locker
    sender: Transaction | None = None  # until it commits
    visible_from: int | None = None  # the commit that last stored it
    locker: Transaction | None = None
    receiver: Transaction | None = None  # of the last delivery
    holder: Holder | None = None  # stays when the holder dies, since the receipt still works
    receipt: str | None = None

    @property
    def held(self) -> bool:
        return self.holder is not None and self.holder.alive

    @property
    def state(self) -> str:
        if self.held:
            return "in_flight"
        if self.queue.is_used_up_by(self.delivery_count):
            return "exhausted"
        if self.expired:
            return "expired"
        return "delayed" if self.delayed_at or self.retry_delayed_at else "ready"

    @property
    def is_spent(self) -> bool:
        return self.state in ("exhausted", "expired")

    @property
    def is_being_cleared(self) -> bool:
        """Is a transaction that did not receive it removing it, now that it is spent?"""
        if self.locker in (None, self.receiver) or (self.exists and not self.requeued):
            return False
        assert self.locker
        return self.locker.original(self).is_spent

    @property
    def is_on_last_retry(self) -> bool:
        return self.delivery_count > 0 and self.queue.is_used_up_by(self.delivery_count + 1)

    def is_behind(self, other: "Message") -> bool:
        return self.group_id is not None and self.group_id == other.group_id and self.id > other.id


class Model:
    def __init__(self) -> None:
        self.queues: list[Queue] = []
        self.messages: list[Message] = []
        self.dead_letters: dict[str, list[Message]] = {}
        self.commits = 0
        self.statements = 0

    def contents(self, queue: Queue) -> list[Message]:
        """A queue's messages by priority and due time, with those taken by open transactions."""
        members = [m for m in self.messages if m.queue is queue and (m.exists or m.locker)]
        return sorted(members, key=lambda m: (-m.priority, m.delayed_at, m.id))

    def lineup(self, queue: Queue) -> list[Message]:
        """The committed ones, each after those of its group that were sent before it."""
        rest = [m for m in self.contents(queue) if m.sender is None]
        lineup = []
        while rest:
            lineup.append(next(m for m in rest if not any(m.is_behind(other) for other in rest)))
            rest.remove(lineup[-1])
        return lineup

    def commit(self, transaction: Transaction) -> None:
        self.commits += 1
        for message in self.messages:
            if transaction in (message.sender, message.locker):
                message.sender = message.locker = None
                message.requeued = False
                message.visible_from = message.visible_from or self.commits
                if message.cause_of_death:
                    self._file_dead_letter(message)
        self.messages = [m for m in self.messages if m.exists or m.locker]

    def _file_dead_letter(self, message: Message) -> None:
        queue, cause = message.queue, message.cause_of_death
        if target := queue.expiry_queue if cause == "expired" else f"{queue.name}.DLQ":
            properties = message.properties | {
                "JMS_jmsq_original_destination": queue.name,
                "JMS_jmsq_reason": cause,
                "JMS_jmsq_detail": message.properties.get("JMS_jmsq_detail"),
                "JMS_jmsq_delivery_count": message.delivery_count,
            }
            letter = replace(message, properties=properties, delivery_count=0)
            self.dead_letters.setdefault(target, []).append(letter)

    # Sending and receiving

    def send(self, transaction: Transaction, message: Message) -> None:
        for queue in self.queues:
            if message.destination == (queue.topic or queue.name) and queue.selector(message):
                copy = replace(message)
                copy.queue = queue
                self.messages.append(copy)
                transaction.change(copy, exists=True, sender=transaction)

    def receive(
        self,
        transaction: Transaction,
        queue: Queue,
        selector: Selector,
        holder: Holder | None,
        limit: int,
    ) -> list[Message]:
        """Deliver the next messages: to a holder, or with none, to be settled by the commit."""
        batch: list[Message] = []
        while len(batch) < limit and (message := self._next(transaction, queue, selector, holder)):
            goes_alone = message.is_on_last_retry
            if goes_alone and batch:
                break
            self._deliver(transaction, message, holder)
            batch.append(message)
            if goes_alone:
                break
        return batch

    def _next(
        self, transaction: Transaction, queue: Queue, selector: Selector, holder: Holder | None
    ) -> Message | None:
        known = [m for m in self.contents(queue) if m.sender in (None, transaction)]
        for message in known:
            if (
                self._is_ready(transaction, message)
                and selector(message)
                and self._has_turn(transaction, message, known, holder)
            ):
                return message
        return None

    def _deliver(self, transaction: Transaction, message: Message, holder: Holder | None) -> None:
        # No rollback undoes these.
        message.delivery_count += 1
        message.holder = message.receipt = None
        message.retry_delayed_at = self.statements if message.queue.delays_retries else 0
        transaction.change(message, receiver=transaction)
        if holder is None:
            self.ack(transaction, message)
        else:
            self.hold(transaction, message, holder)

    @staticmethod
    def _is_ready(transaction: Transaction, message: Message) -> bool:
        if message.locker or message.state != "ready":
            return False
        if transaction.snapshot is None or message.visible_from is None:
            return True
        return message.visible_from <= transaction.snapshot

    @staticmethod
    def _has_turn(
        transaction: Transaction, message: Message, known: list[Message], holder: Holder | None
    ) -> bool:
        """Is it the first that waits in its group, with none in flight to another holder?"""
        if message.group_id is None:
            return True
        connection = transaction.connection
        for other in known:
            if other.group_id != message.group_id:
                continue
            if other.is_spent and not other.locker:
                continue
            if other.locker is not transaction and other.is_being_cleared:
                continue
            if other.locker is transaction and not other.exists:
                continue
            if other.locker is transaction and other.requeued and other.id > message.id:
                continue
            if other.holder is connection and other.locker in (None, transaction):
                if holder not in (None, connection):
                    return False
            elif other.locker or other.held or other.id < message.id:
                return False
        return True

    # Settling

    @staticmethod
    def is_current(message: Message, receipt: str) -> bool:
        return message.exists and message.holder is not None and message.receipt == receipt

    def held_by(self, transaction: Transaction) -> list[Message]:
        """What acknowledge() and recover() cover."""
        return [
            m
            for m in self.messages
            if m.exists and m.holder is transaction.connection and m.locker in (None, transaction)
        ]

    def ack(self, transaction: Transaction, message: Message) -> None:
        transaction.change(message, locker=transaction, exists=False)

    def bury(self, transaction: Transaction, message: Message, cause: str) -> None:
        self.ack(transaction, message)
        transaction.change(message, cause_of_death=cause)

    def hold(self, transaction: Transaction, message: Message, holder: Holder | None) -> None:
        transaction.change(message, locker=transaction, holder=holder)
        transaction.change(transaction, can_prepare=False)

    def release(
        self,
        transaction: Transaction,
        message: Message,
        delayed: bool | None,
        reason: str | None,
        count_attempt: bool,
    ) -> None:
        self.hold(transaction, message, None)
        transaction.change(message, retry_delayed_at=0)
        if not count_attempt:
            transaction.change(message, delivery_count=message.delivery_count - 1)
        if reason is not None:
            transaction.change(message, properties=message.properties | {"JMS_jmsq_detail": reason})
        if message.state == "exhausted":
            self.bury(transaction, message, "max_deliveries")
        elif message.queue.delays_retries if delayed is None else delayed:
            self._requeue(transaction, message, self.statements)
        elif reason is not None:
            self._requeue(transaction, message, 0)

    @staticmethod
    def _requeue(transaction: Transaction, message: Message, delayed_at: int) -> None:
        """It is stored anew, so older snapshots do not see it."""
        transaction.change(message, locker=transaction, requeued=True, visible_from=None)
        transaction.change(message, delayed_at=delayed_at, retry_delayed_at=0)

    def recover(self, transaction: Transaction) -> int:
        transaction.change(transaction, can_prepare=False)
        held = self.held_by(transaction)
        for message in held:
            self.hold(transaction, message, None)
        return len(held)

    # Upkeep

    def maintain(self, transaction: Transaction) -> int:
        """Move what is spent, and count it. Retries join the delayed messages, uncounted."""
        moved = 0
        for message in self.messages:
            if not message.exists or message.locker or message.sender not in (None, transaction):
                continue
            if message.is_spent:
                self.bury(transaction, message, "expired" if message.expired else "max_deliveries")
                moved += 1
            elif message.retry_delayed_at and message.holder is None:
                self._requeue(transaction, message, message.retry_delayed_at)
        return moved
