"""max_in_flight and rate hold over all connections and modes, and room wakes the waiters."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest

from helpers.consumers import (
    PROMPTLY,
    Listener,
    browse,
    drain,
    lease,
    send,
    start_waiting,
    terminate,
)
from helpers.support import (
    buffers_touched,
    column,
    execute_in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until,
)


def configure(conn, settings):
    conn.execute(f"SELECT jmsq.configure('q', {settings})")


def take(conn, options=""):
    return column(conn, f"SELECT body FROM jmsq.receive('q', max_messages => 100 {options})")


def send_as_tenant(conn, *bodies):
    query = """SELECT jmsq.send_batch('q', %s::text[], properties => '{"t": 1}')"""
    conn.execute(query, [list(bodies)])


def listen(conn):
    listener = Listener(conn)
    conn.execute("SELECT jmsq.listen('q')")
    listener.forget()
    return listener


def test_open_transactions_holds_and_leases_all_count(conn, connect):
    configure(conn, "max_in_flight => 3")
    send(conn, *"abcde")
    lease(conn)
    connect().execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    with connect().transaction() as receiver:
        assert take(receiver.connection) == ["c"]
        assert take(conn) == take(conn, ", selector => 'TRUE'") == []
        explained = rows(conn, "SELECT obstacle, detail FROM jmsq.explain('q', 4)")
        assert explained == [("limit", "The queue has reached its max_in_flight of 3.")]
    assert drain(conn) == [("d", 1)]


def test_a_limit_counts_what_was_in_flight_before_it_was_set(conn):
    send(conn, *"abc")
    lease(conn), lease(conn)
    configure(conn, "max_in_flight => 2")
    assert take(conn) == []


# Each of these puts a message in flight, and gives the function that makes room again.


def by_call(call):
    def hold(conn, connect):
        receipt = lease(conn)
        return lambda: conn.execute(f"SELECT jmsq.{call}", {"receipt": receipt})

    return hold


def by_commit(conn, connect):
    holder = connect()
    holder.execute("BEGIN; SELECT jmsq.receive('q')")
    return lambda: holder.execute("COMMIT")


def by_commit_prepared(conn, connect):
    gid = conn.info.dbname
    conn.execute(f"BEGIN; SELECT jmsq.receive('q'); PREPARE TRANSACTION '{gid}'")
    return lambda: conn.execute(f"COMMIT PREPARED '{gid}'")


def by_disconnect(conn, connect):
    holder = connect()
    holder.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    return lambda: terminate(conn, holder)


def by_prepared_setting(conn, connect):
    lease(conn)
    gid = conn.info.dbname
    conn.execute("BEGIN")
    configure(conn, "max_in_flight => 0, tenant_max_in_flight => 0")
    conn.execute(f"PREPARE TRANSACTION '{gid}'")
    return lambda: conn.execute(f"COMMIT PREPARED '{gid}'")


ENDINGS = {
    "ack": by_call("ack(%(receipt)s)"),
    "reject": by_call("reject(%(receipt)s)"),
    "release": by_call("release(%(receipt)s)"),
    "lapse": by_call("extend(%(receipt)s, 50)"),
    "no_limit": by_call("configure('q', max_in_flight => 0, tenant_max_in_flight => 0)"),
    "prepared_no_limit": by_prepared_setting,
    "commit": by_commit,
    "commit_prepared": by_commit_prepared,
    "disconnect": by_disconnect,
}
LIMITS = {
    "queue": "max_in_flight => 1",
    "tenant": "tenant_property => 't', tenant_max_in_flight => 1",
    "unnamed_tenant": "tenant_property => 'absent', tenant_max_in_flight => 1",
}


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("ending", ENDINGS)
def test_waiters_and_listeners_wake_when_there_is_room(conn, connect, limit, ending):
    configure(conn, f"{LIMITS[limit]}, redelivery_delay_ms => 3600000")
    send_as_tenant(conn, "a", "b")
    end = ENDINGS[ending](conn, connect)
    listener = listen(connect())
    watcher = start_waiting(conn, connect(), "CALL jmsq.wait(ARRAY['q'])")
    end()
    assert watcher.result(PROMPTLY) == [("q",)]
    listener.expect()
    assert wait_until(lambda: drain(conn)) == [("b", 1)]


def test_a_lapsed_lease_cannot_be_extended_past_the_limit(conn):
    configure(conn, "max_in_flight => 1")
    send(conn, "slow")
    slow = lease(conn, 1)
    wait_until(lambda: scalar(conn, "SELECT ready FROM jmsq.stats") == 1)
    conn.execute("SELECT jmsq.send('q', 'urgent', priority => 9)")
    urgent = lease(conn)
    with raises_sqlstate("JQ004", "cannot be extended"):
        conn.execute("SELECT jmsq.extend(%s, 600000)", [slow])
    conn.execute("SELECT jmsq.ack(%s)", [urgent])
    conn.execute("SELECT jmsq.extend(%s, 600000)", [slow])
    send(conn, "third")
    assert take(conn) == []


def test_the_limit_holds_after_a_crash_with_a_prepared_receive(make_cluster):
    cluster = make_cluster()
    with cluster.connect() as conn:
        configure(conn, "max_in_flight => 3")
        send(conn, *"abcde")
        lease(conn)
        conn.execute("BEGIN; SELECT jmsq.receive('q'); PREPARE TRANSACTION 'p'")
        conn.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
        cluster.restart("immediate")
    with cluster.connect() as conn:
        assert take(conn, ", lease_ms => 3600000") == ["c"]
        assert take(conn) == []
        conn.execute("ROLLBACK PREPARED 'p'")
        assert take(conn) == ["b"]


def test_killed_consumers_never_have_one_too_many_and_leak_no_slot(conn, cluster, database):
    configure(conn, "max_in_flight => 5, max_deliveries => 0")
    send(conn, *map(str, range(600)))
    at_work, peak, lock, done = [0], [0], threading.Lock(), threading.Event()

    def work_on(count):
        with lock:
            at_work[0] += count
            peak[0] = max(peak[0], at_work[0])
        time.sleep(0.003)
        with lock:
            at_work[0] -= count

    def consume(client):
        mode = random.choice(["transacted", "client", "lease"])
        options = "lease_ms => 3600000" if mode == "lease" else f"ack_mode => '{mode}'"
        if mode == "transacted":
            client.execute("BEGIN")
        query = f"SELECT receipt FROM jmsq.receive('q', 200, max_messages => 2, {options})"
        receipts = column(client, query)
        work_on(len(receipts))
        if receipts and mode != "lease" and random.random() < 0.1:
            with suppress(psycopg.OperationalError):
                client.execute("SELECT pg_terminate_backend(pg_backend_pid())")
            return
        if mode == "transacted":
            client.execute(random.choice(["COMMIT"] * 4 + ["ROLLBACK"]))
        else:
            client.execute("SELECT jmsq.ack_batch(%s::text[])", [receipts])

    def consumer():
        while not done.is_set():
            with cluster.connect(database) as client:
                while not done.is_set() and not client.broken:
                    consume(client)

    with ThreadPoolExecutor(32) as pool:
        consumers = [pool.submit(consumer) for _ in range(32)]
        try:
            wait_until(lambda: any(c.done() for c in consumers) or browse(conn) == [], timeout=150)
        finally:
            done.set()
        for each in consumers:
            each.result()
    assert 2 <= peak[0] <= 5
    send(conn, *"abcdefg")
    assert len(take(conn, ", lease_ms => 60000")) == 5


def test_a_receive_at_the_limit_reads_only_what_is_in_flight(conn):
    conn.execute("SELECT count(*) FROM jmsq.send_batch('q', array_fill('m'::text, ARRAY[50000]))")
    configure(conn, "max_in_flight => 5")
    assert len(take(conn, ", lease_ms => 3600000")) == 5
    assert buffers_touched(conn, "SELECT * FROM jmsq.receive('q')") <= 30


@pytest.mark.parametrize("limit", ["rate => 1", "tenant_property => 't', tenant_rate => 1"])
def test_the_end_of_a_period_wakes_a_listener_and_a_waiter(conn, connect, limit):
    configure(conn, f"{limit}, rate_period_ms => 300")
    send_as_tenant(conn, *"abc")
    listener = listen(connect())
    assert scalar(conn, "SELECT jmsq.receive_body('q')") == "a"
    listener.expect()
    for body in "bc":
        waiter = execute_in_background(conn, "SELECT jmsq.receive_body('q', -1)")
        assert waiter.result(PROMPTLY) == [(body,)]


def test_jitter_spreads_retry_delays_evenly(conn):
    configure(conn, "redelivery_delay_ms => 1000000, redelivery_jitter => 0.2")
    send(conn, *map(str, range(400)))
    with conn.transaction(force_rollback=True):
        taken_at = column(conn, "SELECT received_at FROM jmsq.receive('q', max_messages => 400)")[0]
    query = """SELECT extract(epoch FROM until - %s)::float8
                 FROM generate_series(1, 400) id, jmsq.explain('q', id)"""
    conn.execute("SELECT jmsq.maintain()")
    delays = column(conn, query, [taken_at])
    assert len(delays) == 400 and 800 <= min(delays) and max(delays) <= 1200
    for quarter in range(800, 1200, 100):
        assert 50 <= sum(quarter <= delay < quarter + 100 for delay in delays) <= 150


@pytest.mark.parametrize(
    "setting",
    [
        "max_in_flight => -1",
        "rate => -1",
        "rate_period_ms => -1",
        "tenant_max_in_flight => -1",
        "tenant_rate => -1",
        "retention_ms => -1",
        "redelivery_jitter => 1.5",
        "redelivery_jitter => 'NaN'",
        "tenant_property => 'JMSType'",
        "tenant_property => chr(10)",
        "tenant_property => chr(133)",
        "last_value_property => repeat('x', 201)",
    ],
)
def test_a_bad_setting_is_refused_with_a_hint(conn, setting):
    with raises_sqlstate("22023", setting.split()[0], hint="Use"):
        configure(conn, setting)
    assert rows(conn, "SELECT * FROM jmsq.destinations") == []


@pytest.mark.parametrize(
    "setting, needed",
    [
        ("redelivery_multiplier => 3", "redelivery_delay_ms => 5"),
        ("max_redelivery_delay_ms => 50", "redelivery_delay_ms => 5"),
        ("redelivery_jitter => 0.1", "redelivery_delay_ms => 5"),
        ("rate_period_ms => 50", "rate => 5"),
        ("tenant_rate => 5", "tenant_property => 't'"),
        ("tenant_max_in_flight => 5", "tenant_property => 't'"),
    ],
)
def test_a_setting_that_needs_another_warns_once(conn, setting, needed):
    hints = []
    conn.add_notice_handler(lambda notice: hints.append(notice.message_hint))
    conn.execute(f"SELECT jmsq.configure('right', {setting}, {needed})")
    assert hints == []
    configure(conn, setting)
    configure(conn, setting)
    assert len(hints) == 1 and needed.split()[0] in hints[0]


@pytest.mark.parametrize("setting", ["max_in_flight", "tenant_max_in_flight"])
@pytest.mark.parametrize(
    "ending, room",
    [
        ("COMMIT", 0),
        ("ROLLBACK", 300),
        ("ROLLBACK TO s; COMMIT", 300),
        ("SELECT jmsq.ack('{}'); COMMIT", 1),
        ("SELECT jmsq.release('{}'); COMMIT", 1),
        ("SELECT jmsq.extend('{}', 1); COMMIT; SELECT pg_sleep(0.01)", 1),
        ("SAVEPOINT t; SELECT jmsq.ack('{}'); ROLLBACK TO t; COMMIT", 0),
        ("SELECT jmsq.reclaim('q'); COMMIT", 300),
    ],
)
def test_a_batch_that_has_counted_itself_gives_its_room_back(conn, connect, setting, ending, room):
    conn.execute(
        f"""SELECT jmsq.configure('q', tenant_property => 't', {setting} => 300,
                                  redelivery_delay_ms => 0);
            SELECT count(*) FROM jmsq.send_batch('q', array_fill('m'::text, ARRAY[700]))"""
    )
    batch = "SELECT receipt FROM jmsq.receive('q', max_messages => 700, lease_ms => 3600000)"
    holder = connect()
    holder.execute("BEGIN; SAVEPOINT s")
    receipts = rows(holder, batch)
    assert len(receipts) == 300 and rows(conn, batch) == []
    holder.execute(ending.format(receipts[150][0]))
    assert len(rows(conn, batch)) == room


def test_a_batch_that_is_dropped_with_its_queue_takes_no_room(conn):
    fill = """SELECT jmsq.configure('q', max_in_flight => 300);
              SELECT count(*) FROM jmsq.send_batch('q', array_fill('m'::text, ARRAY[300]))"""
    batch = "SELECT id FROM jmsq.receive('q', max_messages => 300, lease_ms => 3600000)"
    conn.execute(fill)
    with conn.transaction():
        assert len(rows(conn, batch)) == 300
        conn.execute(f"SELECT jmsq.drop('q', force => true); {fill}")
    assert len(rows(conn, batch)) == 300
