"""The reference model, where every destination keeps its history for longer than the run."""

from dataclasses import dataclass, replace

from helpers.model_data import REPLAY_OF, Message, Queue, Selector, Transaction
from helpers.reference_model import Change, Model


@dataclass(eq=False)
class Event:
    """A topic has published the message, or a queue has had it acknowledged."""

    source: str
    message: Message
    at: int  # the statement
    exists: bool = False
    writer: Transaction | None = None  # until it commits
    remover: Transaction | None = None

    def is_visible_to(self, transaction: Transaction) -> bool:
        is_written = self.exists and self.writer in (None, transaction)
        return is_written and self.remover is not transaction


class HistoryModel(Model):
    def __init__(self) -> None:
        super().__init__()
        self.events: list[Event] = []

    def is_topic(self, name: str) -> bool:
        return any(queue.topic == name for queue in self.queues)

    def _record(self, transaction: Transaction, event: Event) -> None:
        self.events.append(event)
        transaction.change(event, exists=True, writer=transaction)

    def commit(self, transaction: Transaction) -> None:
        super().commit(transaction)
        self.events = [e for e in self.events if e.exists and e.remover is not transaction]
        for event in self.events:
            if event.writer is transaction:
                event.writer = None

    def send(self, transaction: Transaction, message: Message) -> None:
        super().send(transaction, message)
        if self.is_topic(message.destination):
            published = replace(message, due=self.statements)
            self._record(transaction, Event(message.destination, published, self.statements))

    def ack(self, transaction: Transaction, message: Message) -> None:
        super().ack(transaction, message)
        self._record(transaction, Event(message.queue.name, replace(message), self.statements))

    def edit(
        self, transaction: Transaction, destination: str, id: int, change: Change | None
    ) -> bool:
        """A topic's history follows an edit that names the topic."""
        is_done = super().edit(transaction, destination, id, change)
        if not (is_done and self.is_topic(destination)):
            return is_done
        for event in self.history(transaction, destination, 0, lambda m: m.id == id):
            transaction.change(event, remover=transaction)
            if change is not None:
                message = replace(event.message)
                message.queue = Queue(destination)
                change(message)
                self._record(transaction, Event(destination, message, event.at))
        return is_done

    def history(
        self, transaction: Transaction, source: str, since: int, selector: Selector
    ) -> list[Event]:
        """The events after that statement, in the order in which their messages were sent."""
        events = [e for e in self.events if e.source == source and e.is_visible_to(transaction)]
        chosen = [e for e in events if e.at > since and selector(e.message)]
        return sorted(chosen, key=lambda event: event.message.id)

    def replay(self, transaction: Transaction, event: Event, target: str, id: int) -> bool:
        """Send the event's message again under a new id. False if the target leaves it out."""
        message = event.message.as_new(id=id, due=self.statements)
        message.properties[REPLAY_OF] = event.message.first_id
        if self.is_topic(target):
            self.send(transaction, replace(message, destination=target))
            return True
        [queue] = [queue for queue in self.queues if queue.name == target]
        if queue.topic is None:
            message.destination = target
        return queue.selector(message) and self.arrive(transaction, queue, message)

    def fill_backlog(self, transaction: Transaction, subscription: Queue, since: int) -> int:
        """Give it the copies that it would have had, if it had been there."""
        assert subscription.topic
        events = self.history(transaction, subscription.topic, since, subscription.selector)
        owed = [replace(event.message) for event in events if not event.message.expired]
        return sum(self.arrive(transaction, subscription, message) for message in owed)
