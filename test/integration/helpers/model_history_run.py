"""A model run that adds the ways back from the past: replay, subscribe(since) and redrive."""

from collections.abc import Callable
from typing import Any

from helpers.model_clients import Client
from helpers.model_data import Queue
from helpers.model_edit_run import EditRun
from helpers.model_history import HistoryModel
from helpers.model_run import HOUR_MS, SELECTORS

MAX_QUEUES = 6
LAST_ID = "SELECT last_value FROM jmsq.message_id"


class HistoryRun(EditRun):
    model_class = HistoryModel
    model: HistoryModel

    def weights(self) -> dict[Callable[[Client], None], int]:
        ways_back = {self.replay: 5, self.subscribe_since: 1, self.redrive: 2}
        return super().weights() | ways_back | {self.mark_time: 2}

    def create_queues(self) -> None:
        super().create_queues()
        self.topic = f"{self.name}.topic"
        self.keep_history(self.topic)
        self.marks: list[tuple[int, Any]] = [(0, "-infinity")]

    def add(self, queue: Queue) -> None:
        super().add(queue)
        self.keep_history(queue.name)

    def keep_history(self, name: str) -> None:
        query = "SELECT jmsq.configure(%s, retention_ms => %s)"
        self.call(self.observer, query, name, 24 * HOUR_MS)

    def mark_time(self, client: Client) -> None:
        """Note a moment, both as the model counts it and as the server does."""
        [(now,)] = self.call(self.observer, "SELECT clock_timestamp()")
        self.marks.append((self.model.statements, now))

    def replay(self, client: Client) -> None:
        choice = self.random.choice
        published = [self.topic, self.topic, *(queue.name for queue in self.queues if queue.topic)]
        sent = [queue.name for queue in self.queues if not queue.topic]
        source = choice(published + sent)
        targets = sent + (published if source in published else [self.topic])
        target = choice([source, choice(targets)])
        queues = [queue for queue in self.queues if target in (queue.name, queue.topic)]
        since, since_time = choice(self.marks[-4:])
        selector = choice(list(SELECTORS))
        events = self.model.history(client.viewpoint, source, since, SELECTORS[selector])
        if len(events) > 20 or not all(
            self.prepare_send(client, queues, event.message.as_new()) for event in events
        ):
            return

        [(last_id,)] = self.call(self.observer, LAST_ID)
        query = "SELECT jmsq.replay(%s, %s, %s::timestamptz, selector => %s)"
        result = self.call(client, query, source, target, since_time, selector or "TRUE")
        with self.statement(client) as transaction:
            results = [
                self.model.replay(transaction, event, target, id)
                for id, event in enumerate(events, last_id + 1)
            ]
        self.expect(result, [(sum(results),)])
        self.seen.update("replayed" if is_sent else "left out" for is_sent in results)

    def subscribe_since(self, client: Client) -> None:
        """It would wait for the transactions that have used the topic, so all end first."""
        if len(self.queues) == MAX_QUEUES or len(self.marks) < 3 * len(self.queues) - 6:
            return
        for other in self.clients:
            if other.transaction:
                self.begin_or_end(other)
        while self.prepared:
            self.finish_prepared(self.observer)

        since, since_time = self.random.choice(self.marks[: len(self.marks) // 2])
        selector = self.random.choice(list(SELECTORS))
        queue = Queue(f"{self.name}.late{len(self.queues)}", self.topic, SELECTORS[selector])
        query = """SELECT jmsq.subscribe(%s, %s, durable => true, selector => %s,
                                         since => %s::timestamptz)"""
        self.call(self.observer, query, self.topic, queue.name, selector, since_time)
        with self.statement(self.observer) as transaction:
            self.seen["backlog"] += self.model.fill_backlog(transaction, queue, since)
        self.compare_contents(queue)
        self.add(queue)

    def redrive(self, client: Client) -> None:
        dead = self.model.dead_letters
        letters = [(q, letter) for q in self.queues for letter in dead.get(f"{q.name}.DLQ", [])]
        if not letters:
            return
        queue, letter = self.random.choice([pair for pair in letters if pair[1].value] or letters)
        self.purge_versions(self.observer, [queue], letter.properties.get("document"))
        selector = f"JMSMessageID = 'ID:{letter.id}'"
        query = "SELECT jmsq.redrive(%s, %s)"
        count = self.call(self.observer, query, f"{queue.name}.DLQ", selector)
        with self.statement(self.observer) as transaction:
            is_sent = self.model.redrive(transaction, queue, letter)
        self.expect(count, [(int(is_sent),)])
        self.seen["redriven"] += 1
