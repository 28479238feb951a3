"""LISTEN: every message that becomes receivable is announced, and never by its sender."""

import random

import pytest
from psycopg import sql

from helpers.consumers import WORKER, Listener, browse, drain, lease, send, terminate
from helpers.support import column, in_background, rows, scalar, wait_until


@pytest.fixture
def listener(connect):
    listener = Listener(connect())
    listener.conn.execute("SELECT jmsq.listen('q')")
    return listener


def test_a_listener_wakes_whenever_a_message_becomes_receivable(conn, connect, listener):
    holder = connect()

    def woken_by(action, *arguments):
        assert drain(conn) == []
        listener.forget()
        action(*arguments)
        listener.expect()
        assert len(drain(conn)) == 1

    woken_by(send, conn, "a")
    woken_by(conn.execute, "SELECT jmsq.send('q', 'a', persistent => false)")
    send(conn, "a")
    woken_by(conn.execute, "SELECT jmsq.release(%s)", [lease(holder)])
    send(conn, "a")
    holder.execute("BEGIN; SELECT jmsq.receive('q')")
    woken_by(holder.execute, "ROLLBACK")
    send(conn, "a")
    holder.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    woken_by(holder.execute, "SELECT jmsq.recover()")
    send(conn, "a")
    holder.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    woken_by(holder.close)


@pytest.mark.parametrize(
    "statements",
    [
        "SELECT jmsq.send('q', 'a', delay_ms => 200)",
        "SELECT jmsq.send('q', 'a'); SELECT jmsq.receive('q', lease_ms => 200)",
        """SELECT jmsq.send('q', 'a');
           SELECT jmsq.release(receipt, 200) FROM jmsq.receive('q', lease_ms => 60000)""",
        """SELECT jmsq.configure('q', redelivery_delay_ms => 200), jmsq.send('q', 'a'); COMMIT;
           BEGIN; SELECT jmsq.receive('q'); ROLLBACK""",
    ],
    ids=["delay", "lease", "delayed release", "backoff"],
)
def test_a_listener_wakes_when_time_makes_a_message_ready(conn, listener, statements):
    conn.execute(statements)
    listener.expect()
    while not drain(conn):
        listener.expect()


def test_a_dead_letter_is_announced_on_its_own_queue(conn, listener):
    listener.conn.execute("SELECT jmsq.listen('q.DLQ')")
    send(conn, "a")
    conn.execute("SELECT jmsq.reject(%s)", [lease(conn)])
    listener.expect("q.DLQ")


def test_only_the_queue_that_was_sent_to_is_announced(conn, listener):
    names = ["Orders", "orders", "it's a \"100%\" b-c.d", "é" * 100, "é" * 99 + "è"]
    for name in names:
        channel = scalar(conn, "SELECT jmsq.channel(%s)", [name])
        listener.conn.execute(sql.SQL("LISTEN {}").format(sql.Identifier(channel)))
    for name in names:
        listener.forget()
        send(conn, "secret", queue=name)
        heard = wait_until(lambda: [note for note in listener.take() if note[1] != "marker"])
        assert set(heard) == {(scalar(conn, "SELECT jmsq.channel(%s)", [name]), name)}
        drain(conn, name)


def test_listen_and_unlisten_take_effect_at_commit(conn):
    channels = "SELECT pg_listening_channels()"
    with conn.transaction(force_rollback=True):
        conn.execute("SELECT jmsq.listen('q')")
    assert column(conn, channels) == []
    assert scalar(conn, "SELECT jmsq.listen('q')") == "jmsq_q"
    assert column(conn, channels) == ["jmsq_q"]
    conn.execute("SELECT jmsq.unlisten('q')")
    assert column(conn, channels) == []


def test_the_worker_notifies_so_that_the_sender_takes_no_notify_lock(conn, listener):
    senders = set()
    listener.conn.add_notify_handler(lambda note: senders.add(note.pid))
    send(conn, "a")
    listener.expect()
    assert senders == {scalar(conn, WORKER)}


def test_a_bulk_send_is_announced_once(conn, listener):
    listener.forget()
    heard = []
    listener.conn.add_notify_handler(lambda note: heard.append(note.payload))
    conn.execute("SELECT count(jmsq.send('q', n)) FROM generate_series(1, 2000) n")
    listener.forget()
    assert heard.count("q") == 1


def test_draining_on_each_notification_misses_no_send_of_a_burst(conn, listener):
    bodies = [str(number) for number in range(300)]
    sender = in_background(lambda: [send(conn, body) for body in bodies])
    received = []
    while len(received) < len(bodies):
        listener.expect()
        while batch := drain(listener.conn):
            received += [body for body, _ in batch]
    sender.result(30)
    assert received == bodies


def test_a_new_listener_finds_what_was_sent_while_nobody_listened(conn, connect, listener):
    terminate(conn, listener.conn)
    send(conn, "in the gap")
    successor = Listener(connect())
    successor.conn.execute("SELECT jmsq.listen('q')")
    assert drain(successor.conn) == [("in the gap", 1)]
    send(conn, "after it")
    successor.expect()


@pytest.mark.parametrize("size", [0, 8192, 50_000_000])
def test_a_body_of_any_size_comes_back_and_stays_out_of_the_notification(conn, listener, size):
    body = random.Random(size).randbytes(size)
    conn.execute("SELECT jmsq.send('q', %b)", [body])
    assert set(wait_until(listener.take)) == {("jmsq_q", "q")}
    received = conn.execute("SELECT body_bytes FROM jmsq.receive('q')", binary=True).fetchall()
    assert received == [(body,)]


def test_senders_commit_while_the_notification_queue_is_full(cluster, make_cluster, inapplicable):
    if int(cluster.sql("SHOW server_version_num")) < 170000:
        inapplicable("the notification queue cannot be made small before PostgreSQL 17")
    server = make_cluster({"max_notify_queue_pages": 64})
    with server.connect() as conn, server.connect() as idler:
        listener = Listener(idler)
        idler.execute("SELECT jmsq.listen('q')")
        idler.execute("BEGIN")
        conn.execute(
            """DO $$ BEGIN
                   FOR page IN 1..63 LOOP PERFORM pg_notify('filler', repeat('x', 7990)); COMMIT;
                   END LOOP;
               END $$"""
        )
        for number in range(50):
            conn.execute("SELECT jmsq.send('filler.' || %s || repeat('x', 180), 'a')", [number])
        wait_until(lambda: "too many notifications" in server.log(), what="the queue to fill")
        send(conn, "a")
        assert browse(conn) == ["a"]
        idler.execute("COMMIT")
        listener.expect()
        assert rows(idler, "SELECT body FROM jmsq.receive('q')") == [("a",)]
