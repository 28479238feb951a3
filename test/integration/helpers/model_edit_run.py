"""A model run that adds large bodies, the calls on one message, and moves from another queue."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from helpers.model_clients import Client
from helpers.model_data import Message, Queue
from helpers.model_last_value_run import LastValueRun
from helpers.model_run import HOUR_MS, SHOWN_AS
from helpers.reference_model import Change


class EditRun(LastValueRun):
    def weights(self) -> dict[Callable[[Client], None], int]:
        edits = {self.cancel: 2, self.reschedule: 4, self.amend: 3, self.explain: 8}
        return super().weights() | edits | {self.move_in: 3}

    def create_queues(self) -> None:
        super().create_queues()
        self.aside: list[Message] = []

    def some_body(self) -> str:
        return super().some_body() * (300 if self.chance(0.2) else 1)

    def some_message(self) -> tuple[str, int]:
        """A destination and an id: mostly of a message that is there."""
        queue = self.random.choice(self.queues)
        ids = [m.id for m in self.model.contents(queue)]
        id = self.random.choice(ids) if ids and self.chance(0.9) else self.random.randint(1, 50)
        return (queue.topic if queue.topic and self.chance(0.4) else queue.name), id

    def edit(
        self, client: Client, call: str, params: tuple[Any, ...], change: Change | None
    ) -> None:
        """The first two parameters name the message. Only a receiver's lock is not waited for."""
        destination, id = params[:2]
        if any(m.id == id for letters in self.model.dead_letters.values() for m in letters):
            if destination not in (queue.name for queue in self.queues):
                return  # the model's dead letters are outside its transactions
        for copy in self.model.copies(destination, id):
            is_received = copy.locker is copy.receiver and not copy.receipt
            if copy.locker and not is_received:
                return
        result = self.call(client, f"SELECT jmsq.{call}", *params)
        with self.statement(client) as transaction:
            is_done = self.model.edit(transaction, destination, id, change)
        self.expect(result, [(is_done,)])
        self.seen[call.split("(")[0]] += is_done

    def cancel(self, client: Client) -> None:
        self.edit(client, "cancel(%s, %s)", self.some_message(), None)

    def reschedule(self, client: Client) -> None:
        delay_ms, priority = self.random.choice([(0, None), (0, 9), (None, 0), (None, 4)])
        if self.chance(0.1):
            delay_ms = HOUR_MS

        def change(message: Message) -> None:
            if priority is not None:
                message.priority = priority
            if delay_ms is not None:
                waits = delay_ms > 0 and message.state != "exhausted"
                message.due = message.rescheduled_at = self.model.statements
                message.delayed_at = self.model.statements if waits else 0

        call = "reschedule(%s, %s, %s, priority => %s)"
        self.edit(client, call, (*self.some_message(), delay_ms, priority), change)

    def may_have_forgotten(self, queue: Queue, value: str | None, message: Message) -> bool:
        """A later version, which left while the message was no version of that value there."""
        return value is not None and any(
            m.retires and m.queue is queue and m.value == value and m.is_later_than(message)
            for m in self.model.retired + self.model.messages
        )

    def can_give_value(self, copy: Message, value: str | None) -> bool:
        if copy.properties.get("document") == value:
            return True
        if not copy.queue.last_value_property:
            return copy.value is None
        return not self.may_have_forgotten(copy.queue, value, copy)

    def move_in(self, client: Client) -> None:
        """Send a version to a queue outside the model, and move it or an earlier one in."""
        source, queue = f"{self.name}.aside", self.queues[0]
        properties = {"document": self.random.choice("xyz")}
        query = "SELECT jmsq.send(%s, 'moved', properties => %s)"
        [(id,)] = self.call(self.observer, query, source, json.dumps(properties))
        self.aside.append(Message(id, source, "moved", 4, True, None, None, properties, False, 0))

        message = self.random.choice(self.aside[-3:] + self.aside[:1])
        value = message.properties["document"]
        if self.chance(0.3) or self.may_have_forgotten(queue, value, message):
            return
        self.aside.remove(message)
        self.purge_versions(client, [queue], value)
        selector = f"JMSMessageID = 'ID:{message.id}'"
        count = self.call(client, "SELECT jmsq.move(%s, %s, %s)", source, queue.name, selector)
        with self.statement(client) as transaction:
            message.due = self.model.statements
            is_moved = self.model.arrive(transaction, queue, message)
        self.expect(count, [(int(is_moved),)])
        self.seen["moved in" if is_moved else "dropped"] += 1

    def amend(self, client: Client) -> None:
        destination, id = self.some_message()
        body = self.some_body() if self.chance(0.6) else None
        properties = self.some_properties() if body is None or self.chance(0.5) else None
        if properties is not None:
            copies, value = self.model.copies(destination, id), properties.get("document")
            if not all(self.can_give_value(copy, value) for copy in copies):
                return
            self.purge_versions(client, [copy.queue for copy in copies], value)

        def change(message: Message) -> None:
            message.body = body or message.body
            if properties is not None:
                own = {k: v for k, v in message.properties.items() if k.startswith("JMS_jmsq_")}
                if message.properties.get("document") != properties.get("document"):
                    message.value = properties.get(message.queue.last_value_property)
                    self.seen["new value"] += message.value is not None
                message.properties = properties | own
                message.note_tenant()

        given = None if properties is None else json.dumps(properties)
        self.edit(client, "amend(%s, %s, %s::text, %s)", (destination, id, body, given), change)

    def explain(self, client: Client) -> None:
        destination, id = self.some_message()
        copies = [m for m in self.model.copies(destination, id) if m.sender is None]
        for copy in copies:
            if self.is_in_doubt(copy.queue) or (copy.locker and (copy.expired or copy.value)):
                return
        copies = [m for m in copies if self.model.is_shown(m)]
        query = "SELECT obstacle, state FROM jmsq.explain(%s, %s)"
        found = self.call(self.observer, query, destination, id)
        expected = Counter(self.model.obstacle(m) for m in copies)
        self.expect(Counter(row[0] for row in found), expected)
        if not any(m.locker for m in copies):
            self.expect(sorted(row[1] for row in found), sorted(SHOWN_AS[m.state] for m in copies))
        self.seen.update(expected)
