"""How long deliveries take, and what health() says when they fail."""

import pytest

from helpers.support import column, rows, scalar

HOUR = 3_600_000
LEASED = f"FROM jmsq.receive('q', lease_ms => {HOUR})"
TOTALS = "SELECT delivered, total_wait_ms, settled, total_work_ms FROM jmsq.latency"


def fill(conn, count):
    conn.execute("SELECT count(*) FROM jmsq.send_batch('q', array_fill(1, %s))", [[count]])


def problems(conn):
    return " ".join(column(conn, "SELECT problem FROM jmsq.health() WHERE subject = 'q'"))


def now_ms(conn):
    return float(scalar(conn, "SELECT extract(epoch FROM clock_timestamp()) * 1000"))


def test_the_wait_counts_from_when_a_message_is_due(conn):
    conn.execute("SELECT jmsq.send('q', 'x'), jmsq.send('q', 'y', delay_ms => 50), pg_sleep(0.1)")
    waited = """SELECT sum(extract(epoch FROM received_at - deliver_at))::float8 * 1000
                  FROM jmsq.receive('q', max_messages => 2, lease_ms => 60000)"""
    with conn.transaction(force_rollback=True):
        expected = scalar(conn, waited)
    assert rows(conn, TOTALS) == [(2, pytest.approx(expected, abs=1), 0, 0)]


@pytest.mark.parametrize("settle", ["ack", "release", "reject", "commit", "prepare"])
def test_the_work_counts_until_the_settlement_commits(conn, settle):
    fill(conn, 1)
    start = now_ms(conn)
    if settle in ("commit", "prepare"):
        conn.execute("BEGIN; SAVEPOINT s; SELECT jmsq.receive('q'); SELECT pg_sleep(0.05)")
    else:
        receipt = scalar(conn, "SELECT receipt " + LEASED)
        conn.execute(f"BEGIN; SELECT jmsq.{settle}('{receipt}'); SELECT pg_sleep(0.05)")
    conn.execute("PREPARE TRANSACTION 'latency'" if settle == "prepare" else "COMMIT")
    if settle == "prepare":
        conn.execute("COMMIT PREPARED 'latency'")
    [(delivered, _, settled, worked)] = rows(conn, TOTALS + " WHERE name = 'q'")
    assert (delivered, settled) == (1, 1) and 50 <= worked <= now_ms(conn) - start


@pytest.mark.parametrize(
    "failure",
    [
        f"SELECT jmsq.release(receipt) {LEASED}",
        f"SELECT jmsq.release(receipt, {HOUR}, 'timeout') {LEASED}",
        f"SELECT jmsq.reject(receipt) {LEASED}",
        "BEGIN; SELECT jmsq.receive('q'); ROLLBACK",
        "SELECT jmsq.receive('q', lease_ms => 1), pg_sleep(0.002)",
    ],
)
def test_health_names_a_queue_whose_deliveries_fail_until_they_succeed(conn, failure):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 0)")
    fill(conn, 1000)
    conn.execute("SELECT count(*) FROM jmsq.receive('q', max_messages => 900)")
    for _ in range(20):
        assert "have failed" not in problems(conn)
        conn.execute(failure)
        if "have failed" in problems(conn):
            break
    assert "have failed: 18 of the last 20" in problems(conn)
    conn.execute("SELECT count(*) FROM jmsq.receive('q', max_messages => 5)")
    assert problems(conn) == ""


def test_slow_work_snoozing_and_some_failures_are_no_finding(conn):
    fill(conn, 200)
    conn.execute(f"SELECT jmsq.receive('q', lease_ms => {HOUR}, max_messages => 100)")
    for _ in range(20):
        conn.execute(f"SELECT jmsq.release(receipt, 1, count_attempt => false) {LEASED}")
    assert problems(conn) == ""
    for _ in range(20):
        conn.execute(f"SELECT jmsq.release(receipt) {LEASED}; SELECT jmsq.ack(receipt) {LEASED}")
    assert problems(conn) == ""


def test_health_names_a_backlog_that_is_all_waiting_to_retry(conn, connect, make_role):
    fill(conn, 3)
    conn.execute(f"SELECT jmsq.send('q', 'reminder', delay_ms => {HOUR})")
    for _ in range(3):
        assert problems(conn) == ""
        conn.execute(f"SELECT jmsq.release(receipt, {HOUR}, 'secret') {LEASED}")
    assert "all waiting to retry" in problems(conn) and "secret" in problems(conn)
    monitor = connect(user=make_role(options="IN ROLE pg_monitor"))
    assert "all waiting to retry" in problems(monitor) and "secret" not in problems(monitor)
    conn.execute("SELECT jmsq.retry_now('q')")
    assert problems(conn) == ""


def test_a_retry_that_is_soon_due_is_no_finding(conn):
    fill(conn, 1)
    conn.execute(f"SELECT jmsq.release(receipt, 60000) {LEASED}")
    assert problems(conn) == ""
