"""The background worker moves what is spent, and delivery is right without it."""

import itertools
import time

from helpers.consumers import PROMPTLY, WORKER, Listener, browse, drain, lease, send, start_waiting
from helpers.support import (
    column,
    execute_in_background,
    rows,
    scalar,
    wait_until,
    wait_until_blocked,
    wait_until_gone,
)


def test_the_worker_drops_or_moves_expired_messages(conn):
    conn.execute("SELECT jmsq.configure('q', expiry_queue => 'stale')")
    for queue in ("q", "dropped"):
        conn.execute("SELECT jmsq.send(%s, 'logged', ttl_ms => 20)", [queue])
        conn.execute("SELECT jmsq.send(%s, 'unlogged', ttl_ms => 20, persistent => false)", [queue])
    stored = """SELECT (SELECT count(*) FROM jmsq.stored_message)
                     + (SELECT count(*) FROM jmsq.stored_message_unlogged)"""
    wait_until(lambda: scalar(conn, stored) == 2 and len(browse(conn, "stale")) == 2)
    assert sorted(browse(conn, "stale")) == ["logged", "unlogged"]


def test_a_message_in_flight_expires_only_once_it_is_back(conn):
    conn.execute("SELECT jmsq.configure('q', expiry_queue => 'stale')")

    def lease_until_past_expiry():
        conn.execute("SELECT jmsq.send('q', 'a', ttl_ms => 200)")
        query = """SELECT receipt, pg_sleep_until(expires_at)
                     FROM jmsq.receive('q', lease_ms => 3600000)"""
        return scalar(conn, query)

    # On a slow machine a message can expire before it is received.
    receipt = wait_until(lease_until_past_expiry)
    conn.execute("SELECT jmsq.maintain()")
    drain(conn, "stale")
    assert browse(conn) == ["a"]
    conn.execute("SELECT jmsq.release(%s)", [receipt])
    assert drain(conn) == []
    assert wait_until(lambda: browse(conn, "stale")) == ["a"]


def test_a_move_that_fails_is_retried_at_leisure_and_holds_up_no_other(cluster, conn):
    conn.execute("CREATE UNIQUE INDEX one_of_a_type ON jmsq.stored_message (type, dead_letter)")
    conn.execute("SELECT jmsq.send('q', 'first', type => 't')")
    conn.execute("SELECT jmsq.reject(%s)", [lease(conn)])
    start, position = time.monotonic(), cluster.log_position()

    def failures():
        return cluster.log(position).count('violates unique constraint "one_of_a_type"')

    for queue, type in [("q", "t"), ("other", None)]:
        conn.execute("SELECT jmsq.configure(%s, max_deliveries => 1)", [queue])
        conn.execute("SELECT jmsq.send(%s, 'second', type => %s)", [queue, type])
    conn.execute("BEGIN; SELECT jmsq.receive('q'), jmsq.receive('other'); ROLLBACK")
    assert wait_until(lambda: browse(conn, "other.DLQ")) == ["second"]
    wait_until(lambda: failures() >= 3)
    assert failures() <= 2 + 2 * (time.monotonic() - start)

    conn.execute("DROP INDEX jmsq.one_of_a_type")
    wait_until(lambda: browse(conn, "q.DLQ") == ["first", "second"])


def test_expiries_that_are_blocked_hold_up_no_other(conn, connect, database):
    blocked = [f"blocked{number}" for number in range(4)]
    for queue in blocked:
        conn.execute("SELECT jmsq.configure(%s, expiry_queue => 'doomed')", [queue])
    conn.execute("SELECT jmsq.configure('free', expiry_queue => 'stale')")
    conn.execute("SELECT jmsq.create_queue('doomed')")
    dropping = connect()

    # The next worker would end before it gave up on a lock, if it obeyed this.
    if conn.info.server_version >= 170000:
        conn.execute(f"ALTER DATABASE {database} SET transaction_timeout = 400")
        conn.execute("SELECT pg_terminate_backend(%s)", [wait_until(lambda: scalar(conn, WORKER))])

    with dropping.transaction(force_rollback=True):
        dropping.execute("SELECT jmsq.drop('doomed')")
        for queue in [*blocked, "free"]:
            conn.execute("SELECT jmsq.send(%s, 'a', ttl_ms => 1)", [queue])
        assert wait_until(lambda: browse(conn, "stale")) == ["a"]
    wait_until(lambda: browse(conn, "doomed") == ["a"] * len(blocked))


