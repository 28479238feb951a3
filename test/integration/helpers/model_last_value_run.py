"""A model run that adds last values.

A version that is superseded while it is out of reach can come back as a row that no call shows.
Whoever comes across that row deletes it, so the run looks in the tables to learn who has.
"""

import json
from collections.abc import Callable
from typing import Any

from helpers.model_clients import Client
from helpers.model_data import Message, Queue, Transaction
from helpers.model_flow_run import FlowRun

ROW = """SELECT m.id FROM (TABLE jmsq.stored_message UNION ALL TABLE jmsq.stored_message_unlogged) m
           JOIN jmsq.destination d ON m.lane BETWEEN d.key AND d.key + 9
          WHERE d.name = %s AND m.id = %s"""
VERSIONS = "document IS NOT NULL"


class LastValueRun(FlowRun):
    settings = FlowRun.settings | {"last_value_property": ["document"] * 4 + [""]}
    selectors = FlowRun.selectors | {VERSIONS: lambda m: "document" in m.properties}

    def weights(self) -> dict[Callable[[Client], None], int]:
        return super().weights() | {self.overtake: 14}

    def overtake(self, client: Client) -> None:
        """Send a later version of one that is out of reach, and perhaps let the two meet."""
        mode = self.random.choice(["auto", "client", "lease"])
        taken = self.take(client, self.random.choice(self.queues), mode, VERSIONS, 1)
        away = [m for m in taken or self.model.messages if m.value and (m.held or m.locker)]
        if away:
            self.send_later_version(self.random.choice(self.clients), self.random.choice(away))

    def send_later_version(self, client: Client, earlier: Message) -> None:
        later = earlier.as_new(
            destination=earlier.queue.topic or earlier.queue.name,
            body=self.some_body(),
            priority=9,
            persistent=self.chance(0.7),
            correlation_id=None,
        )
        if not self.prepare_send(client, self.model.route(later), later):
            return
        [(later.id,)] = self.call(
            client,
            "SELECT jmsq.send(%s, %s::text, priority => 9, persistent => %s, group_id => %s,"
            " properties => %s)",
            *(later.destination, later.body, later.persistent, later.group_id),
            json.dumps(later.properties),
        )
        with self.statement(client) as transaction:
            self.model.send(transaction, later)
        if client.transaction and self.chance(0.5):
            self.end(client, "COMMIT")
        if self.chance(0.5):
            self.take(client, earlier.queue, "auto", VERSIONS, 2)
        if self.chance(0.7):
            self.bring_back(earlier)
            self.take(self.observer, earlier.queue, "auto", VERSIONS, 20)

    def bring_back(self, message: Message) -> None:
        for client in self.clients:
            if client.transaction and message.locker is client.transaction:
                self.end(client, "ROLLBACK")
        if message.exists and message.held and message.receipt and not message.locker:
            self.call(self.observer, "SELECT jmsq.release(%s)", message.receipt)
            with self.statement(self.observer) as transaction:
                self.model.release(transaction, message, None, None, True)

    def some_properties(self) -> dict[str, Any]:
        properties = super().some_properties()
        if self.chance(0.4):
            properties["document"] = self.random.choice("xyz")
        return properties

    def superseded(self, transaction: Transaction, queues: list[Queue]) -> list[Message]:
        return [
            m
            for m in self.model.messages
            if m.queue in queues
            and m.is_waiting_for(transaction)
            and self.model.is_superseded(transaction, m)
        ]

    def purge(self, client: Client, message: Message) -> None:
        selector = f"JMSMessageID = 'ID:{message.id}'"
        result = self.call(client, "SELECT jmsq.purge(%s, %s)", message.queue.name, selector)
        self.expect(result, [(1,)])
        with self.statement(client) as transaction:
            self.model.withdraw(transaction, message)

    def clear_the_way(self, client: Client, queues: list[Queue]) -> None:
        """Purge the superseded messages whose going could not be followed."""
        for message in self.superseded(client.viewpoint, queues):
            if message.group_id or client.viewpoint.snapshot is not None:
                self.purge(client, message)

    def note_side_effects(self, client: Client, transaction: Transaction, queue: Queue) -> None:
        for message in self.superseded(transaction, [queue]):
            self.seen["superseded"] += 1
            if not self.call(client, ROW, queue.name, message.id):
                self.model.withdraw(transaction, message, retires=False)

    def take(
        self, client: Client, queue: Queue, mode: str, selector: str | None, limit: int
    ) -> list[Message]:
        self.clear_the_way(client, [queue])
        return [] if self.is_in_doubt(queue) else super().take(client, queue, mode, selector, limit)

    def maintain(self, client: Client) -> None:
        self.clear_the_way(client, self.queues)
        super().maintain(client)

    def prepare_send(self, client: Client, queues: list[Queue], message: Message) -> bool:
        """Not if it would wait for another sender, or race with its own expiry to be replaced."""
        if message.expired and "document" in message.properties:
            return False
        versions = [
            m
            for queue in queues
            for m in self.model.versions(queue, message.value_of(queue.last_value_property))
        ]
        senders = {m.sender or (m.locker if m.requeued else None) for m in versions}
        if senders - {None, client.transaction}:
            return False
        self.purge_versions(client, queues, message.properties.get("document"))
        return True

    def purge_versions(self, client: Client, queues: list[Queue], value: str | None) -> None:
        """The superseded ones, since a new version looks for them past only a few dead rows."""
        for version in self.superseded(client.viewpoint, queues):
            if version.value == value:
                self.purge(client, version)
