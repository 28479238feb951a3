"""Sends, receives and acks under PREPARE TRANSACTION, finished from another connection."""

from contextlib import contextmanager

import pytest

from helpers.consumers import HOUR_MS, PROMPTLY, Listener, drain, start_waiting
from helpers.lifecycle import worker_pids
from helpers.support import (
    column,
    execute_in_background,
    raises_sqlstate,
    scalar,
    wait_until,
    wait_until_blocked,
)


@contextmanager
def prepared(conn, gid):
    conn.execute("BEGIN")
    yield
    conn.execute(f"PREPARE TRANSACTION '{gid}'")


@pytest.mark.parametrize("outcome", ["COMMIT", "ROLLBACK"])
def test_a_prepared_transaction_takes_effect_when_it_is_finished(conn, connect, outcome):
    conn.execute("SELECT jmsq.subscribe('t', 'sub')")
    conn.execute("SELECT jmsq.send_batch('in', ARRAY['leased', 'held', 'auto', 'free'])")
    worker = connect()
    receipt = scalar(conn, f"SELECT receipt FROM jmsq.receive('in', lease_ms => {HOUR_MS})")
    worker.execute("SELECT jmsq.receive('in', ack_mode => 'client')")
    with prepared(worker, "xa"):
        worker.execute("SELECT jmsq.ack(%s), jmsq.acknowledge()", [receipt])
        worker.execute("SELECT jmsq.receive('in')")
        worker.execute("SELECT jmsq.send('q', 'sent'), jmsq.publish('t', 'published')")
        worker.execute("SELECT jmsq.send('q', 'volatile', persistent => false)")
    worker.execute("DISCARD ALL")

    conn.execute("SELECT jmsq.send('q', 'later')")
    assert drain(conn) == [("later", 1)]
    assert drain(conn, "sub") == []
    assert drain(conn, "in") == [("free", 1)]

    conn.execute(f"{outcome} PREPARED 'xa'")
    if outcome == "COMMIT":
        assert drain(conn) == [("sent", 1), ("volatile", 1)]
        assert drain(conn, "sub") == [("published", 1)]
        assert drain(conn, "in") == []
    else:
        assert drain(conn) == drain(conn, "sub") == []
        assert drain(conn, "in") == [("held", 2), ("auto", 2)]
    assert scalar(conn, "SELECT jmsq.ack(%s, true)", [receipt]) == (outcome == "ROLLBACK")


def test_a_rolled_back_acknowledge_leaves_the_messages_held(conn, connect):
    conn.execute("SELECT jmsq.send('q', 'held')")
    conn.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    with prepared(conn, "xa"):
        assert scalar(conn, "SELECT jmsq.acknowledge()") == 1
    other = connect()
    other.execute("ROLLBACK PREPARED 'xa'")
    assert drain(other) == []
    assert scalar(conn, "SELECT jmsq.acknowledge()") == 1
    assert column(conn, "SELECT id FROM jmsq.browse('q', state => 'all')") == []


def test_a_change_of_holds_cannot_be_prepared(conn):
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['held', 'free'])")
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('q', ack_mode => 'client')")
    for call in [
        "receive('q', ack_mode => 'client')",
        f"receive('q', lease_ms => {HOUR_MS})",
        f"extend('{receipt}', {HOUR_MS})",
        f"release('{receipt}')",
        "recover()",
    ]:
        with raises_sqlstate("JQ005"), prepared(conn, "xa"):
            conn.execute(f"SELECT jmsq.{call}")
        assert column(conn, "SELECT body FROM jmsq.browse('q')") == ["free"]

    with prepared(conn, "xa"):
        conn.execute("SAVEPOINT s; SELECT jmsq.recover(); ROLLBACK TO s")
    conn.execute("COMMIT PREPARED 'xa'")
    assert scalar(conn, "SELECT jmsq.acknowledge()") == 1


