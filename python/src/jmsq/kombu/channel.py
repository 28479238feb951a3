"""Kombu's channel: AMQP's verbs, in calls on the connection's session and router."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kombu.exceptions import ChannelError, ConnectionError
from kombu.transport import base, virtual
from kombu.utils.json import loads

from .._outcomes import ACK, RETURN, Outcome

if TYPE_CHECKING:
    from .transport import Transport

MAX_BATCH = 100

# Under the server's limit for one session, which a prefetch count of 0 would otherwise pass.
MAX_UNACKNOWLEDGED = 50_000


@dataclass
class _Consumer:
    queue: str
    no_ack: bool
    callback: Callable[[virtual.Message], object]


class Channel(virtual.Channel):
    """A message's delivery tag is its receipt."""

    supports_fanout = True

    def __init__(self, connection: "Transport", **options: Any) -> None:
        super().__init__(connection, **options)
        self._transport = connection
        self._session = connection.session
        self._router = connection.router
        self.consumers: dict[str, _Consumer] = {}
        self.inbox: deque[tuple[_Consumer, virtual.Message]] = deque()

    def close(self) -> None:
        """If the session has gone, so have its holds."""
        if self._session.closed:
            self.do_restore = False
        super().close()
        with suppress(ConnectionError, ChannelError):
            self._session.flush()

    # Queues and bindings

    def prepare_queue_arguments(self, arguments: Any, **options: Any) -> Any:
        return base.to_rabbitmq_queue_arguments(arguments, **options)

    def _new_queue(self, queue: str, **options: Any) -> None:
        is_transient = bool(options.get("exclusive") or options.get("auto_delete"))
        self._router.declare(queue, is_transient, options.get("arguments") or {})

    def queue_declare(self, queue: str | None = None, passive: bool = False, **options: Any) -> Any:
        return super().queue_declare(queue, passive, **({} if passive else options))

    def _has_queue(self, queue: str, **options: Any) -> bool:
        return self._router.exists(queue)

    def _size(self, queue: str) -> int:
        return self._router.size(queue)

    def _purge(self, queue: str) -> int:
        return self._router.purge(queue)

    def queue_delete(
        self, queue: str, if_unused: bool = False, if_empty: bool = False, **options: Any
    ) -> None:
        if not (if_empty and self._size(queue)):
            self._router.delete(queue)
            self.state.queue_bindings_delete(queue)

    def queue_bind(
        self,
        queue: str,
        exchange: str | None = None,
        routing_key: str = "",
        arguments: Any = None,
        **options: Any,
    ) -> None:
        exchange = exchange or "amq.direct"
        self._router.bind(queue, exchange, self.typeof(exchange).type, routing_key or "")
        self.state.binding_declare(queue, exchange, routing_key, arguments)
        if self._transport.is_consuming(queue):
            self._listen(queue)

    def queue_unbind(
        self,
        queue: str,
        exchange: str | None = None,
        routing_key: str = "",
        arguments: Any = None,
        **options: Any,
    ) -> None:
        exchange = exchange or "amq.direct"
        self._router.unbind(queue, exchange, self.typeof(exchange).type, routing_key or "")
        self.state.binding_delete(queue, exchange, routing_key)

    def get_table(self, exchange: str) -> list[tuple[str, None, str]]:
        """The bindings that this connection has declared."""
        keys = self.state.bindings
        return [(key.routing_key, None, key.queue) for key in keys if key.exchange == exchange]

    # Sending

    def basic_publish(
        self, message: dict[str, Any], exchange: str, routing_key: str, **options: Any
    ) -> None:
        self._inplace_augment_message(message, exchange, routing_key)
        priority = self._get_message_priority(message)
        if exchange:
            self._router.route(exchange, routing_key or "", message, priority)
        else:
            self._router.send(routing_key, message, priority)

    # Receiving

    def _listen(self, queue: str) -> None:
        for source in self._router.sources(queue):
            self._session.listen(source)

    def basic_consume(
        self,
        queue: str,
        no_ack: bool,
        callback: Callable[[virtual.Message], object],
        consumer_tag: str,
        **options: Any,
    ) -> None:
        self._listen(queue)
        self.consumers[consumer_tag] = _Consumer(queue, no_ack, callback)
        self._consumers.add(consumer_tag)

    def basic_cancel(self, consumer_tag: str) -> None:
        if not (consumer := self.consumers.pop(consumer_tag, None)):
            return
        self._consumers.discard(consumer_tag)
        taken, self.inbox = self.inbox, deque(x for x in self.inbox if x[0] is not consumer)
        with suppress(ConnectionError):
            for owner, message in taken:
                if owner is consumer:
                    self._session.settle(message.delivery_tag, RETURN)
            self._session.flush()
            if not self._transport.is_consuming(consumer.queue):
                self._end_consuming(consumer.queue)

    def _end_consuming(self, queue: str) -> None:
        for source in self._router.sources(queue):
            self._session.rows("SELECT jmsq.unlisten(%s)::text", [source])
            self._session.ready.pop(source, None)
        if self._router.is_transient(queue):
            self._router.detach(queue)
            self._router.drop_if_empty(queue)
            self.state.queue_bindings_delete(queue)

    def basic_qos(
        self, prefetch_size: int = 0, prefetch_count: int = 0, apply_global: bool = False
    ) -> None:
        super().basic_qos(prefetch_size, prefetch_count, apply_global)
        self._session.ring()

    @property
    def _held(self) -> int:
        return len(self.qos._delivered) - len(self.qos._dirty)

    @property
    def is_busy(self) -> bool:
        """Whether its consumers have enough in hand to go on with."""
        return bool(self._held > self.qos.prefetch_count // 8)

    def _room(self, consumer: _Consumer) -> int:
        if consumer.no_ack:
            return MAX_BATCH
        limit = min(self.qos.prefetch_count or MAX_UNACKNOWLEDGED, MAX_UNACKNOWLEDGED)
        return int(min(limit - self._held, MAX_BATCH)) if self.qos.can_consume() else 0

    def fetch(self, source: str) -> None:
        """Fill the inbox from there, if one of the consumers wants it and has room."""
        for tag, consumer in list(self.consumers.items()):
            if (
                source in self._router.sources(consumer.queue)
                and (room := self._room(consumer)) > 0
            ):
                self.consumers[tag] = self.consumers.pop(tag)  # the others go first next time
                messages = self._receive(consumer.queue, source, room) or ()
                self.inbox.extend((consumer, message) for message in messages)
                return

    def _receive(self, queue: str, source: str, count: int) -> list[virtual.Message] | None:
        """None if the source is empty."""
        if not (rows := self._session.receive(source, count)):
            return None
        messages = []
        for receipt, redelivered, body in rows:
            try:
                payload = loads(body)
                payload["properties"]["delivery_tag"] = receipt
                message = self.Message(payload, channel=self)
                message.delivery_info["redelivered"] = redelivered
                key = message.delivery_info.get("routing_key") or ""
            except Exception as error:
                reason = f"the body cannot be decoded as a Kombu message: {error!r}"
                self._session.settle(receipt, Outcome("reject", None, reason))
                continue
            if self._router.is_wanted(queue, source, key):
                messages.append(message)
            else:
                self._session.settle(receipt, ACK)
        if len(messages) < len(rows):
            self._session.flush()
            self._session.ring()
        return messages

    def deliver_one(self) -> None:
        consumer, message = self.inbox.popleft()
        consumer.callback(self._hand_over(message, consumer.no_ack))

    def _hand_over(self, message: virtual.Message, no_ack: bool) -> virtual.Message:
        if no_ack:
            self._session.settle(message.delivery_tag, ACK)
            self._session.flush()
        else:
            self.qos.append(message, message.delivery_tag)
        return message

    def basic_get(self, queue: str, no_ack: bool = False, **options: Any) -> virtual.Message | None:
        self._session.become_consumer()
        for source in self._router.sources(queue):
            while (messages := self._receive(queue, source, 1)) is not None:
                if messages:
                    return self._hand_over(messages[0], no_ack)
        return None

    def drain_events(self, timeout: float | None = None, callback: object = None) -> None:
        self._transport.drain_events(self._transport, timeout)

    # Settling

    def _settle(self, delivery_tag: str, outcome: Outcome, multiple: bool = False) -> None:
        held = self.qos._delivered
        if delivery_tag not in held:  # it needed no acknowledgement
            return
        tags = list(held)[: list(held).index(delivery_tag) + 1] if multiple else [delivery_tag]
        for tag in tags:
            if tag not in self.qos._dirty:
                self._session.settle(tag, outcome)
                self.qos.ack(tag)
        self._transport.flush_soon()

    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        self._settle(delivery_tag, ACK, multiple)

    def basic_reject(self, delivery_tag: str, requeue: bool = False) -> None:
        rejected = Outcome("reject", None, "the consumer rejected it")
        self._settle(delivery_tag, Outcome("release") if requeue else rejected)

    def basic_recover(self, requeue: bool = False) -> None:
        for delivery_tag in list(self.qos._delivered):
            self._settle(delivery_tag, Outcome("release"))

    def _restore(self, message: virtual.Message) -> None:
        """A channel that closes gives its messages back uncounted."""
        with suppress(ConnectionError):
            self._session.settle(message.delivery_tag, RETURN)
