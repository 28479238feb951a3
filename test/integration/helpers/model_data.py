"""The queues, messages and transactions of the reference model.

A transaction changes messages in place and keeps an undo log. Nobody else can observe that early,
since it first locks each message, and a locked message goes to nobody.
"""

from collections import Counter
from collections.abc import Callable
from copy import copy as shallow_copy
from dataclasses import dataclass, field
from typing import Any

Selector = Callable[["Message"], bool]
Tenant = str | None

DETAIL = "JMS_jmsq_detail"
REPLAY_OF = "JMS_jmsq_replay_of"
ROLLED_BACK = "the transaction rolled back"


@dataclass(eq=False)
class Queue:
    """A queue, or with a topic, a durable subscription."""

    name: str
    topic: str | None = None
    selector: Selector = lambda message: True
    max_deliveries: int = 0
    delays_retries: bool = False
    expiry_queue: str | None = None
    last_value_property: str = ""
    tenant_property: str = ""
    max_in_flight: int = 0
    tenant_max_in_flight: int = 0
    tenant_limits: dict[Tenant, int | None] = field(default_factory=dict)
    paused_tenants: set[Tenant] = field(default_factory=set)
    rate: int = 0
    tenant_rate: int = 0
    tenant_rates: dict[Tenant, int | None] = field(default_factory=dict)

    # The deliveries that were made under a rate. No rollback undoes them.
    spent: int = 0
    spent_by: Counter[Tenant] = field(default_factory=Counter)

    def is_paused_for(self, tenant: Tenant) -> bool:
        return bool(self.tenant_property) and tenant in self.paused_tenants

    def rate_of(self, tenant: Tenant) -> int:
        own = self.tenant_rates.get(tenant)
        return (self.tenant_rate if own is None else own) if self.tenant_property else 0

    def is_within_rates(self, tenant: Tenant) -> bool:
        has_used_its_own = 0 < self.rate_of(tenant) <= self.spent_by[tenant]
        return not (has_used_its_own or 0 < self.rate <= self.spent)

    def spend(self, tenant: Tenant) -> None:
        self.spent += self.rate > 0
        self.spent_by[tenant] += self.rate_of(tenant) > 0

    def limit_of(self, tenant: Tenant) -> int:
        own = self.tenant_limits.get(tenant)
        return (self.tenant_max_in_flight if own is None else own) if self.tenant_property else 0

    @property
    def has_limits(self) -> bool:
        return any([self.max_in_flight, self.tenant_max_in_flight, *self.tenant_limits.values()])

    def is_used_up_by(self, deliveries: int) -> bool:
        return 0 < self.max_deliveries <= deliveries


@dataclass(eq=False)
class Holder:
    """A connection or a timed lease. What it holds is in flight for as long as it is alive."""

    alive: bool = True
    kind: str = "connection"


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
    due: int = 0  # the statement that sent it or made it ready
    rescheduled_at: int = 0
    queue: Queue = field(init=False)
    tenant: Tenant = None
    knows_tenant: bool = False  # the queue had tenants when it was stored
    value: str | None = None  # of the queue's last_value_property
    delivery_count: int = 0
    exists: bool = False
    retires: bool = False  # it is leaving, and goes on superseding earlier versions
    cause_of_death: str | None = None
    detail: str | None = None  # of its death
    requeued: bool = False  # stored anew by its locker
    untouched: bool = False  # since it was requeued
    withdrawn: bool = False  # its locker took it away while it waited
    was_delivered: bool = False  # since it was sent or edited
    has_token: bool = False  # it has been delivered since it was sent, edited or released anew
    given_back: bool = False  # with no reason, and nobody has locked it since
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

    @property
    def takes_a_slot(self) -> bool:
        """Does it count against max_in_flight? It does until its locker commits."""
        if self.locker is None:
            return self.held
        return self.held or self.receiver is self.locker or self.locker.original(self).held

    @property
    def surely_takes_a_slot(self) -> bool:
        """Not if one transaction has both renewed a lapsed hold and ended it."""
        if self.locker is None or self.receiver is self.locker:
            return self.takes_a_slot
        return (self.exists and self.held) or self.locker.original(self).held

    @property
    def last_failure(self) -> str | None:
        if self.holder:
            return f"the {self.holder.kind} ended"
        if self.given_back:
            return "it was given back with no reason"
        return ROLLED_BACK if self.has_token else self.properties.get(DETAIL)

    def is_free_to(self, transaction: Transaction) -> bool:
        return self.locker is None or (self.locker is transaction and self.untouched)

    def is_waiting_for(self, transaction: Transaction) -> bool:
        """Is it ready or delayed, and could the transaction take it away?"""
        is_there = self.exists and self.sender in (None, transaction)
        return is_there and self.is_free_to(transaction) and self.state in ("ready", "delayed")

    def value_of(self, name: str) -> str | None:
        return self.group_id if name == "JMSXGroupID" else self.properties.get(name)

    def note_tenant(self) -> None:
        self.tenant = self.value_of(self.queue.tenant_property)
        self.knows_tenant = bool(self.queue.tenant_property)

    @property
    def first_id(self) -> int:
        return self.properties.get(REPLAY_OF, self.id)

    def is_later_than(self, other: "Message") -> bool:
        """A replayed message is only as recent as the one that it repeats."""
        return (self.first_id, self.id) > (other.first_id, other.id)

    def as_new(self, **changes: Any) -> "Message":
        """What it would be if it were sent now, with no delay and no expiry."""
        kept = "id destination body priority persistent group_id correlation_id".split()
        values = {name: getattr(self, name) for name in kept}
        properties = {k: v for k, v in self.properties.items() if not k.startswith("JMS_jmsq_")}
        values.update(properties=properties, expired=False, delayed_at=0)
        return Message(**values | changes)

    def is_behind(self, other: "Message") -> bool:
        return self.group_id is not None and self.group_id == other.group_id and self.id > other.id


@dataclass
class Request:
    """What a receive asks for. With no holder, the commit settles what it gets."""

    queue: Queue
    selector: Selector
    holder: Holder | None
    limit: int
    takes_turns: bool = True
