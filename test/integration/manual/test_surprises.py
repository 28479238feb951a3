"""The warnings in docs/pitfalls.md are true, and the cures work."""

import pytest

from helpers.support import (
    column,
    execute_in_background,
    raises_sqlstate,
    scalar,
    wait_until,
    wait_until_blocked,
    wait_until_gone,
)

HOUR_MS = 3_600_000


def remaining(conn):
    return column(conn, "SELECT body FROM jmsq.browse('q', state => 'all')")


def test_a_consumer_that_dies_loses_its_message_only_in_autocommit(conn, connect):
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['lost', 'kept'])")
    for autocommit in (True, False):
        consumer = connect(autocommit=autocommit)
        pid = consumer.info.backend_pid
        consumer.execute("SELECT jmsq.receive('q')")
        consumer.close()
        wait_until_gone(conn, pid)
    assert remaining(conn) == ["kept"]

    conn.execute("SET jmsq.default_ack_mode = transacted")
    with raises_sqlstate("JQ005"):
        conn.execute("SELECT jmsq.receive('q')")


@pytest.mark.parametrize(
    "clause", ["WHERE body = 'a'", "LIMIT 1", "JOIN (VALUES ('a')) known (body) USING (body)"]
)
def test_rows_that_the_query_discards_are_consumed_too(conn, clause):
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['a', 'b', 'c'])")
    assert column(conn, f"SELECT body FROM jmsq.receive('q', max_messages => 3) {clause}") == ["a"]
    assert remaining(conn) == []


def test_a_left_join_returns_every_message_taken(conn):
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['a', 'b', 'c'])")
    query = """SELECT body FROM jmsq.receive('q', max_messages => 3)
                 LEFT JOIN (VALUES ('a')) known (body) USING (body) ORDER BY id"""
    assert column(conn, query) == ["a", "b", "c"]


def test_a_send_in_a_cte_runs_only_if_it_is_read(conn):
    conn.execute("WITH sent AS (SELECT jmsq.send('q', 'lost')) SELECT 'done'")
    conn.execute("WITH sent AS (SELECT jmsq.send('q', 'kept')) SELECT count(*) FROM sent")
    assert remaining(conn) == ["kept"]


def test_a_heartbeat_counts_only_once_it_is_committed(conn, connect):
    worker = connect()
    conn.execute("SELECT jmsq.send('q', 'x')")
    receipt = scalar(worker, "SELECT receipt FROM jmsq.receive('q', lease_ms => 1)")
    deadline = "SELECT lease_expires_at FROM jmsq.browse('q', state => 'in_flight')"
    wait_until(lambda: scalar(conn, deadline) is None, what="the lease to end")

    with worker.transaction(force_rollback=True):
        worker.execute("SELECT jmsq.extend(%s, %s)", [receipt, HOUR_MS])
    assert column(conn, "SELECT body FROM jmsq.browse('q')") == ["x"]

    extended = scalar(worker, "SELECT jmsq.extend(%s, %s)", [receipt, HOUR_MS])
    assert scalar(conn, deadline) == extended


@pytest.mark.parametrize("call", ["release(%(receipt)s)", "recover()", "reclaim('q')"])
def test_a_message_that_is_given_back_returns_only_at_commit(conn, call):
    conn.execute("SELECT jmsq.send('q', 'x')")
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('q', ack_mode => 'client')")
    with conn.transaction():
        conn.execute(f"SELECT jmsq.{call}", {"receipt": receipt})
        assert scalar(conn, "SELECT jmsq.receive_body('q')") is None
    assert scalar(conn, "SELECT jmsq.receive_body('q')") == "x"


def test_a_receive_in_the_select_list_runs_its_neighbours_once_more(conn):
    conn.execute("SELECT jmsq.send('q', 'x')")
    conn.execute("SELECT jmsq.send('log', 'seen'), jmsq.receive('q')")
    assert column(conn, "SELECT body FROM jmsq.browse('log')") == ["seen", "seen"]


@pytest.mark.parametrize(
    "statement, sends",
    [
        ("UPDATE orders SET message_id = jmsq.send('q', id) WHERE id = 1", 2),
        ("UPDATE orders SET paid = true WHERE id = 1 RETURNING jmsq.send('q', id)", 1),
    ],
    ids=["set", "returning"],
)
def test_a_send_in_set_runs_again_when_the_row_is_rechecked(conn, connect, statement, sends):
    conn.execute("CREATE TABLE orders AS SELECT 1 id, false paid, 0::bigint message_id")
    rival, sender = connect(), connect()
    with rival.transaction():
        rival.execute("UPDATE orders SET paid = false")
        update = execute_in_background(sender, statement)
        wait_until_blocked(conn, sender.info.backend_pid, on="Lock")
    update.result(60)
    assert remaining(conn) == ["1"] * sends
