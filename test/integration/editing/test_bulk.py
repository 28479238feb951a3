"""purge, move, redrive, reclaim and drop: their cost, and what goes on beside them."""

import threading

import psycopg
import pytest

from helpers.support import (
    buffers_touched,
    column,
    execute_in_background,
    in_background,
    raises_sqlstate,
    scalar,
    wait_until,
    wait_until_blocked,
)

LEASE_ALL = "jmsq.receive(%(q)s, lease_ms => 3600000, max_messages => 100000)"

# Each call, and what gives it work on a full queue.
BULK_CALLS = {
    "jmsq.purge(%(q)s)": None,
    "jmsq.move(%(q)s, %(q)s || '.moved')": None,
    "jmsq.redrive(%(q)s || '.DLQ')": f"SELECT count(jmsq.reject(receipt)) FROM {LEASE_ALL}",
    "jmsq.reclaim(%(q)s)": f"SELECT count(*) FROM {LEASE_ALL}",
    "jmsq.drop(%(q)s, force => true)": None,
}


def prepare(conn, call, queue, count):
    conn.execute("SELECT count(*) FROM jmsq.send_batch(%s, array_fill(1, %s))", [queue, [count]])
    if BULK_CALLS[call]:
        conn.execute(BULK_CALLS[call], {"q": queue})


@pytest.mark.bulky
def test_the_cost_is_linear(conn):
    for number, call in enumerate(BULK_CALLS):
        cost = {}
        for count in (10, 1000, 8000):
            queue = f"q{number}.{count}"
            prepare(conn, call, queue, count)
            cost[count] = buffers_touched(conn, f"SELECT {call}", {"q": queue})
        assert cost[1000] < cost[8000] < 2 * 8 * cost[1000], call
        assert cost[8000] < 20 * 8000, call


def test_other_queues_flow_while_one_is_uncommitted(conn, connect):
    other = connect(options="-c lock_timeout=10s")
    for number, call in enumerate(BULK_CALLS):
        queue = f"q{number}"
        prepare(conn, call, queue, 100)
        with conn.transaction():
            assert scalar(conn, f"SELECT {call}", {"q": queue}) in (100, True)
            other.execute("SELECT jmsq.send('other', 'x')")
            assert scalar(other, "SELECT jmsq.receive_body('other')") == "x"
            assert scalar(other, "SELECT jmsq.drop('other')")
            assert queue in column(other, "SELECT name FROM jmsq.stats WHERE ready >= 0")
            if "drop" not in call:
                other.execute("SELECT jmsq.send(%s, 'x')", [queue])
                assert scalar(other, "SELECT jmsq.receive_body(%s)", [queue]) == "x"


@pytest.mark.parametrize(
    "before, call",
    [
        ("jmsq.pause('q'), jmsq.send('q', 'x')", "jmsq.resume('q')"),
        ("jmsq.send('other', 'x')", "jmsq.move('other', 'q')"),
        ("jmsq.send('q', 'x'); SELECT jmsq.receive('q', lease_ms => 3600000)", "jmsq.reclaim('q')"),
        (
            "jmsq.send('q', 'x'); SELECT jmsq.reject((jmsq.receive('q', lease_ms => 1)).receipt)",
            "jmsq.redrive('q.DLQ')",
        ),
    ],
    ids=["resume", "move", "reclaim", "redrive"],
)
def test_a_repair_wakes_a_waiting_consumer(conn, connect, before, call):
    conn.execute("SELECT jmsq.create_queue('q')")
    for statement in f"SELECT {before}".split(";"):
        conn.execute(statement)
    consumer = connect()
    receiving = execute_in_background(consumer, "SELECT jmsq.receive_body('q', -1)")
    wait_until_blocked(conn, consumer.info.backend_pid)
    conn.execute(f"SELECT {call}")
    assert receiving.result(timeout=60) == [("x",)]


def test_a_waiting_consumer_outlives_a_drop(conn, connect):
    conn.execute("SELECT jmsq.create_queue('q')")
    consumer = connect()
    receiving = execute_in_background(consumer, "SELECT jmsq.receive_body('q', -1)")
    wait_until_blocked(conn, consumer.info.backend_pid)
    assert scalar(conn, "SELECT jmsq.drop('q')")
    conn.execute("SELECT jmsq.send('q', 'x')")
    assert receiving.result(timeout=60) == [("x",)]


