"""A transaction may use or remove any number of destinations, and holds up no other's removal."""

import pytest

from helpers.support import (
    SOAK,
    column,
    execute_in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until_blocked,
)

STORED = "SELECT count(*) FROM jmsq.stored_message"
LOCKS = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'"

# A call for each n, and what it needs beforehand.
USES = {
    "send": ("jmsq.send('q' || n, 'x')", None),
    "publish": ("jmsq.publish('t' || n, 'x')", "jmsq.subscribe('t' || n, 'q' || n)"),
    "create": ("jmsq.create_queue('q' || n)", None),
    "subscribe": ("jmsq.subscribe('t' || n, 'q' || n)", None),
    "configure": ("jmsq.configure('q' || n, max_deliveries => 1)", None),
    "move": ("jmsq.move('from', 'q' || n, 'TRUE', 1)", "jmsq.send('from', n)"),
}


def for_each(conn, call, count):
    return scalar(conn, f"SELECT count({call}) FROM generate_series(1, {count}) n")


def assert_others_can_be_removed(conn):
    conn.execute("SET lock_timeout = '5s'")
    conn.execute("SELECT jmsq.create_queue('other'), jmsq.subscribe('news', 'reader')")
    assert scalar(conn, "SELECT jmsq.drop('other')")
    conn.execute("SELECT jmsq.unsubscribe('reader')")


@pytest.mark.parametrize("use, count", [("send", 65), ("send", 2000)] + [(u, 200) for u in USES])
def test_a_wide_transaction_holds_up_the_removal_of_nothing_else(conn, connect, use, count):
    call, preparation = USES[use]
    if preparation:
        for_each(conn, preparation, count)
    with connect().transaction() as wide:
        for_each(wide.connection, call, count)
        assert scalar(wide.connection, LOCKS) <= 64
        assert_others_can_be_removed(conn)


def test_one_call_may_use_any_number_of_queues(conn, connect):
    for_each(conn, "jmsq.configure('q' || n, dead_letter_queue => 'dead')", 200)
    for_each(conn, "jmsq.send('q' || n, n)", 200)
    lease = "(SELECT receipt FROM jmsq.receive('q' || n, lease_ms => 3600000))"
    for_each(conn, f"jmsq.reject({lease})", 200)
    with connect().transaction() as wide:
        assert scalar(wide.connection, "SELECT jmsq.redrive('dead')") == 200
        assert_others_can_be_removed(conn)
    assert scalar(conn, "SELECT jmsq.receive_body('q200')") == "200"


def test_failed_sends_leave_a_wide_transaction_no_wider(conn, connect):
    with connect().transaction() as wide:
        for_each(wide.connection, "jmsq.send('q' || n, 'x')", 64)
        wide.connection.execute(
            """DO $$ BEGIN FOR n IN 1..100 LOOP
                   BEGIN PERFORM jmsq.send('bad' || n, 'x', body_type => 'map');
                   EXCEPTION WHEN OTHERS THEN END;
               END LOOP; END $$"""
        )
        wide.connection.execute("SELECT jmsq.send('last', 'x')")
        assert_others_can_be_removed(conn)
    assert scalar(conn, STORED) == 65


@pytest.mark.parametrize("use", ["send", "publish"])
def test_a_removal_waits_for_a_wide_transaction_that_used_its_queue(conn, connect, use):
    call, preparation = USES[use]
    for_each(conn, preparation or "jmsq.create_queue('q' || n)", 100)
    admin = connect()
    with connect().transaction() as wide:
        for_each(wide.connection, call, 100)
        dropped = execute_in_background(admin, "SELECT jmsq.drop('q100', force => true)")
        wait_until_blocked(conn, admin.info.backend_pid, on="Lock")
        for_each(wide.connection, call, 100)
    assert dropped.result(60) == [(True,)]
    assert scalar(conn, STORED) == 198


@pytest.mark.time_limit(600)
def test_one_transaction_drops_more_queues_than_there_are_locks(make_cluster):
    count = 20000 if SOAK else 4000
    few_locks = {"max_connections": 10, "max_locks_per_transaction": 10}
    with make_cluster(few_locks).connect() as conn:
        for_each(conn, "jmsq.send('q' || n, 'x')", count)
        with conn.transaction():
            for_each(conn, "jmsq.drop('q' || n, force => true)", count)
            assert scalar(conn, LOCKS) < 70
        assert rows(conn, f"SELECT count(*), ({STORED}) FROM jmsq.destinations") == [(0, 0)]


@pytest.mark.parametrize("use", ["send", "publish"])
@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_a_sender_waits_for_a_wide_removal_and_goes_by_its_outcome(conn, connect, use, end):
    call, preparation = USES[use]
    sender, admin = connect(), connect()
    for_each(conn, preparation or "jmsq.create_queue('q' || n)", 100)
    for_each(sender, call, 100)

    admin.execute("BEGIN; SAVEPOINT s")
    for_each(admin, "jmsq.drop('q' || n, force => true)", 100)
    conn.execute("SET lock_timeout = '5s'; SELECT jmsq.send('other', 'x')")
    sent = execute_in_background(sender, f"SELECT {call} FROM (VALUES (100)) v (n)")
    wait_until_blocked(conn, sender.info.backend_pid, on="Lock")
    admin.execute(end)
    sent.result(60)

    shown = "SELECT sum(ready) FROM jmsq.stats"
    expected = 102 if end == "ROLLBACK" else 2 if use == "send" else 1
    assert scalar(conn, shown) == scalar(conn, STORED) == expected


def test_a_drop_behind_a_waiting_sender_sleeps_where_timeouts_reach_it(conn, connect):
    first, mover = connect(), connect()
    for_each(conn, "jmsq.configure('q' || n, dead_letter_queue => 'dead')", 130)
    for_each(conn, "jmsq.send('q' || n, n)", 130)
    lease = "(SELECT receipt FROM jmsq.receive('q' || n, lease_ms => 3600000))"
    for_each(conn, f"jmsq.reject({lease})", 130)
    conn.execute("SELECT jmsq.create_queue('a'), jmsq.create_queue('b')")
    conn.execute("SET lock_timeout = '100ms'; SET statement_timeout = '20s'")

    with first.transaction():
        first.execute("SELECT jmsq.drop('a')")
        moved = execute_in_background(mover, "SELECT jmsq.redrive('dead')")
        wait_until_blocked(conn, mover.info.backend_pid, on="Lock")
        with raises_sqlstate("55P03"):
            conn.execute("SELECT jmsq.drop('b')")

    assert moved.result(30) == [(130,)]
    conn.execute("RESET lock_timeout")
    assert column(conn, "SELECT jmsq.drop('b')") == [True]
