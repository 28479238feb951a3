"""The transport, through Kombu's own interface."""

import os
import threading
from datetime import datetime, timedelta, timezone

import pytest
from kombu import Connection, Exchange, Queue
from kombu.asynchronous import Hub
from kombu.exceptions import ChannelError, ConnectionError

import jmsq

Q = Queue("q")


@pytest.fixture
def connect(conn):
    connections = []

    def open_connection():
        connections.append(Connection(f"jmsq:///{conn.info.dbname}"))
        return connections[-1]

    yield open_connection
    for connection in connections:
        connection.release()


def publish(connection, body, key="q", exchange="", **options):
    connection.Producer().publish(body, routing_key=key, exchange=exchange, **options)


def consume(connection, *queues, **options):
    messages = []
    consumer = connection.Consumer(list(queues), on_message=messages.append, **options)
    consumer.consume()
    return consumer, messages


def drain(connection, messages, count):
    """Wait for that many in all, and see that no more are there."""
    while len(messages) < count:
        connection.drain_events(timeout=30)
    with pytest.raises(TimeoutError):
        connection.drain_events(timeout=0.1)
    return [message.payload for message in messages]


def test_the_highest_priority_goes_first_within_the_prefetch_count(connect, browse):
    sender, receiver = connect(), connect()
    for body, priority in ("none", None), ("low", 1), ("beyond", 255), ("high", 8):
        publish(sender, body, priority=priority)
    _, messages = consume(receiver, Q, prefetch_count=2)
    assert drain(receiver, messages, 2) == ["beyond", "high"]
    assert browse("state").count("in_flight") == 2

    messages[1].ack(multiple=True)
    assert drain(receiver, messages, 4)[2:] == ["low", "none"]
    assert len(browse()) == 2


def test_what_each_way_of_settling_does(conn, connect, browse):
    connection = connect()
    jmsq.send(conn, "q", "not from Kombu")
    for body in "ack", "reject", "requeue", "keep":
        publish(connection, body)
    _, messages = consume(connection, Q)
    drain(connection, messages, 4)
    messages[0].ack()
    messages[1].reject()
    messages[2].requeue()
    assert drain(connection, messages, 5)[4] == "requeue"
    assert [m.delivery_info["redelivered"] for m in messages[3:]] == [False, True]
    foreign, rejected = browse("properties ->> 'JMS_jmsq_detail'", "q.DLQ")
    assert "cannot be decoded" in foreign and "rejected" in rejected

    connection.release()
    assert browse("state, delivery_count") == [("ready", 1), ("ready", 0)]


def test_holds_end_with_the_connection_whatever_a_forked_child_does(
    conn, connect, browse, wait_until
):
    connection = connect()
    publish(connection, "x")
    _, messages = consume(connection, Q)
    drain(connection, messages, 1)
    if (child := os.fork()) == 0:
        connection.release()
        os._exit(0)
    os.waitpid(child, 0)
    assert Q(connection).queue_declare(passive=True).message_count == 0

    conn.execute("SELECT pg_terminate_backend(%s)", browse("holder_pid"))
    wait_until(lambda: browse("state") == ["ready"])
    for _ in range(2):  # and it does not go on quietly, with no consumer
        with pytest.raises(ConnectionError):
            connection.drain_events(timeout=30)


def test_an_idle_consumer_sends_nothing_and_another_thread_can_make_room(conn, connect):
    connection = connect()
    _, messages = consume(connection, Q, prefetch_count=1)
    drain(connection, messages, 0)
    last = "SELECT max(query_start) FROM pg_stat_activity WHERE application_name = 'jmsq-python'"
    last += " AND datname = current_database()"
    before = conn.execute(last).fetchone()
    with pytest.raises(TimeoutError):
        connection.drain_events(timeout=1.5)
    assert conn.execute(last).fetchone() == before

    for body in 1, 2:
        publish(connect(), body)
    drain(connection, messages, 1)
    threading.Timer(0.1, messages[0].ack).start()
    assert drain(connection, messages, 2) == [1, 2]


