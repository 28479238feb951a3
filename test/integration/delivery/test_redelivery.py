"""A message comes back when its holder fails, until it has failed too often."""

from datetime import timedelta

import pytest

from helpers.consumers import browse, drain, lease, send, terminate
from helpers.support import column, in_background, rows, scalar, wait_until, wait_until_gone

DEATH = """SELECT body, properties ->> 'JMS_jmsq_reason', properties -> 'JMS_jmsq_delivery_count'
             FROM jmsq.browse('q.DLQ')"""


def test_a_disconnect_frees_what_was_not_acknowledged(conn, connect):
    send(conn, "a", "b", "c")
    worker = connect()
    worker.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    assert scalar(worker, "SELECT jmsq.acknowledge()") == 1
    worker.execute("SELECT jmsq.receive('q', ack_mode => 'client', max_messages => 2)")
    assert drain(conn) == []
    assert rows(conn, "SELECT jmsq.acknowledge(), jmsq.recover()") == [(0, 0)]

    pid = worker.info.backend_pid
    worker.close()
    wait_until_gone(conn, pid)
    receive = "SELECT body, redelivered FROM jmsq.receive('q', ack_mode => 'client')"
    assert rows(conn, receive) + rows(conn, receive) == [("b", True), ("c", True)]
    assert scalar(conn, "SELECT jmsq.acknowledge()") == 2
    assert browse(conn) == []


def test_a_lease_outlives_its_connection(conn, connect):
    send(conn, "a")
    worker = connect()
    receipt = lease(worker)
    terminate(conn, worker)
    assert drain(conn) == []
    assert scalar(conn, "SELECT jmsq.ack(%s)", [receipt])


def test_each_step_of_a_lease_can_be_on_another_pooled_connection(conn, connect):
    send(conn, "a")
    first, second, third = (connect(prepare_threshold=None) for _ in range(3))
    receipt = lease(first)
    first.execute("DISCARD ALL")
    second.execute("SELECT jmsq.extend(%s, 7200000)", [receipt])
    second.execute("DISCARD ALL")
    assert drain(conn) == []
    assert scalar(third, "SELECT jmsq.ack(%s)", [receipt])
    assert browse(conn) == []


@pytest.mark.parametrize(
    "receive",
    [
        "BEGIN; SELECT delivery_count FROM jmsq.receive('q')",
        "SELECT; SELECT delivery_count FROM jmsq.receive('q', ack_mode => 'client')",
    ],
    ids=["in a transaction", "in client mode"],
)
def test_a_message_that_kills_ten_workers_becomes_a_dead_letter(conn, connect, receive):
    send(conn, "poison")
    for attempt in range(1, 11):
        worker = connect()
        cursor = worker.execute(receive)
        cursor.nextset()
        assert cursor.fetchall() == [(attempt,)]
        terminate(conn, worker)
    assert drain(conn) == []
    assert wait_until(lambda: rows(conn, DEATH)) == [("poison", "max_deliveries", 10)]
    assert browse(conn) == []


def test_abandoned_leases_end_in_a_dead_letter_with_no_release(conn):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 3)")
    send(conn, "poison")
    receive = "SELECT delivery_count FROM jmsq.receive('q', -1, lease_ms => 30)"
    assert [scalar(conn, receive) for _ in range(3)] == [1, 2, 3]
    assert wait_until(lambda: rows(conn, DEATH)) == [("poison", "max_deliveries", 3)]


def test_a_worker_that_dies_on_one_message_of_a_batch_handles_the_rest(conn, connect):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 3)")
    send(conn, *"abcd", "poison", *"efghi")
    handled = []
    while True:
        worker = connect(autocommit=False)
        batch = column(worker, "SELECT body FROM jmsq.receive('q', max_messages => 10)")
        if not batch:
            break
        if "poison" in batch:
            terminate(conn, worker)
        else:
            worker.commit()
            handled += batch
    assert handled == list("abcdefghi")
    assert wait_until(lambda: rows(conn, DEATH)) == [("poison", "max_deliveries", 3)]


def test_redelivery_waits_longer_after_each_rollback(conn):
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => 50)")
    send(conn, "a")
    times = []
    for _ in range(4):
        with conn.transaction(force_rollback=True):
            times.append(scalar(conn, "SELECT received_at FROM jmsq.receive('q', -1)"))
    for earlier, later, delay_ms in zip(times, times[1:], [50, 100, 200]):
        assert later - earlier >= timedelta(milliseconds=delay_ms)


def test_a_message_stays_away_until_its_last_extension_ends(conn, connect):
    send(conn, "a")
    receipt = lease(conn)
    rival = in_background(scalar, connect(), "SELECT received_at FROM jmsq.receive('q', -1)")
    # Within a transaction, a stalled test cannot lose the message between two extensions.
    with conn.transaction():
        for _ in range(3):
            conn.execute("SELECT pg_sleep_until(jmsq.extend(%s, 20))", [receipt])
        until = scalar(conn, "SELECT jmsq.extend(%s, 300)", [receipt])
    assert rival.result(30) >= until


def test_racing_workers_settle_each_message_exactly_once(conn, connect):
    """Leases of a millisecond make every ack race with a redelivery or a dead-lettering."""
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 2)")
    bodies = [str(number) for number in range(300)]
    send(conn, *bodies)

    def work(worker):
        acked = []
        receive = "SELECT body, receipt FROM jmsq.receive('q', lease_ms => 1, max_messages => 3)"
        while batch := rows(worker, receive):
            for body, receipt in batch:
                if scalar(worker, "SELECT jmsq.ack(%s, missing_ok => true)", [receipt]):
                    acked.append(body)
        return acked

    workers = [in_background(work, connect()) for _ in range(4)]
    acked = [body for worker in workers for body in worker.result(60)]
    wait_until(lambda: browse(conn) == [], what="the last dead letters to move")
    assert sorted(acked + browse(conn, "q.DLQ"), key=int) == bodies
