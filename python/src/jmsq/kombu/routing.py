"""Kombu's queues, exchanges and bindings, in jmsq's terms.

A lasting queue is the jmsq queue of that name. Its bindings must reach every publisher, so each is
a message that never falls due, in the queue kombu.bindings. The publisher reads them, and sends one
copy to each queue that matches.

An exclusive or auto-delete queue must go when its process dies. So each of its bindings is a
non-durable subscription to the exchange's topic, to which the publisher also gives a copy.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from kombu.exceptions import ChannelError
from kombu.transport.virtual.exchange import TopicExchange
from kombu.utils.json import dumps

from .session import Session

BINDINGS = "kombu.bindings"

# A Celery worker holds a task in memory until its ETA, so it gets it only this long before.
ETA_LEAD = timedelta(minutes=1)

BIND = f"""\
SELECT jmsq.send('{BINDINGS}', NULL::text, delay_ms => jmsq.ms('1000 years'), ttl_ms => 0,
                 persistent => true, correlation_id => %(exchange)s, type => %(type)s,
                 properties => jsonb_build_object('queue', %(queue)s::text,
                                                  'routing_key', %(key)s::text))
 WHERE NOT EXISTS (SELECT FROM jmsq.browse('{BINDINGS}', %(selector)s, state => 'all'))"""
UNBIND = f"""\
SELECT jmsq.cancel('{BINDINGS}', id) FROM jmsq.browse('{BINDINGS}', %s, state => 'all')"""
BOUND = f"""\
SELECT properties ->> 'queue', type, properties ->> 'routing_key'
  FROM jmsq.browse('{BINDINGS}', %s, state => 'all')"""

OPTIONS = """%(body)s::text, body_type => 'object', priority => %(priority)s::int,
             ttl_ms => %(ttl_ms)s::bigint, deliver_at => %(deliver_at)s::timestamptz,
             persistent => %(persistent)s, type => %(type)s"""
SEND = f"SELECT jmsq.send(%(queue)s, {OPTIONS})"
ROUTE = f"""\
SELECT jmsq.send(queue, {OPTIONS}) FROM unnest(%(queues)s::text[]) queue
UNION ALL
SELECT jmsq.publish(%(topic)s, {OPTIONS},
                    properties => jsonb_build_object('routing_key', %(key)s::text))"""

_topics = TopicExchange(None)


def _selector(**values: str) -> str:
    quoted = {name: value.replace("'", "''") for name, value in values.items()}
    return " AND ".join(f"{name} = '{value}'" for name, value in quoted.items())


def _topic(exchange: str) -> str:
    return f"kombu.exchange.{exchange}"


def _matches(exchange_type: str, binding_key: str, routing_key: str) -> bool:
    if exchange_type == "topic":
        return bool(_topics._match(_topics.key_to_pattern(binding_key), routing_key))
    return exchange_type == "fanout" or binding_key == routing_key


def _send_parameters(message: Mapping[str, Any], priority: int) -> dict[str, Any]:
    headers, properties = message["headers"], message["properties"]
    expiration = properties.get("expiration")
    deliver_at = None
    if "task" in headers and expiration is None:
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            if (eta := datetime.fromisoformat(headers["eta"])).tzinfo:
                deliver_at = eta - ETA_LEAD
    return {
        "body": dumps(message),
        "priority": priority,
        "ttl_ms": None if expiration is None else max(int(expiration), 1),
        "deliver_at": deliver_at,
        "persistent": properties.get("delivery_mode") != 1,
        "type": str(headers["task"])[:250] if "task" in headers else None,
    }


class Router:
    def __init__(self, session: Session) -> None:
        self._session = session

        # For each transient queue, its subscriptions and the bindings that each of them serves.
        self._transient: dict[str, dict[str, set[tuple[str, str]]]] = {}

    def is_transient(self, queue: str) -> bool:
        return queue in self._transient

    def sources(self, queue: str) -> list[str]:
        """Where the queue's messages are."""
        return [queue, *self._transient.get(queue, ())]

    def is_wanted(self, queue: str, source: str, routing_key: str) -> bool:
        """One subscription serves all of a queue's patterns, lest two give a copy each."""
        bindings = self._transient.get(queue, {}).get(source)
        return bindings is None or any(_matches(*binding, routing_key) for binding in bindings)

    # Queues

    def declare(self, queue: str, is_transient: bool, arguments: Mapping[str, Any]) -> None:
        if is_transient:
            self._transient.setdefault(queue, {})
        elif ttl_ms := arguments.get("x-message-ttl"):
            configure = "SELECT jmsq.configure(%s, default_ttl_ms => %s)::text"
            self._session.rows(configure, [queue, int(ttl_ms)])
        elif not self.exists(queue):
            self._session.rows("SELECT jmsq.create_queue(%s)", [queue])

    def exists(self, queue: str) -> bool:
        query = "SELECT FROM jmsq.destinations WHERE name = %s"
        return self.is_transient(queue) or bool(self._session.rows(query, [queue]))

    def size(self, queue: str) -> int:
        query = "SELECT coalesce(sum(ready + delayed), 0) FROM jmsq.stats WHERE name = ANY (%s)"
        return int(self._session.rows(query, [self.sources(queue)])[0][0])

    def purge(self, queue: str) -> int:
        query = "SELECT jmsq.purge(name) FROM jmsq.destinations WHERE name = ANY (%s)"
        return sum(count for (count,) in self._session.rows(query, [self.sources(queue)]))

    def delete(self, queue: str) -> None:
        if self.is_transient(queue):
            self.detach(queue)
        else:
            self._session.rows(UNBIND, [_selector(queue=queue)])
        query = "SELECT jmsq.drop(name, force => true) FROM jmsq.destinations WHERE name = %s"
        self._session.rows(query, [queue])

    def detach(self, queue: str) -> None:
        """End a transient queue's bindings."""
        subscriptions = self._transient[queue]
        while subscriptions:
            self._session.rows("SELECT jmsq.detach(%s)::text", [subscriptions.popitem()[0]])

    def drop_if_empty(self, queue: str) -> None:
        with suppress(ChannelError):
            query = "SELECT jmsq.drop(name) FROM jmsq.destinations WHERE name = %s"
            self._session.rows(query, [queue])

    # Bindings

    def _subscription(self, queue: str, exchange: str, exchange_type: str, key: str) -> str:
        identity = repr((queue, exchange, key if exchange_type == "direct" else ""))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
        return f"{queue.encode()[:180].decode(errors='ignore')}.{digest}"

    def bind(self, queue: str, exchange: str, exchange_type: str, key: str) -> None:
        if self.is_transient(queue):
            name = self._subscription(queue, exchange, exchange_type, key)
            selector = _selector(routing_key=key) if exchange_type == "direct" else None
            self._session.become_consumer()
            self._session.rows(
                "SELECT jmsq.subscribe(%s, %s, durable => false, selector => %s)",
                [_topic(exchange), name, selector],
            )
            self._transient[queue].setdefault(name, set()).add((exchange_type, key))
        else:
            selector = _selector(
                JMSCorrelationID=exchange, JMSType=exchange_type, queue=queue, routing_key=key
            )
            binding = {"queue": queue, "exchange": exchange, "type": exchange_type, "key": key}
            self._session.rows(BIND, {**binding, "selector": selector})

    def unbind(self, queue: str, exchange: str, exchange_type: str, key: str) -> None:
        if not self.is_transient(queue):
            selector = _selector(JMSCorrelationID=exchange, queue=queue, routing_key=key)
            self._session.rows(UNBIND, [selector])
            return
        name = self._subscription(queue, exchange, exchange_type, key)
        if bindings := self._transient[queue].get(name):
            bindings.discard((exchange_type, key))

    # Sending

    def send(self, queue: str, message: Mapping[str, Any], priority: int) -> None:
        self._session.rows(SEND, {"queue": queue, **_send_parameters(message, priority)})

    def route(self, exchange: str, key: str, message: Mapping[str, Any], priority: int) -> None:
        bound = self._session.rows(BOUND, [_selector(JMSCorrelationID=exchange)])
        queues = sorted({queue for queue, type_, pattern in bound if _matches(type_, pattern, key)})
        targets = {"queues": queues, "topic": _topic(exchange), "key": key}
        self._session.rows(ROUTE, {**targets, **_send_parameters(message, priority)})