def test_maintain_moves_what_the_worker_has_just_had_to_leave(conn, connect):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
    send(conn, "spent")
    blocker, first, second = connect(), connect(), connect()
    listener = Listener(connect())
    listener.conn.execute("SELECT jmsq.listen('q')")
    stalled = "SELECT wait_event = 'relation' FROM pg_stat_activity WHERE pid = %s"

    # While one call is stalled in its last step, the worker looks at the queue and moves nothing.
    with blocker.transaction():
        blocker.execute("LOCK jmsq.dedupe")
        stalling = execute_in_background(first, "SELECT jmsq.maintain()")
        wait_until(lambda: scalar(conn, stalled, [first.info.backend_pid]))
        conn.execute("BEGIN; SELECT jmsq.receive('q'); ROLLBACK")
        listener.forget()
        conn.execute("SELECT jmsq.send('q', 'later', delay_ms => 50)")
        listener.expect()
        maintaining = execute_in_background(second, "SELECT jmsq.maintain()")
        wait_until_blocked(conn, second.info.backend_pid, "Lock")
    assert stalling.result(60) == [(0,)]
    assert maintaining.result(60) == [(1,)]


def test_a_terminated_worker_is_replaced(conn, connect):
    listener = Listener(connect())
    listener.conn.execute("SELECT jmsq.listen('q')")
    pid = wait_until(lambda: scalar(conn, WORKER))
    conn.execute("SELECT pg_terminate_backend(%s)", [pid])
    wait_until_gone(conn, pid)
    send(conn, "a")
    listener.expect()
    wait_until(lambda: len(column(conn, WORKER)) == 1, what="there to be just one worker")


def test_the_next_worker_moves_what_ran_out_while_nobody_was_connected(cluster, database, connect):
    durations = (1500 * 2**doublings for doublings in itertools.count())

    def lease_for_longer_than_the_worker_stays():
        with connect() as conn:
            conn.execute("SELECT jmsq.configure('q', max_deliveries => 1), jmsq.maintain()")
            drain(conn, "q.DLQ")
            send(conn, "a")
            pid = wait_until(lambda: scalar(conn, WORKER))
            query = "SELECT lease_expires_at FROM jmsq.receive('q', lease_ms => %s)"
            end = scalar(conn, query, [next(durations)])
        with cluster.connect() as elsewhere:
            wait_until_gone(elsewhere, pid)
            has_left_in_time = scalar(elsewhere, "SELECT clock_timestamp() < %s", [end])
            elsewhere.execute("SELECT pg_sleep_until(%s)", [end])
        return has_left_in_time

    # On a slow machine the lease can end first.
    wait_until(lease_for_longer_than_the_worker_stays, timeout=120)
    conn = connect()
    assert wait_until(lambda: browse(conn, "q.DLQ")) == ["a"]


def test_messages_flow_and_maintain_moves_them_with_no_worker(make_cluster):
    server = make_cluster({"max_worker_processes": 0})
    with server.connect() as conn, server.connect() as waiter:
        conn.execute("SELECT jmsq.configure('q', max_deliveries => 2, expiry_queue => 'stale')")
        send(conn, "a")
        receipt = lease(conn)
        query = "SELECT delivery_count FROM jmsq.receive('q', -1, lease_ms => 1)"
        waiting = start_waiting(conn, waiter, query)
        conn.execute("SELECT jmsq.extend(%s, 20)", [receipt])
        assert waiting.result(PROMPTLY) == [(2,)]

        conn.execute("SELECT jmsq.send('q', 'b', ttl_ms => 1), jmsq.send('r', 'c', ttl_ms => 1)")
        conn.execute("SELECT jmsq.send('later', 'd', delay_ms => 20)")
        assert rows(waiter, "SELECT body FROM jmsq.receive('later', -1)") == [("d",)]
        assert drain(conn) == drain(conn, "r") == []

        with conn.transaction(force_rollback=True):
            assert scalar(conn, "SELECT jmsq.maintain()") == 3
        assert browse(conn, "q.DLQ") == browse(conn, "stale") == []
        assert scalar(conn, "SELECT jmsq.maintain()") == 3
        assert scalar(conn, "SELECT jmsq.maintain()") == 0
        assert (browse(conn, "q.DLQ"), browse(conn, "stale")) == (["a"], ["b"])
        assert scalar(conn, WORKER) is None