@pytest.mark.parametrize("first, second", [(0, 1), (1, 0)])
def test_a_drop_does_not_deadlock_with_a_consumer_that_settles_two(conn, connect, first, second):
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['a', 'b'])")
    consumer, operator = connect(), connect()
    receipts = column(consumer, f"SELECT receipt FROM {LEASE_ALL}", {"q": "q"})
    with consumer.transaction():
        assert scalar(consumer, "SELECT jmsq.ack(%s)", [receipts[first]])
        dropping = execute_in_background(operator, "SELECT jmsq.drop('q', force => true)")
        wait_until_blocked(conn, operator.info.backend_pid, on="Lock")
        assert scalar(consumer, "SELECT jmsq.ack(%s)", [receipts[second]])
    assert dropping.result(timeout=60) == [(True,)]


def test_drops_and_moves_that_race_traffic_lose_and_double_nothing(conn, connect):
    done = threading.Event()

    def produce(producer):
        return [scalar(producer, "SELECT jmsq.send('q', 'x')") for _ in range(400)]

    def consume(consumer):
        ids = []
        while not done.is_set():
            ids += column(consumer, "SELECT id FROM jmsq.receive('q', 10)")
        return ids

    def watch(monitor):
        while not done.is_set():
            assert scalar(monitor, "SELECT coalesce(min(ready), 0) FROM jmsq.stats") >= 0

    producers = [in_background(produce, connect()) for _ in range(2)]
    consumer, monitor = in_background(consume, connect()), in_background(watch, connect())
    try:
        while not all(producer.done() for producer in producers):
            for call in ("jmsq.move('q', 'aside', max_messages => 2)", "jmsq.drop('q')"):
                try:
                    conn.execute(f"SELECT {call}")
                except psycopg.Error as error:
                    assert error.sqlstate in ("JQ001", "JQ005")  # it has gone, or is not empty
    finally:
        done.set()

    monitor.result(timeout=60)
    received = consumer.result(timeout=60)
    left = column(conn, "SELECT id FROM jmsq.destinations, jmsq.browse(name)")
    assert sorted(received + left) == sorted(producers[0].result() + producers[1].result())


@pytest.mark.bulky
def test_expired_messages_do_not_count_towards_max_length(make_cluster):
    with make_cluster({"max_worker_processes": 0}).connect() as conn:
        conn.execute("SELECT jmsq.configure('q', max_length => 2)")
        conn.execute("SELECT jmsq.send_batch('q', ARRAY['a', 'b'], ttl_ms => 1)")
        conn.execute("VACUUM jmsq.stored_message")
        wait_until(lambda: not column(conn, "SELECT id FROM jmsq.browse('q')"))
        conn.execute("SELECT jmsq.send('q', 'c'), jmsq.send('q', 'd')")
        for _ in range(2):
            with raises_sqlstate("JQ006"):
                conn.execute("SELECT jmsq.send('q', 'e')")
            conn.execute("SELECT jmsq.maintain()")


@pytest.mark.parametrize("call", ["jmsq.purge('q')", "jmsq.move('q', 'other')"])
def test_a_bulk_call_misses_no_retry_that_the_worker_is_requeuing(conn, call):
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => 3600000)")
    for _ in range(30):
        conn.execute("SELECT jmsq.send_batch('q', array_fill('x'::text, ARRAY[200]))")
        conn.execute("BEGIN; SELECT count(*) FROM jmsq.receive('q', max_messages => 200); ROLLBACK")
        assert scalar(conn, f"SELECT {call}") == 200


def test_a_drop_keeps_what_is_owed_to_an_expiry_queue_and_waits_for_its_move(make_cluster):
    server = make_cluster({"max_worker_processes": 0})
    with server.connect() as conn, server.connect() as mover:
        conn.execute("SELECT jmsq.configure('q', expiry_queue => 'stale')")
        conn.execute("SELECT jmsq.send('q', 'a', ttl_ms => 1)")
        wait_until(lambda: not column(conn, "SELECT id FROM jmsq.browse('q')"))
        with raises_sqlstate("JQ005", hint="jmsq.maintain()"):
            conn.execute("SELECT jmsq.drop('q')")

        pid = conn.info.backend_pid
        with server.connect() as observer, mover.transaction():
            mover.execute("SELECT jmsq.maintain()")
            dropping = execute_in_background(conn, "SELECT jmsq.drop('q')")
            wait_until_blocked(observer, pid, "Lock")
        assert dropping.result(60) == [(True,)]
        assert column(conn, "SELECT body FROM jmsq.browse('stale')") == ["a"]
