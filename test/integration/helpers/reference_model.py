"""What jmsq's queues should do, as plain lists with no hints, indexes or server.

Time plays no part: a delay or a rate's period outlasts the run, and a message is either expired
from the start or outlives its delays. Only maintain() does what the background worker would.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from helpers.model_data import DETAIL, Holder, Message, Queue, Request, Tenant, Transaction

Change = Callable[[Message], None]


class Model:
    def __init__(self) -> None:
        self.queues: list[Queue] = []
        self.messages: list[Message] = []
        self.retired: list[Message] = []
        self.dead_letters: dict[str, list[Message]] = {}
        self.commits = 0
        self.statements = 0
        self.on_turn: Callable[[Request, Message, list[Message]], None] = lambda *_: None

    def contents(self, queue: Queue) -> list[Message]:
        """A queue's messages by priority and due time, with those taken by open transactions."""
        members = [m for m in self.messages if m.queue is queue and (m.exists or m.locker)]
        return sorted(members, key=lambda m: (-m.priority, m.delayed_at, m.due, m.id))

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
                message.requeued = message.untouched = False
                message.visible_from = message.visible_from or self.commits
                if message.retires:
                    self.retired.append(message)
                if message.cause_of_death:
                    self._file_dead_letter(message)
        self.messages = [m for m in self.messages if m.exists or m.locker]

    def _file_dead_letter(self, message: Message) -> None:
        queue, cause = message.queue, message.cause_of_death
        if target := queue.expiry_queue if cause == "expired" else f"{queue.name}.DLQ":
            properties = message.properties | {
                "JMS_jmsq_original_destination": queue.name,
                "JMS_jmsq_reason": cause,
                DETAIL: message.detail,
                "JMS_jmsq_delivery_count": message.delivery_count,
            }
            letter = replace(message, properties=properties, delivery_count=0)
            self.dead_letters.setdefault(target, []).append(letter)

    # Sending and receiving

    def route(self, message: Message) -> list[Queue]:
        addressed = [q for q in self.queues if message.destination == (q.topic or q.name)]
        return [queue for queue in addressed if queue.selector(message)]

    def send(self, transaction: Transaction, message: Message) -> None:
        for queue in self.route(message):
            self.arrive(transaction, queue, replace(message, due=self.statements))

    def arrive(self, transaction: Transaction, queue: Queue, message: Message) -> bool:
        """It replaces the waiting versions of its value, unless it is superseded itself."""
        self._place(message, queue)
        if self.is_superseded(transaction, message):
            return False
        self._replace_earlier(transaction, message)
        self._store(transaction, message)
        return True

    def _replace_earlier(self, transaction: Transaction, message: Message) -> None:
        for other in self.versions(message.queue, message.value):
            if other.is_waiting_for(transaction) and message.is_later_than(other):
                self.withdraw(transaction, other, retires=False)

    def redrive(self, transaction: Transaction, queue: Queue, letter: Message) -> bool:
        self.dead_letters[f"{queue.name}.DLQ"].remove(letter)
        return self.arrive(transaction, queue, letter.as_new(due=self.statements))

    @staticmethod
    def _place(message: Message, queue: Queue) -> None:
        message.queue = queue
        message.note_tenant()
        message.value = message.value_of(queue.last_value_property)

    def _store(self, transaction: Transaction, message: Message) -> None:
        self.messages.append(message)
        transaction.change(message, exists=True, sender=transaction)

    def versions(self, queue: Queue, value: str | None) -> list[Message]:
        if value is None or not queue.last_value_property:
            return []
        return [m for m in self.contents(queue) if m.value == value]

    def is_superseded(self, transaction: Transaction, message: Message) -> bool:
        """Has its queue had a later version, as far as the transaction knows?"""
        if message.value is None or not message.queue.last_value_property:
            return False
        present = [
            m
            for m in self.versions(message.queue, message.value)
            if m.sender in (None, transaction)
            and (m.exists or m.retires or m.locker is not transaction)
        ]
        gone = [m for m in self.retired if m.queue is message.queue and m.value == message.value]
        return any(other.is_later_than(message) for other in present + gone)

    def is_shown(self, message: Message) -> bool:
        """To somebody who has changed nothing."""
        is_hidden = message.state == "expired" or self.is_superseded(Transaction(Holder()), message)
        return message.held or not is_hidden

    def receive(
        self, transaction: Transaction, request: Request, chosen: Sequence[int]
    ) -> list[Message]:
        """Deliver the next messages. Where several tenants could be next, follow the chosen ids."""
        batch: list[Message] = []
        while len(batch) < request.limit and (options := self._options(transaction, request)):
            choice = chosen[len(batch):][:1]
            fitting = (m for m in options if (m.id in choice if choice else m.is_on_last_retry))
            message = next(fitting, options[0])
            goes_alone = message.is_on_last_retry
            if goes_alone and batch:
                break
            if request.takes_turns:
                self.on_turn(request, message, options)
            self._deliver(transaction, message, request.holder)
            batch.append(message)
            if goes_alone:
                break
        return batch

    def _options(self, transaction: Transaction, request: Request) -> list[Message]:
        """The next message, or each tenant's within the highest priority that has one."""
        contents = self.contents(request.queue)
        slots = [m for m in contents if m.takes_a_slot] if request.queue.has_limits else []
        deliverable = (
            m
            for m in contents
            if m.sender in (None, transaction)
            and self._is_ready(transaction, m)
            and request.selector(m)
            and not m.queue.is_paused_for(m.tenant)
            and m.queue.is_within_rates(m.tenant)
            and self._has_room(m, slots)
            and self._has_turn(transaction, m, contents, request.holder)
            and not self.is_superseded(transaction, m)
        )
        first = next(deliverable, None)
        if first is None:
            return []
        if not (request.queue.tenant_property and request.takes_turns):
            return [first]
        peers = [first, *takewhile(lambda m: m.priority == first.priority, deliverable)]
        firsts: dict[Tenant, Message] = {}
        for message in sorted(peers, key=lambda m: m.knows_tenant):
            firsts.setdefault(message.tenant, message)
        return list(firsts.values())

    @staticmethod
    def _has_room(message: Message, slots: list[Message]) -> bool:
        others = [m for m in slots if m is not message]
        if 0 < message.queue.max_in_flight <= len(others):
            return False
        most = message.queue.limit_of(message.tenant)
        return not 0 < most <= sum(m.tenant == message.tenant for m in others)

    def has_room(self, message: Message) -> bool:
        return self._has_room(message, [m for m in self.contents(message.queue) if m.takes_a_slot])

    def _deliver(self, transaction: Transaction, message: Message, holder: Holder | None) -> None:
        # No rollback undoes these.
        message.queue.spend(message.tenant)
        message.delivery_count += 1
        message.holder = message.receipt = None
        message.was_delivered = message.has_token = True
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
        transaction: Transaction, message: Message, contents: list[Message], holder: Holder | None
    ) -> bool:
        """Is it the first that waits in its group, with none in flight to another holder?"""
        if message.group_id is None:
            return True
        connection = transaction.connection
        for other in Model._fellows(transaction, message, contents):
            if other.locker is transaction and other.untouched and other.id > message.id:
                continue
            if other.holder is connection and other.locker in (None, transaction):
                if holder not in (None, connection):
                    return False
            elif other.locker or other.held or other.id < message.id:
                return False
        return True

    @staticmethod
    def _fellows(
        transaction: Transaction, message: Message, contents: list[Message]
    ) -> Iterator[Message]:
        """The messages of its group that are in line or in flight, as the transaction sees it."""
        for other in contents:
            if other.group_id is None or other.group_id != message.group_id:
                continue
            is_out = other.locker and other.was_delivered
            if other.sender not in (None, transaction) and not is_out:
                continue
            if other.is_spent and other.is_free_to(transaction):
                continue
            if other.locker is not transaction and other.is_being_cleared:
                continue
            if other.locker is not transaction or other.exists:
                yield other

    # Settling

    @staticmethod
    def is_current(message: Message, receipt: str) -> bool:
        return message.exists and message.holder is not None and message.receipt == receipt

    def can_extend(self, transaction: Transaction, message: Message) -> bool:
        """Not if the hold has lapsed, and others have taken its place."""
        fellows = self._fellows(transaction, message, self.contents(message.queue))
        is_overtaken = any(
            m.id != message.id and (m.held or not m.is_free_to(transaction)) for m in fellows
        )
        return message.held or (self.has_room(message) and not is_overtaken)

    def held_by(self, transaction: Transaction) -> list[Message]:
        """What acknowledge() and recover() cover."""
        return [
            m
            for m in self.messages
            if m.exists and m.holder is transaction.connection and m.locker in (None, transaction)
        ]

    @staticmethod
    def _remove(transaction: Transaction, message: Message, retires: bool = True) -> None:
        message.given_back = False
        retires = retires and bool(message.value and message.queue.last_value_property)
        transaction.change(message, locker=transaction, exists=False, retires=retires)

    def ack(self, transaction: Transaction, message: Message) -> None:
        self._remove(transaction, message)

    def bury(
        self, transaction: Transaction, message: Message, cause: str, detail: str | None
    ) -> None:
        self._remove(transaction, message)
        transaction.change(message, cause_of_death=cause, detail=detail)

    def hold(self, transaction: Transaction, message: Message, holder: Holder | None) -> None:
        message.given_back = False
        transaction.change(message, locker=transaction, holder=holder)
        transaction.change(message, untouched=False, given_back=holder is None)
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
            transaction.change(message, properties=message.properties | {DETAIL: reason})
        if message.state == "exhausted":
            self.bury(transaction, message, "max_deliveries", reason)
            return
        delayed = message.queue.delays_retries if delayed is None else delayed
        if not delayed and reason is None:
            return
        if self.is_superseded(transaction, message):
            self.withdraw(transaction, message, retires=False)
        else:
            self._requeue(transaction, message, self.statements if delayed else message.delayed_at)
            transaction.change(message, has_token=False, given_back=False)

    @staticmethod
    def _requeue(transaction: Transaction, message: Message, delayed_at: int) -> None:
        """It is stored anew, so older snapshots do not see it."""
        transaction.change(message, locker=transaction, requeued=True, visible_from=None)
        transaction.change(message, delayed_at=delayed_at, retry_delayed_at=0, untouched=True)
        if delayed_at:
            transaction.change(message, due=0)

    def recover(self, transaction: Transaction) -> int:
        transaction.change(transaction, can_prepare=False)
        held = self.held_by(transaction)
        for message in held:
            self.hold(transaction, message, None)
        return len(held)

    # One message

    def withdraw(self, transaction: Transaction, message: Message, retires: bool = True) -> None:
        self._remove(transaction, message, retires)
        transaction.change(message, withdrawn=True)

    def editable(self, transaction: Transaction, destination: str, id: int) -> list[Message]:
        return [
            m
            for m in self.copies(destination, id)
            if m.is_waiting_for(transaction)
            or (m.state == "exhausted" and not m.locker and m.sender in (None, transaction))
            if not self.is_superseded(transaction, m)
        ]

    def copies(self, destination: str, id: int) -> list[Message]:
        queues = [q for q in self.queues if destination in (q.name, q.topic)]
        return [m for queue in queues for m in self.contents(queue) if m.id == id]

    def edit(
        self, transaction: Transaction, destination: str, id: int, change: Change | None
    ) -> bool:
        """Change the waiting copies, or with no change, cancel them."""
        copies = self.editable(transaction, destination, id)
        for message in copies:
            if change is None:
                self.withdraw(transaction, message)
                continue
            successor = self._successor(message)
            change(successor)
            self.withdraw(transaction, message, retires=successor.value != message.value)
            if successor.value != message.value:
                self._replace_earlier(transaction, successor)
            if not self.is_superseded(transaction, successor):
                self._store(transaction, successor)
        return bool(copies)

    def _successor(self, message: Message) -> Message:
        """What takes its place when it is edited. That is like a new send."""
        lasting = """destination body priority persistent group_id correlation_id properties expired
                     due rescheduled_at tenant knows_tenant value delivery_count""".split()
        successor = Message(
            message.id,
            delayed_at=message.retry_delayed_at or message.delayed_at,
            **{name: getattr(message, name) for name in lasting},
        )
        successor.queue = message.queue
        if message.retry_delayed_at and message.state == "exhausted":
            successor.delayed_at, successor.due = 0, self.statements
        elif message.retry_delayed_at:
            successor.due = 0
        return successor

    def obstacle(self, message: Message) -> str | None:
        """What explain() tells someone who holds nothing."""
        stranger = Transaction(Holder())
        if message.locker or message.held:
            return "holder"
        if message.state == "exhausted":
            return "retry"
        if message.state == "delayed":
            is_as_asked = message.rescheduled_at == (message.retry_delayed_at or message.delayed_at)
            return "delay" if is_as_asked or message.delivery_count == 0 else "retry"
        if message.queue.is_paused_for(message.tenant):
            return "paused"
        if not self._has_turn(stranger, message, self.contents(message.queue), None):
            return "group"
        may_go = self.has_room(message) and message.queue.is_within_rates(message.tenant)
        return None if may_go else "limit"

    # Upkeep

    def maintain(self, transaction: Transaction) -> int:
        """Move what is spent, and count it. Retries join the delayed messages, uncounted."""
        moved = 0
        for message in self.messages:
            if not message.exists or message.locker or message.sender not in (None, transaction):
                continue
            if message.is_spent:
                cause = "expired" if message.state == "expired" else "max_deliveries"
                self.bury(transaction, message, cause, message.last_failure)
                moved += 1
            elif message.retry_delayed_at and not message.held:
                self._requeue(transaction, message, message.retry_delayed_at)
        return moved