def test_in_an_event_loop_quick_work_shares_commits_and_slow_work_holds_up_no_ack(
    conn, connect, browse, wait_until, monkeypatch
):
    monkeypatch.setattr("jmsq.kombu.linger.LINGER_SECONDS", 0.2)
    monkeypatch.setattr("jmsq.kombu.linger.OVERDUE_SECONDS", 1)
    connection, hub, seen = connect(), Hub(), []
    for body in range(40):
        publish(connection, body)

    def work(message):
        seen.append(message.payload)
        if len(seen) == 40:
            wait_until(lambda: len(browse()) == 1)
        message.ack()

    connection.Consumer([Q], on_message=work, prefetch_count=10).consume()
    connection.register_with_event_loop(hub)
    next_xid = "SELECT pg_current_xact_id()::text::bigint"
    (before,) = conn.execute(next_xid).fetchone()
    while len(seen) < 40 or browse():
        hub.run_once()
    assert seen == list(range(40))
    assert conn.execute(next_xid).fetchone()[0] - before < 20
    hub.close()


@pytest.mark.parametrize("auto_delete", [False, True])
@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("direct", ["it's.x"]),
        ("topic", ["it's.x", "it's.y"]),
        ("fanout", ["it's.x", "it's.y", "z"]),
    ],
)
def test_bindings_reach_other_connections_and_give_one_copy(connect, kind, expected, auto_delete):
    exchange, receiver = Exchange("e", kind), connect()
    queue = Queue("q", exchange, "it's.x", auto_delete=auto_delete)
    _, messages = consume(receiver, queue, no_ack=True)
    queue(receiver).bind_to(exchange, "it's.*")
    queue(receiver).declare()
    for key in "it's.x", "it's.y", "z":
        publish(connect(), key, key, "e")
    assert drain(receiver, messages, len(expected)) == expected

    for key in "it's.x", "it's.*":
        queue(receiver).unbind_from(exchange, key)
    publish(connect(), "unbound", "it's.x", "e")
    assert drain(receiver, messages, 0) == expected


def test_a_transient_queue_leaves_nothing_behind(conn, connect):
    consumer, _ = consume(connect(), Queue("t", Exchange("e", "fanout"), exclusive=True))
    publish(connect(), "x", "t")
    consumer.connection.drain_events(timeout=30)
    consumer.purge()
    consumer.connection.release()
    assert conn.execute("SELECT name FROM jmsq.subscriptions").fetchall() == []


def test_get_size_purge_and_delete(connect, browse):
    connection = connect()
    queue = Queue("q", Exchange("e"), "k")(connection)
    with pytest.raises(ChannelError, match="NOT_FOUND"):
        queue.queue_declare(passive=True)
    queue.declare()
    for body in b"\0\xff", b"2", b"3":
        publish(connection, body, "k", "e", content_type="x/y", content_encoding="binary")
    assert queue.get(no_ack=True).body == b"\0\xff"
    assert queue.queue_declare(passive=True).message_count == 2
    assert queue.purge() == 2
    assert queue.get() is None
    queue.delete()
    assert browse(queue="kombu.bindings") == []


def test_expiry_and_a_far_eta_are_left_to_the_server(connect, browse):
    eta = datetime.now(timezone.utc) + timedelta(days=1)
    publish(connect(), "x", headers={"task": "shop.mail", "eta": eta.isoformat()})
    assert browse("type, state, deliver_at") == [
        ("shop.mail", "delayed", eta - timedelta(minutes=1))
    ]
    publish(connect(), "x", "r", expiration=600)
    assert browse("date_trunc('second', expires_at - sent_at)", "r") == [timedelta(minutes=10)]


def test_a_password_is_used_and_not_shown():
    url = "jmsq://me:p%40ss%2F@db1:5433,db2/shop?sslmode=require"
    for connection in Connection(url), Connection(url).clone():
        assert connection.as_uri() == url.replace("p%40ss%2F", "**")
        assert connection.as_uri(include_password=True) == url
        assert "p%40" not in connection.info()["hostname"]
        assert set(connection.transport._conninfo().split()) == {
            *("user=me", "password=p@ss/", "host=db1,db2", "port=5433,"),
            *("dbname=shop", "sslmode=require"),
        }


def test_a_missing_extension_is_named(conn, connect):
    conn.execute("DROP EXTENSION jmsq; DROP SCHEMA IF EXISTS jmsq")
    with pytest.raises(jmsq.SetupError, match="CREATE EXTENSION jmsq"):
        connect().connect()
