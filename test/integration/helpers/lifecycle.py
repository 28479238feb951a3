"""What the tests of backup, replication and maintenance share: a load, and a well-used database."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg

from helpers.support import column, in_background, raises_sqlstate, rows, scalar, wait_until

Connection = psycopg.Connection[Any]
Connect = Callable[..., Connection]

HOUR_MS = 3_600_000
UPDATE = "ALTER EXTENSION jmsq UPDATE"


def take_bodies(conn: Connection, queue: str) -> list[str]:
    """Receive all that is ready."""
    return column(conn, "SELECT body FROM jmsq.receive(%s, max_messages => 10000)", [queue])


def lease(conn: Connection, queue: str, lease_ms: int = HOUR_MS) -> str:
    """Lease the next message, which must be there, and give its receipt."""
    query = "SELECT receipt FROM jmsq.receive(%s, lease_ms => %s)"
    (receipt,) = column(conn, query, [queue, lease_ms])
    return str(receipt)


def worker_pids(observer: Connection, database: str) -> list[int]:
    query = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'jmsq worker' AND datname = %s"
    return column(observer, query, [database])


@contextmanager
def notified(listener: Connection, queue: str) -> Iterator[None]:
    """Expect what the block does to notify a connection that listens on the queue."""
    payloads: list[str] = []

    def note(notification: psycopg.Notify) -> None:
        payloads.append(notification.payload)

    def arrived() -> bool:
        listener.execute("SELECT")
        return queue in payloads

    listener.execute("SELECT")
    listener.add_notify_handler(note)
    yield
    wait_until(arrived, what=f"a notification for {queue}")
    listener.remove_notify_handler(note)


def assert_a_listener_wakes(connect: Connect, queue: str = "doorbell") -> None:
    with connect() as listener, connect() as sender:
        listener.execute("SELECT jmsq.listen(%s)", [queue])
        with notified(listener, queue):
            sender.execute("SELECT jmsq.send(%s, 'ring')", [queue])
        assert take_bodies(listener, queue) == ["ring"]


def assert_indexes_are_sound(conn: Connection) -> None:
    """Every B-tree in the schema is well formed and has an entry for every row."""
    conn.execute("CREATE EXTENSION IF NOT EXISTS amcheck")
    assert rows(
        conn,
        """SELECT bt_index_check(c.oid, heapallindexed => true)
             FROM pg_class c JOIN pg_am a ON a.oid = c.relam
            WHERE c.relnamespace = 'jmsq'::regnamespace AND a.amname = 'btree'""",
    )


def double_a_primary_key(conn: Connection, queue: str) -> None:
    """Store the dead letter "doubled" three times under one key, as release 1.0 could."""
    set_unique = """UPDATE pg_index SET indisunique = %s
                     WHERE indexrelid = 'jmsq.stored_message_pkey'::regclass"""
    conn.execute("SELECT jmsq.subscribe('twins', 'twin')")
    conn.execute("SELECT jmsq.configure('twin', dead_letter_queue => %s)", [queue])
    conn.execute("SELECT jmsq.publish('twins', 'doubled')")
    conn.execute("SELECT jmsq.reject(%s)", [lease(conn, "twin")])
    with conn.transaction():
        conn.execute(set_unique, [False])
        conn.execute(
            """INSERT INTO jmsq.stored_message
               SELECT m.* FROM jmsq.stored_message m, generate_series(1, 2)
                WHERE body = 'doubled'"""
        )
        conn.execute(set_unique, [True])


class Load:
    """A producer and two consumers of the queue "payments", running for the length of a `with`.

    They write the tables "sent" and "settled" in the transactions that send and settle. The lists
    of the same names hold what the server confirmed to them. With may_be_outdated, a client whose
    connection is ended connects again, and is counted in `reconnected`.
    """

    def __init__(self, connect: Connect, lease_ms: int = HOUR_MS) -> None:
        self.sent: list[int] = []
        self.settled: list[int] = []
        self.reconnected: list[int] = []
        self.server_may_fail = False
        self.may_be_outdated = False
        self._connect = connect
        self._lease_ms = lease_ms
        self._stop = threading.Event()
        self._clients: list[Future[None]] = []

    def __enter__(self) -> "Load":
        with self._connect() as conn:
            conn.execute("CREATE TABLE sent (id bigint); CREATE TABLE settled (id bigint)")
        self.add_clients()
        return self

    def add_clients(self) -> None:
        """Start three more, and wait until each has made a call."""
        for step in (self._produce, self._consume, self._consume_under_lease):
            conn = self._connect()
            step(conn)
            self._clients.append(in_background(self._repeat, step, conn))

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for client in self._clients:
            client.result(60)

    def _repeat(self, step: Callable[[Connection], None], conn: Connection) -> None:
        pid = conn.info.backend_pid
        try:
            while not self._stop.is_set():
                step(conn)
        except psycopg.OperationalError:
            if self.may_be_outdated and conn.broken:
                self.reconnected.append(pid)
                self._repeat(step, self._connect())
            elif not self.server_may_fail:
                raise
        finally:
            conn.close()

    def _produce(self, conn: Connection) -> None:
        self.sent += column(
            conn,
            """INSERT INTO sent
               SELECT jmsq.send('payments', 'pay', ttl_ms => %s, correlation_id => n::text,
                                group_id => CASE WHEN n = 1 THEN 'account' END)
                 FROM generate_series(1, 3) n
               RETURNING id""",
            [HOUR_MS],
        )

    def _consume(self, conn: Connection) -> None:
        query = "INSERT INTO settled SELECT id FROM jmsq.receive('payments', 20) RETURNING id"
        self.settled.extend(column(conn, query))

    def _consume_under_lease(self, conn: Connection) -> None:
        receive = "SELECT id, receipt FROM jmsq.receive('payments', 20, lease_ms => %s)"
        settle = "INSERT INTO settled SELECT %s WHERE jmsq.ack(%s, missing_ok => %s) RETURNING id"
        may_lapse = self._lease_ms < HOUR_MS
        for message_id, receipt in rows(conn, receive, [self._lease_ms]):
            self.settled.extend(column(conn, settle, [message_id, receipt, may_lapse]))

    def wait_for_progress(self, messages: int = 30) -> None:
        goal = len(self.settled) + messages

        def reached() -> bool:
            for client in self._clients:
                if client.done():
                    client.result()
            return len(self.settled) >= goal

        wait_until(reached, what=f"{messages} more messages to be settled")

    def assert_each_is_settled_once(self, conn: Connection) -> None:
        """Consume what is left, then compare the two tables and what was confirmed."""

        def drained() -> bool:
            conn.execute(
                "INSERT INTO settled SELECT id FROM jmsq.receive('payments', max_messages => 10000)"
            )
            return not rows(conn, "SELECT id FROM jmsq.browse('payments', NULL, 1, 'all')")

        assert set(self.settled) <= set(column(conn, "SELECT id FROM settled"))
        wait_until(drained, what="the queue to be empty")
        sent = column(conn, "SELECT id FROM sent ORDER BY id")
        assert set(self.sent) <= set(sent)
        assert len(set(sent)) == len(sent)
        assert column(conn, "SELECT id FROM settled ORDER BY id") == sent


def describe(conn: Connection) -> dict[str, list[Any]]:
    """All that the API shows of what is durable."""
    return {
        "destinations": rows(
            conn, "SELECT * FROM jmsq.destinations WHERE NOT temporary ORDER BY name"
        ),
        "subscriptions": rows(conn, "SELECT * FROM jmsq.subscriptions WHERE durable ORDER BY name"),
        "grants": rows(conn, "SELECT * FROM jmsq.grants ORDER BY 1, 2, 3"),
        "messages": rows(
            conn,
            """SELECT d.name, m.*
                 FROM jmsq.destinations d, jmsq.browse(d.name, state => 'all') m
                WHERE d.kind <> 'topic' AND NOT d.temporary AND m.persistent
                ORDER BY d.name, m.id""",
        ),
    }


@dataclass
class Estate:
    """A database with something of every durable kind, and what a copy of it must do.

    Release 1.0 can build it, even on the servers where it cannot insert several rows at once.
    """

    role: str
    description: dict[str, list[Any]]
    receipt: str
    deduped_id: int
    last_id: int

    @classmethod
    def build(cls, connect: Connect, role: str) -> "Estate":
        with connect() as conn, connect(user=role) as app:
            conn.execute("SELECT jmsq.grant('orders', %s, 'send, receive')", [role])
            conn.execute("SELECT jmsq.grant('prices.#', %s, 'receive')", [role])
            conn.execute("SELECT jmsq.grant('audit', %s, 'receive')", [role])
            conn.execute("SELECT jmsq.grant('notices', 'public', 'browse')")
            app.execute("SELECT jmsq.subscribe('prices.*', 'audit', selector => 'cents > 100')")
            conn.execute(
                """SELECT jmsq.configure('orders', max_deliveries => 3, max_length => 100);
                   SELECT jmsq.send('orders', 'rejected');
                   SELECT jmsq.reject(receipt, 'no stock')
                     FROM jmsq.receive('orders', lease_ms => 3600000);
                   SELECT jmsq.send('orders', 'plain', correlation_id => 'c1', ttl_ms => 3600000);
                   SELECT jmsq.send('orders', 'urgent', priority => 9, properties => '{"a": 1}');
                   SELECT jmsq.send('orders', 'tomorrow', delay_ms => 86400000);
                   SELECT jmsq.send('files', '\\x00ff0a5c'::bytea);
                   SELECT jmsq.send('files', string_agg(md5(n::text), E'\\t\\n'))
                     FROM generate_series(1, 2000) n;
                   SELECT jmsq.publish('prices.tea', 'old', properties => '{"cents": 250}');
                   SELECT jmsq.send('ledger', 'first', group_id => 'g');
                   SELECT jmsq.send('ledger', 'second', group_id => 'g');
                   SELECT jmsq.send('paused', 'waiting');
                   SELECT jmsq.pause('paused')"""
            )
            receipt = lease(conn, "ledger")
            deduped_id = scalar(conn, "SELECT jmsq.send('invoices', 'once', dedupe_key => 'k')")
            assert take_bodies(conn, "invoices") == ["once"]
            last_id = scalar(conn, "SELECT jmsq.send('retries', 'again')")
            with conn.transaction(force_rollback=True):
                assert take_bodies(conn, "retries") == ["again"]
            return cls(role, describe(conn), receipt, deduped_id, last_id)

    def assert_lives_on(self, connect: Connect) -> None:
        with connect() as conn, connect(user=self.role) as app:
            assert describe(conn) == self.description

            assert scalar(app, "SELECT jmsq.send('orders', 'new')") > self.last_id
            by_correlation = "SELECT body FROM jmsq.browse('orders', 'JMSCorrelationID = ''c1''')"
            assert column(conn, by_correlation) == ["plain"]
            assert take_bodies(app, "orders") == ["urgent", "plain", "new"]
            with raises_sqlstate("42501"):
                take_bodies(app, "files")

            conn.execute(
                """SELECT jmsq.publish('prices.tea', 'low', properties => '{"cents": 5}');
                   SELECT jmsq.publish('prices.jam', 'new', properties => '{"cents": 500}')"""
            )
            assert take_bodies(app, "audit") == ["old", "new"]

            assert take_bodies(conn, "ledger") == []
            assert scalar(conn, "SELECT jmsq.ack(%s)", [self.receipt])
            assert take_bodies(conn, "ledger") == ["second"]

            resend = "SELECT jmsq.send('invoices', 'twice', dedupe_key => 'k')"
            assert scalar(conn, resend) == self.deduped_id
            assert take_bodies(conn, "invoices") == []

            assert column(conn, "SELECT delivery_count FROM jmsq.receive('retries')") == [2]
            assert take_bodies(conn, "paused") == []
            assert scalar(conn, "SELECT jmsq.redrive('orders.DLQ')") == 1
            assert take_bodies(conn, "orders") == ["rejected"]
            assert_indexes_are_sound(conn)
        assert_a_listener_wakes(connect)