# What a prepared transaction did, how it ends, and the message that this frees.
each_way_to_free_a_message = pytest.mark.parametrize(
    "queue, work, outcome, expected",
    [
        ("empty", "SELECT jmsq.send(%s, 'sent')", "COMMIT", "sent"),
        ("new", "SELECT jmsq.send(%s, 'sent')", "COMMIT", "sent"),
        ("grouped", "SELECT jmsq.receive(%s)", "ROLLBACK", "first"),
        ("grouped", "SELECT jmsq.receive(%s)", "COMMIT", "second"),
        ("paused", "SELECT jmsq.resume(%s)", "COMMIT", "kept"),
    ],
    ids=["send", "new_queue", "receive_undone", "group_passed_on", "resume"],
)


def prepare_work(conn, queue, work):
    conn.execute("SELECT jmsq.create_queue('empty')")
    conn.execute("SELECT jmsq.send('paused', 'kept'), jmsq.pause('paused')")
    conn.execute("SELECT jmsq.send_batch('grouped', ARRAY['first', 'second'], group_id => 'g')")
    with prepared(conn, "xa"):
        conn.execute(work, [queue])


@each_way_to_free_a_message
def test_finishing_wakes_a_waiting_consumer(conn, connect, queue, work, outcome, expected):
    prepare_work(conn, queue, work)
    received = start_waiting(conn, connect(), f"SELECT jmsq.receive_body('{queue}', -1)")

    connect().execute(f"{outcome} PREPARED 'xa'")
    assert received.result(PROMPTLY) == [(expected,)]


@pytest.mark.parametrize(
    "obstacle, removal",
    [
        ("SELECT NULL", "SELECT jmsq.ack('{}')"),
        ("SELECT jmsq.pause('q'), jmsq.ack('{}')", "SELECT jmsq.resume('q')"),
    ],
    ids=["ack", "resume"],
)
def test_a_consumer_wakes_though_the_worker_first_looks_after_the_commit(
    conn, connect, database, obstacle, removal
):
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['first', 'second'], group_id => 'g')")
    receipt = scalar(conn, f"SELECT receipt FROM jmsq.receive('q', lease_ms => {HOUR_MS})")
    conn.execute(obstacle.format(receipt))
    received = start_waiting(conn, connect(), "SELECT jmsq.receive_body('q', -1)")
    [worker] = wait_until(lambda: worker_pids(conn, database))
    conn.execute("SELECT jmsq.maintain()")

    blocker = connect()
    with blocker.transaction():
        blocker.execute("LOCK pg_db_role_setting")  # which the worker reads twice a second
        wait_until_blocked(conn, worker, "Lock")
        with prepared(conn, "xa"):
            conn.execute(removal.format(receipt))
        conn.execute("COMMIT PREPARED 'xa'")
    assert received.result(PROMPTLY) == [("second",)]


def test_a_group_is_passed_on_when_its_delayed_front_is_cancelled(conn, connect):
    front = scalar(conn, f"SELECT jmsq.send('q', 'x', delay_ms => {HOUR_MS}, group_id => 'g')")
    conn.execute("SELECT jmsq.send('q', 'behind', group_id => 'g'), jmsq.listen('q')")
    listener, other = Listener(conn), connect()
    listener.forget()
    with prepared(other, "xa"):
        other.execute("SELECT jmsq.cancel('q', %s)", [front])
    listener.forget()

    other.execute("COMMIT PREPARED 'xa'")
    listener.expect()
    assert drain(conn) == [("behind", 1)]


def test_a_delayed_front_whose_cancel_outlasts_a_restart_passes_its_group_on(make_cluster):
    cluster = make_cluster()
    with cluster.connect() as conn:
        front = scalar(conn, f"SELECT jmsq.send('q', 'x', delay_ms => {HOUR_MS}, group_id => 'g')")
        conn.execute("SELECT jmsq.send('q', 'behind', group_id => 'g')")
        with prepared(conn, "xa"):
            conn.execute("SELECT jmsq.cancel('q', %s)", [front])
        cluster.restart("fast")

    with cluster.connect() as conn, cluster.connect() as coordinator:
        conn.execute("SELECT jmsq.listen('q')")
        assert drain(conn) == []
        listener = Listener(conn)
        listener.forget()
        coordinator.execute("COMMIT PREPARED 'xa'")
        listener.expect()
        assert drain(conn) == [("behind", 1)]


