"""Makes the same random calls on real connections and on the reference model, and compares.

Calls run one at a time, so a seed always gives the same run. Those that would wait for another
transaction are left out.
"""

import json
from collections.abc import Callable
from typing import Any

from helpers.model_clients import Client, Clients
from helpers.model_data import (
    DETAIL,
    ROLLED_BACK,
    Holder,
    Message,
    Queue,
    Request,
    Selector,
    Transaction,
)
from helpers.support import Connection

HOUR_MS = 3_600_000
COLUMNS = """id destination body delivery_count priority persistent group_id correlation_id
             properties""".split()

# What browse calls each of the model's states. It leaves out expired messages.
SHOWN_AS = dict(ready="ready", in_flight="in_flight", delayed="delayed", exhausted="delayed")

SELECTORS: dict[str | None, Selector] = {
    None: lambda m: True,
    "colour = 'red'": lambda m: m.properties.get("colour") == "red",
    "colour <> 'red'": lambda m: m.properties.get("colour") == "blue",
    "colour IS NULL OR size > 1": lambda m: m.properties.get("size", 2) > 1,
    "JMSPriority < 5": lambda m: m.priority < 5,
    "JMSCorrelationID = 'x'": lambda m: m.correlation_id == "x",
    "JMSXGroupID = 'a'": lambda m: m.group_id == "a",
    "JMSDeliveryMode = 'PERSISTENT'": lambda m: m.persistent,
}


def as_row(message: Message) -> tuple[Any, ...]:
    return tuple(getattr(message, name) for name in COLUMNS)


def as_letter(row: tuple[Any, ...]) -> tuple[Any, ...]:
    """Leaves out what depends on the clock, or on when a process exits."""
    *columns, properties = row
    properties = dict(properties)
    assert properties.pop("JMS_jmsq_dead_at")
    if "transaction rolled back" in (properties[DETAIL] or ""):
        properties[DETAIL] = ROLLED_BACK
    return (*columns, properties)


