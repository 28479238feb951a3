"""A model run with a topic, delivery limits, redelivery delays and expiry.

It needs a server with no background worker, so that messages move only when it calls maintain().
"""

from collections.abc import Callable

from helpers.model_clients import Client
from helpers.model_data import Queue
from helpers.model_run import HOUR_MS, SELECTORS, Run


class UpkeepRun(Run):
    def weights(self) -> dict[Callable[[Client], None], int]:
        return super().weights() | {self.maintain: 3}

    def create_queues(self) -> None:
        name, topic = self.name, f"{self.name}.topic"
        self.add(Queue(f"{name}.q", max_deliveries=2, expiry_queue=f"{name}.q.expired"))

        self.subscribe(topic, f"{name}.all", None)
        self.add(Queue(f"{name}.all", topic, max_deliveries=self.random.choice([1, 3])))

        selector = self.random.choice(["colour = 'red'", "colour IS NULL OR size > 1"])
        self.subscribe(topic, f"{name}.some", selector)
        self.add(
            Queue(
                f"{name}.some",
                topic,
                SELECTORS[selector],
                max_deliveries=2,
                delays_retries=True,
                expiry_queue=f"{name}.some.expired",
            )
        )

    def subscribe(self, topic: str, name: str, selector: str | None) -> None:
        query = "SELECT jmsq.subscribe(%s, %s, durable => true, selector => %s)"
        self.call(self.observer, query, topic, name, selector)

    def some_ttl_ms(self) -> int | None:
        return self.random.choices([None, 1, 24 * HOUR_MS], [6, 1, 2])[0]

    def maintain(self, client: Client) -> None:
        result = self.call(client, "SELECT jmsq.maintain()")
        with self.statement(client) as transaction:
            for queue in self.queues:
                self.note_side_effects(client, transaction, queue)
            self.expect(result, [(self.model.maintain(transaction),)])

    def drain(self) -> None:
        super().drain()
        self.maintain(self.observer)
        for queue in self.queues:
            self.compare_contents(queue)
            self.compare_dead_letters(f"{queue.name}.DLQ")
            if queue.expiry_queue:
                self.compare_dead_letters(queue.expiry_queue)