@each_way_to_free_a_message
def test_finishing_wakes_a_listener(conn, connect, queue, work, outcome, expected):
    prepare_work(connect(), queue, work)
    conn.execute("SELECT jmsq.listen(%s)", [queue])
    listener = Listener(conn)
    listener.forget()

    connect().execute(f"{outcome} PREPARED 'xa'")
    listener.expect(queue)
    assert scalar(conn, "SELECT jmsq.receive_body(%s)", [queue]) == expected


def test_a_prepared_send_holds_up_only_its_own_dedupe_key(conn, connect):
    with prepared(conn, "xa"):
        first = scalar(conn, "SELECT jmsq.send('q', 'first', dedupe_key => 'k')")
    conn.execute("SELECT jmsq.send('q', 'other', dedupe_key => 'other')")
    other = connect()
    repeat = execute_in_background(other, "SELECT jmsq.send('q', 'again', dedupe_key => 'k')")
    wait_until_blocked(conn, other.info.backend_pid, on="Lock")
    conn.execute("COMMIT PREPARED 'xa'")
    assert repeat.result(60) == [(first,)]
    assert column(conn, "SELECT name FROM jmsq.destinations") == ["q"]


@pytest.mark.parametrize("stop", ["fast", "immediate"])
def test_prepared_work_outlasts_a_restart_and_wakes_listeners(make_cluster, stop):
    cluster = make_cluster()
    with cluster.connect() as conn:
        conn.execute("SELECT jmsq.subscribe('t', 'sub')")
        conn.execute("SELECT jmsq.send('acked', 'x'), jmsq.send('returned', 'x')")
        conn.execute("SELECT jmsq.send_batch('grouped', ARRAY['x', 'next'], group_id => 'g')")
        receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('acked', lease_ms => 1)")
        with prepared(conn, "kept"):
            conn.execute("SELECT jmsq.send('q', 'sent'), jmsq.publish('t', 'published')")
            conn.execute("SELECT jmsq.ack(%s) FROM jmsq.receive('grouped')", [receipt])
        with prepared(conn, "undone"):
            conn.execute("SELECT jmsq.send('q', 'undone') FROM jmsq.receive('returned')")
        cluster.restart(stop)

    woken = {"q", "sub", "grouped", "returned"}
    with cluster.connect() as conn, cluster.connect() as coordinator:
        for queue in woken | {"acked"}:
            conn.execute("SELECT jmsq.listen(%s)", [queue])
            assert drain(conn, queue) == []
        listener = Listener(conn)
        listener.forget()
        coordinator.execute("COMMIT PREPARED 'kept'")
        coordinator.execute("ROLLBACK PREPARED 'undone'")

        silent = set(woken)

        def all_are_notified():
            silent.difference_update(payload for _, payload in listener.take())
            return not silent

        wait_until(all_are_notified, what="a notification for each queue")
        assert {queue: drain(conn, queue) for queue in woken} == {
            "q": [("sent", 1)],
            "sub": [("published", 1)],
            "grouped": [("next", 1)],
            "returned": [("x", 2)],
        }
        assert column(conn, "SELECT id FROM jmsq.browse('acked', state => 'all')") == []


def test_a_prepared_publish_holds_up_an_unsubscribe_after_a_restart(make_cluster):
    cluster = make_cluster()
    with cluster.connect() as conn:
        conn.execute("SELECT jmsq.subscribe('t', 'sub')")
        with prepared(conn, "xa"):
            conn.execute("SELECT jmsq.publish('t', 'x')")
        cluster.restart()

    with cluster.connect() as conn, cluster.connect() as admin:
        removed = execute_in_background(admin, "SELECT jmsq.unsubscribe('sub')")
        wait_until_blocked(conn, admin.info.backend_pid, on="Lock")
        conn.execute("COMMIT PREPARED 'xa'")
        removed.result(60)
        assert scalar(conn, "SELECT count(*) FROM jmsq.stored_message") == 0