class Run(Clients):
    """Plain queues, which give the background worker nothing to move at a time of its choosing."""

    selectors = SELECTORS

    def __init__(
        self, connect: Callable[[], Connection], seed: int, use_hints: bool, queues: int = 2
    ) -> None:
        super().__init__(connect, seed, use_hints)
        self.groups = self.random.choice([[None, None, None, "a", "a", "b"], [None, *"abcde"]])
        self.queues = self.model.queues
        self.queue_count = queues
        self.receipts: list[tuple[Message, str]] = []
        self.deliveries = 0

    def weights(self) -> dict[Callable[[Client], None], int]:
        return {
            self.send: 17,
            self.receive: 32,
            self.ack: 5,
            self.release: 7,
            self.extend: 4,
            self.reject: 1,
            self.acknowledge: 2,
            self.recover: 3,
            self.begin_or_end: 14,
            self.savepoint: 9,
            self.prepare: 3,
            self.finish_prepared: 3,
            self.disconnect: 1,
            self.browse: 2,
        }

    def create_queues(self) -> None:
        for number in range(self.queue_count):
            self.add(Queue(f"{self.name}.q{number}"))

    def add(self, queue: Queue) -> None:
        self.queues.append(queue)
        self.call(
            self.observer,
            "SELECT jmsq.configure(%s, max_deliveries => %s, expiry_queue => %s,"
            " redelivery_delay_ms => %s, redelivery_multiplier => 1)",
            *(queue.name, queue.max_deliveries, queue.expiry_queue, HOUR_MS * queue.delays_retries),
        )

    def run(self, steps: int) -> None:
        """Raises Mismatch at the first difference."""
        weights = self.weights()
        try:
            self.create_queues()
            for action in self.random.choices(list(weights), list(weights.values()), k=steps):
                action(self.random.choice(self.clients))
            self.drain()
        finally:
            self.close()

    def new_lease(self) -> tuple[Holder, int]:
        """One that outlasts the run, or one that the caller lets lapse."""
        return Holder(kind="lease"), 1 if self.chance(0.4) else HOUR_MS

    def let_lapse(self, lease: Holder, end: Any) -> None:
        self.observer.conn.execute("SELECT pg_sleep_until(%s + interval '1 ms')", [end])
        lease.alive = False

    def some_delay_ms(self, group: str | None) -> int | None:
        """A delay blocks a group for good, so only one group gets any."""
        return HOUR_MS if group in (None, self.groups[-1]) and self.chance(0.04) else None

    def some_ttl_ms(self) -> int | None:
        """A message that gets 1 has expired before the next call."""
        return None

    def some_body(self) -> str:
        return f"body {self.random.randrange(10**6)}"

    def some_properties(self) -> dict[str, Any]:
        choice = self.random.choice
        properties = {"colour": choice(["red", "blue"]), "size": choice([1, 2])}
        return properties if self.chance(0.7) else {}

    def is_in_doubt(self, queue: Queue) -> bool:
        """Could the server rightly give either of two answers on what is in flight?"""
        return False

    def prepare_send(self, client: Client, queues: list[Queue], message: Message) -> bool:
        """False if the send is to be left out."""
        return True

    def note_side_effects(self, client: Client, transaction: Transaction, queue: Queue) -> None:
        """Follow what the last call was free to do, or to leave for later."""

    # Sending and receiving

    def send(self, client: Client) -> None:
        choice = self.random.choice
        queue = choice(self.queues)
        destination = queue.topic or queue.name
        size = choice([1, 1, 1, 1, 2, 3, 12])
        bodies = [self.some_body() for _ in range(size)]
        group = choice(self.groups)
        delay_ms = self.some_delay_ms(group) if size < 12 else None
        ttl_ms = self.some_ttl_ms()
        options: dict[str, Any] = {
            "priority": choice([0, 4, 4, 4, 9]),
            "persistent": self.chance(0.7),
            "group_id": group,
            "correlation_id": choice([None, None, "x", "y"]),
            "properties": self.some_properties(),
        }
        sample = Message(0, destination, "", **options, expired=ttl_ms == 1, delayed_at=0)
        if not self.prepare_send(client, self.model.route(sample), sample):
            return
        verb = "publish" if queue.topic and self.chance(0.5) else "send"
        function = f"{verb}(%s, %s::text" if size == 1 else "send_batch(%s, %s::text[]"
        ids = self.call(
            client,
            f"SELECT jmsq.{function}, {', '.join(f'{name} => %s' for name in options)},"
            " delay_ms => %s, ttl_ms => %s)",
            destination,
            bodies[0] if size == 1 else bodies,
            *(options | {"properties": json.dumps(options["properties"])}).values(),
            delay_ms,
            ttl_ms,
        )
        if ttl_ms == 1:
            self.observer.conn.execute("SELECT pg_sleep_until(clock_timestamp() + interval '2 ms')")
        with self.statement(client) as transaction:
            options.update(expired=ttl_ms == 1, delayed_at=self.model.statements if delay_ms else 0)
            for (id,), body in zip(ids, bodies, strict=True):
                self.model.send(transaction, Message(id, destination, body, **options))

    def receive(self, client: Client) -> None:
        modes = ["auto", "dups_ok", "client", "client", "lease", "lease"]
        queue = self.random.choice(self.queues)
        if self.is_in_doubt(queue):
            return
        self.take(
            client,
            queue,
            self.random.choice(modes + ["transacted"] * bool(client.transaction)),
            self.random.choice(list(SELECTORS)) if self.chance(0.4) else None,
            self.random.choice([1, 1, 1, 2, 4, 20]),
        )

    def take(
        self, client: Client, queue: Queue, mode: str, selector: str | None, limit: int
    ) -> list[Message]:
        holder, lease_ms = client.holder if mode == "client" else None, None
        if mode == "lease":
            holder, lease_ms = self.new_lease()
        can_wait = client.transaction is None or client.transaction.snapshot is None
        timeout_ms = int(can_wait and self.chance(0.1))
        result = self.call(
            client,
            f"SELECT {', '.join(COLUMNS)}, receipt, lease_expires_at"
            " FROM jmsq.receive(%s, %s, %s, %s, %s, %s)",
            *(queue.name, timeout_ms, selector, None if lease_ms else mode, lease_ms, limit),
        )
        takes_turns = not (selector or "").startswith("JMSCorrelationID")
        request = Request(queue, self.selectors[selector], holder, limit, takes_turns)
        with self.statement(client) as transaction:
            self.note_side_effects(client, transaction, queue)
            expected = self.model.receive(transaction, request, [row[0] for row in result])
        self.expect([row[:-2] for row in result], [as_row(message) for message in expected])
        self.deliveries += len(result)

        for message, (*_, receipt, lease_end) in zip(expected, result):
            self.expect((bool(receipt), bool(lease_end)), (bool(holder), bool(lease_ms)))
            message.receipt = receipt
            if receipt:
                self.receipts.append((message, receipt))
            if mode == "client":
                client.held.append((message, receipt))
        if holder and lease_ms == 1 and result:
            self.let_lapse(holder, max(row[-1] for row in result))
        return expected

    def browse(self, client: Client) -> None:
        queue = self.random.choice(self.queues)
        if not any(message.locker for message in self.model.contents(queue)):
            self.compare_contents(queue)

    def compare_contents(self, queue: Queue) -> None:
        query = f"SELECT {', '.join(COLUMNS)}, state FROM jmsq.browse(%s, state => 'all')"
        shown = [m for m in self.model.lineup(queue) if self.model.is_shown(m)]
        self.expect(
            self.call(self.observer, query, queue.name),
            [(*as_row(m), SHOWN_AS[m.state]) for m in shown],
        )

    def compare_dead_letters(self, name: str) -> None:
        query = f"SELECT {', '.join(COLUMNS)} FROM jmsq.browse(%s) ORDER BY id"
        letters = sorted(self.model.dead_letters.get(name, []), key=lambda m: m.id)
        found = [as_letter(row) for row in self.call(self.observer, query, name)]
        self.expect(found, [as_row(m) for m in letters])

    # Settling

    @staticmethod
    def would_wait(client: Client, message: Message, receipt: str) -> bool:
        return message.receipt == receipt and message.locker not in (None, client.transaction)

    def some_receipts(self, client: Client, count: int) -> list[tuple[Message, str]]:
        """Anybody's receipts: mostly current ones, and now and then recent ones, stale or not."""
        usable = [pair for pair in self.receipts if not self.would_wait(client, *pair)]
        if self.chance(0.85):
            usable = [pair for pair in usable if self.model.is_current(*pair)]
        else:
            usable = usable[-20:]
        return self.random.sample(usable, min(count, len(usable)))

    def by_receipt(self, client: Client, call: str, *params: Any) -> tuple[Message, Any] | None:
        """Make a call that takes a receipt. Unless that is stale, give the message and result."""
        for message, receipt in self.some_receipts(client, 1):
            if self.model.is_current(message, receipt):
                return message, self.call(client, f"SELECT {call}", receipt, *params)[0][0]
            self.expect_stale(client, call, receipt, *params)
        return None

    def expect_stale(self, client: Client, call: str, *params: Any) -> None:
        self.call(client, f"SELECT {call}", *params, error="JQ004")
        if client.transaction and client.transaction.savepoints:
            self.roll_back_to(client, len(client.transaction.savepoints) - 1)
        elif client.transaction:
            self.end(client, "ROLLBACK")

    def ack(self, client: Client) -> None:
        if self.chance(0.5):
            if done := self.by_receipt(client, "jmsq.ack(%s)"):
                self.expect(done[1], True)
                with self.statement(client) as transaction:
                    self.model.ack(transaction, done[0])
            return
        chosen = self.some_receipts(client, 4)
        current = [pair[0] for pair in chosen if self.model.is_current(*pair)]
        query = "SELECT jmsq.ack_batch(%s::text[], missing_ok => true)"
        self.expect(self.call(client, query, [pair[1] for pair in chosen]), [(len(current),)])
        with self.statement(client) as transaction:
            for message in current:
                self.model.ack(transaction, message)

    def release(self, client: Client) -> None:
        reason = "busy" if self.chance(0.25) else None
        count_attempt = self.chance(0.8)
        delay_ms = self.random.choices([None, 0, HOUR_MS], [10, 10, 1])[0]
        call = "jmsq.release(%s, %s, %s, %s)"
        if done := self.by_receipt(client, call, delay_ms, reason, count_attempt):
            delayed = None if delay_ms is None else delay_ms > 0
            with self.statement(client) as transaction:
                self.model.release(transaction, done[0], delayed, reason, count_attempt)

    def extend(self, client: Client) -> None:
        lease, lease_ms = self.new_lease()
        call = "jmsq.extend(%s, %s)"
        for message, receipt in self.some_receipts(client, 1):
            if self.is_in_doubt(message.queue):
                return
            is_current = self.model.is_current(message, receipt)
            if not (is_current and self.model.can_extend(client.viewpoint, message)):
                self.expect_stale(client, call, receipt, lease_ms)
                return
            [(end,)] = self.call(client, f"SELECT {call}", receipt, lease_ms)
            with self.statement(client) as transaction:
                self.model.hold(transaction, message, lease)
            if lease_ms == 1:
                self.let_lapse(lease, end)

    def reject(self, client: Client) -> None:
        if done := self.by_receipt(client, "jmsq.reject(%s)"):
            with self.statement(client) as transaction:
                self.model.bury(transaction, done[0], "rejected", None)

    def acknowledge(self, client: Client) -> None:
        if any(self.would_wait(client, *pair) for pair in client.held):
            return
        with self.statement(client) as transaction:
            held = self.model.held_by(transaction)
            self.expect(self.call(client, "SELECT jmsq.acknowledge()"), [(len(held),)])
            for message in held:
                self.model.ack(transaction, message)

    def recover(self, client: Client) -> None:
        if any(self.would_wait(client, *pair) for pair in client.held):
            return
        with self.statement(client) as transaction:
            count = self.model.recover(transaction)
            self.expect(self.call(client, "SELECT jmsq.recover()"), [(count,)])

    # The end

    def drain(self) -> None:
        """End everything, then see that all that is left comes out."""
        for client in list(self.clients):
            self.disconnect(client)
        while self.prepared:
            self.finish_prepared(self.observer)
        for queue in self.queues:
            self.compare_contents(queue)
        for message, receipt in self.receipts:
            if self.model.is_current(message, receipt) and message.held:
                self.call(self.observer, "SELECT jmsq.release(%s)", receipt)
                with self.statement(self.observer) as transaction:
                    self.model.release(transaction, message, None, None, True)
        for queue in self.queues:
            while self.take(self.observer, queue, "auto", None, 100_000):
                pass
            left = self.model.contents(queue)
            blocked = {m.group_id for m in left if m.state == "delayed"} - {None}
            self.expect([m for m in left if m.state == "ready" and m.group_id not in blocked], [])
            self.compare_contents(queue)
            self.compare_dead_letters(f"{queue.name}.DLQ")
