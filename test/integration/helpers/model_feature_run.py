"""A model run with tenants, limits, rates, last values, large bodies, and the calls on one message.

Settings change under way. Like UpkeepRun, it needs a server with no background worker.
"""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from helpers.model_clients import Client
from helpers.model_run import HOUR_MS, SHOWN_AS
from helpers.model_upkeep_run import UpkeepRun
from helpers.reference_model import Message, Queue, Request, Tenant, Transaction
from helpers.support import Connection

TENANTS = ["ann", "bob", "cy", "di"]
SETTINGS: dict[str, list[Any]] = {
    "tenant_property": ["tenant"] * 4 + ["JMSXGroupID", ""],
    "last_value_property": ["document"] * 4 + [""],
    "max_in_flight": [0, 0, 0, 4, 15],
    "tenant_max_in_flight": [0, 1, 3, 8],
}


class FeatureRun(UpkeepRun):
    def __init__(
        self, connect: Callable[[], Connection], seed: int, use_hints: bool, idle_queues: int = 0
    ) -> None:
        """Idle queues evict what shared memory knows of the others, whose turn it is included."""
        super().__init__(connect, seed, use_hints)
        self.idle_queues = idle_queues
        self.groups = [None] * len(self.groups) + self.groups
        self.seen: Counter[str | None] = Counter()

        # For each round, and each tenant served in it: who has been kept waiting ever since.
        self.waiting_since: dict[tuple[Any, ...], dict[Tenant, set[Tenant]]] = {}
        if not idle_queues:
            self.model.on_turn = self.check_turn

    def weights(self) -> dict[Callable[[Client], None], int]:
        return super().weights() | {
            self.ack: 10,
            self.begin_or_end: 20,
            self.savepoint: 6,
            self.cancel: 2,
            self.reschedule: 4,
            self.amend: 3,
            self.explain: 8,
            self.configure: 1,
            self.configure_tenant: 2,
            self.configure_rate: 3,
            self.pause_or_resume_tenant: 3,
            self.evict: 4 * bool(self.idle_queues),
        }

    def create_queues(self) -> None:
        super().create_queues()
        self.add(Queue(f"{self.name}.unending"))
        for queue in self.queues:
            query = "SELECT jmsq.configure(%s, rate => 1, rate_period_ms => %s)"
            self.call(self.observer, query, queue.name, 24 * HOUR_MS)
            self.set(queue, "rate", 0)
            for name, values in SETTINGS.items():
                self.set(queue, name, self.random.choice(values))

    def evict(self, client: Client) -> None:
        names = [f"{self.name}.idle{n}" for n in self.random.sample(range(self.idle_queues), 12)]
        query = "SELECT jmsq.receive_body(q) FROM unnest(%s::text[]) q, jmsq.create_queue(q)"
        self.call(self.observer, query, names)

    def some_body(self) -> str:
        return super().some_body() * (300 if self.chance(0.2) else 1)

    def some_properties(self) -> dict[str, Any]:
        properties = super().some_properties()
        if self.chance(0.8):
            properties["tenant"] = self.random.choice(TENANTS)
        if self.chance(0.25):
            properties["document"] = self.random.choice("xyz")
        return properties

    # Settings

    def set(self, queue: Queue, name: str, value: Any) -> None:
        self.call(self.observer, f"SELECT jmsq.configure(%s, {name} => %s)", queue.name, value)
        setattr(queue, name, value)

    def configure(self, client: Client) -> None:
        name = self.random.choice(list(SETTINGS))
        self.set(self.random.choice(self.queues), name, self.random.choice(SETTINGS[name]))

    def some_rate(self, spent: int) -> int:
        """Mostly none. Otherwise one that is used up, or soon will be."""
        return 0 if self.chance(0.6) else max(spent + self.random.choice([-1, 2, 9]), 1)

    def configure_rate(self, client: Client) -> None:
        queue = self.random.choice(self.queues)
        self.set(queue, "rate", self.some_rate(queue.spent))
        self.set(queue, "tenant_rate", self.some_rate(max(queue.spent_by.values(), default=0)))

    def configure_tenant(self, client: Client) -> None:
        queue = self.random.choice(self.queues)
        tenant = self.random.choice([None, "a", *TENANTS])
        rate = self.random.choice([None, self.some_rate(queue.spent_by[tenant])])
        self.limit_tenant(queue, tenant, self.random.choice([None, 0, 1, 2]), rate)

    def limit_tenant(
        self, queue: Queue, tenant: Tenant, most: int | None, rate: int | None
    ) -> None:
        query = "SELECT jmsq.configure_tenant(%s, %s, %s, %s)"
        changed = (queue.tenant_limits.get(tenant), queue.tenant_rates.get(tenant)) != (most, rate)
        self.expect(self.call(self.observer, query, queue.name, tenant, most, rate), [(changed,)])
        queue.tenant_limits[tenant], queue.tenant_rates[tenant] = most, rate

    def pause_or_resume_tenant(self, client: Client) -> None:
        queue = self.random.choice(self.queues)
        if queue.paused_tenants and self.chance(0.7):
            self.toggle_pause(queue, min(queue.paused_tenants, key=str))
        elif queue.tenant_property:
            self.toggle_pause(queue, self.random.choice([None, "a", *TENANTS]))

    def toggle_pause(self, queue: Queue, tenant: Tenant) -> None:
        verb = "resume" if tenant in queue.paused_tenants else "pause"
        query = f"SELECT jmsq.{verb}_tenant(%s, %s)"
        self.expect(self.call(self.observer, query, queue.name, tenant), [(True,)])
        queue.paused_tenants ^= {tenant}

    # Where the server has a choice

    def check_turn(self, request: Request, served: Message, options: list[Message]) -> None:
        """Nobody is served twice while another, with something to deliver, waits."""
        key = (request.queue, request.selector, served.priority)
        waiting_since = self.waiting_since.setdefault(key, {})
        others = {m.tenant for m in options} - {served.tenant}
        for waiting in waiting_since.values():
            waiting &= others
        passed_over = waiting_since.get(served.tenant, set())
        self.expect([f"{tenant} is passed over" for tenant in passed_over], [])
        waiting_since[served.tenant] = others
        self.seen["turn"] += bool(others)

    def is_in_doubt(self, queue: Queue) -> bool:
        """A lock on a message that is not in flight may or may not hold others up."""
        contents = self.model.contents(queue)
        for message in (m for m in contents if m.locker):
            if queue.has_limits and message.receipt and not message.takes_a_slot:
                return True
            if message.withdrawn and any(message.is_behind(other) for other in contents):
                return True
        return False

    def replaced(self, transaction: Transaction, queue: Queue) -> list[Message]:
        candidates = [m for m in self.model.contents(queue) if m.value]
        return [m for m in candidates if self.model.is_replaced(transaction, m)]

    def clear_the_way(self, client: Client, queues: list[Queue]) -> bool:
        """Cancel the replaced messages whose going could not be followed. False if some stay."""
        transaction = client.transaction or Transaction(client.holder)
        for queue in queues:
            for message in self.replaced(transaction, queue):
                if message.group_id or transaction.snapshot is not None:
                    self.cancel_message(client, queue.name, message.id)
        return not any(
            m.group_id or transaction.snapshot is not None
            for queue in queues
            for m in self.replaced(transaction, queue)
        )

    def note_side_effects(self, client: Client, transaction: Transaction, queue: Queue) -> None:
        """A replaced message is deleted by whoever comes across it."""
        query = "SELECT state FROM jmsq.explain(%s, %s)"
        for message in self.replaced(transaction, queue):
            if not self.call(client, query, queue.name, message.id):
                self.model.withdraw(transaction, message)
                self.seen["dropped late"] += 1

    def take(
        self, client: Client, queue: Queue, mode: str, selector: str | None, limit: int
    ) -> list[Message]:
        if not self.clear_the_way(client, [queue]) or self.is_in_doubt(queue):
            return []
        transaction = client.transaction or Transaction(client.holder)
        taken = super().take(client, queue, mode, selector, limit)
        for message in taken:
            earlier = [m for m in self.model.versions(queue, message.value) if m.id < message.id]
            self.expect([], [m for m in earlier if m.is_waiting_for(transaction)])
        return taken

    def maintain(self, client: Client) -> None:
        if self.clear_the_way(client, self.queues):
            super().maintain(client)

    def can_send(self, client: Client, message: Message) -> bool:
        """Not if it would wait for another sender, or race with its own expiry to be replaced."""
        if message.expired and "document" in message.properties:
            return False
        return not any(
            (m.sender or (m.locker if m.requeued else None)) not in (None, client.transaction)
            for queue in self.model.route(message)
            for m in self.model.versions(queue, message.value_of(queue.last_value_property))
        )

    # One message

    def some_message(self) -> tuple[str, int]:
        """A destination and an id: mostly of a message that is there."""
        queue = self.random.choice(self.queues)
        ids = [m.id for m in self.model.contents(queue)]
        id = self.random.choice(ids) if ids and self.chance(0.9) else self.random.randint(1, 50)
        return (queue.topic if queue.topic and self.chance(0.4) else queue.name), id

    def edit(
        self, client: Client, call: str, params: tuple[Any, ...], action: Callable[..., None]
    ) -> None:
        """The first two parameters name the message. Only a receiver's lock is not waited for."""
        destination, id = params[:2]
        for copy in self.model.copies(destination, id):
            is_received = copy.locker is copy.receiver and not copy.receipt
            if copy.locker and not is_received:
                return
        result = self.call(client, f"SELECT jmsq.{call}", *params)
        with self.statement(client) as transaction:
            copies = self.model.editable(transaction, destination, id)
            self.expect(result, [(bool(copies),)])
            for copy in copies:
                action(transaction, copy)
                self.seen[call.split("(")[0]] += 1

    def cancel_message(self, client: Client, destination: str, id: int) -> None:
        self.edit(client, "cancel(%s, %s)", (destination, id), self.model.withdraw)

    def cancel(self, client: Client) -> None:
        self.cancel_message(client, *self.some_message())

    def reschedule(self, client: Client) -> None:
        delay_ms, priority = self.random.choice([(0, None), (0, 9), (None, 0), (None, 4)])
        if self.chance(0.1):
            delay_ms = HOUR_MS

        def action(transaction: Transaction, message: Message) -> None:
            successor = self.model.rewrite(transaction, message)
            if priority is not None:
                successor.priority = priority
            if delay_ms is not None:
                waits = delay_ms > 0 and successor.state != "exhausted"
                successor.due = successor.rescheduled_at = self.model.statements
                successor.delayed_at = self.model.statements if waits else 0

        call = "reschedule(%s, %s, %s, priority => %s)"
        self.edit(client, call, (*self.some_message(), delay_ms, priority), action)

    def amend(self, client: Client) -> None:
        body = self.some_body() if self.chance(0.6) else None
        properties = self.some_properties() if body is None or self.chance(0.5) else None

        def action(transaction: Transaction, message: Message) -> None:
            successor = self.model.rewrite(transaction, message)
            successor.body = body or message.body
            if properties is not None:
                own = {k: v for k, v in message.properties.items() if k.startswith("JMS_jmsq_")}
                successor.properties = properties | own
                successor.note_tenant()
                if successor.value:
                    successor.value = successor.value_of(message.queue.last_value_property)

        given = None if properties is None else json.dumps(properties)
        call = "amend(%s, %s, %s::text, %s)"
        self.edit(client, call, (*self.some_message(), body, given), action)

    def explain(self, client: Client) -> None:
        destination, id = self.some_message()
        copies = [m for m in self.model.copies(destination, id) if m.sender is None]
        if any(self.is_in_doubt(m.queue) or (m.locker and m.expired) for m in copies):
            return
        copies = [m for m in copies if m.state in SHOWN_AS]
        query = "SELECT obstacle, state FROM jmsq.explain(%s, %s)"
        found = self.call(self.observer, query, destination, id)
        expected = Counter(self.model.obstacle(m) for m in copies)
        self.expect(Counter(row[0] for row in found), expected)
        if not any(m.locker for m in copies):
            self.expect(sorted(row[1] for row in found), sorted(SHOWN_AS[m.state] for m in copies))
        self.seen.update(expected)

    # The end

    def drain(self) -> None:
        """Takes the limits away first: a batch counts against them until it commits."""
        for queue in self.queues:
            for name in "max_in_flight", "tenant_max_in_flight", "rate", "tenant_rate":
                self.set(queue, name, 0)
            for tenant in queue.tenant_limits:
                self.limit_tenant(queue, tenant, None, None)
            for tenant in sorted(queue.paused_tenants, key=str):
                self.toggle_pause(queue, tenant)
        super().drain()
