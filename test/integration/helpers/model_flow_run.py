"""A model run with tenants, pauses, limits and rates, whose settings change under way.

Like UpkeepRun, it needs a server with no background worker.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

from helpers.model_clients import Client
from helpers.model_data import Message, Queue, Request, Tenant
from helpers.model_run import HOUR_MS
from helpers.model_upkeep_run import UpkeepRun
from helpers.support import Connection

TENANTS = ["ann", "bob", "cy", "di"]
SETTINGS: dict[str, list[Any]] = {
    "tenant_property": ["tenant"] * 4 + ["JMSXGroupID", ""],
    "max_in_flight": [0, 0, 0, 4, 15],
    "tenant_max_in_flight": [0, 1, 3, 8],
}


class FlowRun(UpkeepRun):
    settings = SETTINGS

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
            self.configure: 1,
            self.configure_tenant: 2,
            self.configure_rate: 3,
            self.pause_or_resume_tenant: 3,
            self.evict: 4 * bool(self.idle_queues),
        }

    def create_queues(self) -> None:
        super().create_queues()
        self.add(Queue(f"{self.name}.unending"))

    def add(self, queue: Queue) -> None:
        super().add(queue)
        query = "SELECT jmsq.configure(%s, rate => 1, rate_period_ms => %s)"
        self.call(self.observer, query, queue.name, 24 * HOUR_MS)
        self.set(queue, "rate", 0)
        for name, values in self.settings.items():
            self.set(queue, name, self.random.choice(values))

    def evict(self, client: Client) -> None:
        names = [f"{self.name}.idle{n}" for n in self.random.sample(range(self.idle_queues), 12)]
        query = "SELECT jmsq.receive_body(q) FROM unnest(%s::text[]) q, jmsq.create_queue(q)"
        self.call(self.observer, query, names)

    def some_properties(self) -> dict[str, Any]:
        properties = super().some_properties()
        if self.chance(0.8):
            properties["tenant"] = self.random.choice(TENANTS)
        return properties

    # Settings

    def set(self, queue: Queue, name: str, value: Any) -> None:
        self.call(self.observer, f"SELECT jmsq.configure(%s, {name} => %s)", queue.name, value)
        setattr(queue, name, value)

    def configure(self, client: Client) -> None:
        name = self.random.choice(list(self.settings))
        self.set(self.random.choice(self.queues), name, self.random.choice(self.settings[name]))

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
            if queue.has_limits and message.receipt and not message.surely_takes_a_slot:
                return True
            if message.withdrawn and any(message.is_behind(other) for other in contents):
                return True
        return False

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
