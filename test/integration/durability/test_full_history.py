"""When history, tallies or a result's file cannot grow, the call fails and spends no attempt."""

from contextlib import suppress

import psycopg
import pytest

from helpers.barriers import counts, join
from helpers.consumers import browse
from helpers.disk import limit_file_size
from helpers.support import column, raises_sqlstate, rows, scalar

BATCH = "jmsq.receive('q', max_messages => 50 {})"
CONSUMERS = {
    "auto": lambda conn: conn.execute(f"SELECT * FROM {BATCH.format('')}"),
    "client": lambda conn: conn.execute(
        f"""SELECT jmsq.ack_batch(array_agg(receipt))
              FROM {BATCH.format(", ack_mode => 'client'")}"""
    ),
    "lease": lambda conn: conn.execute(
        "SELECT jmsq.ack_batch(%s)",
        [column(conn, f"SELECT receipt FROM {BATCH.format(', timeout_ms => -1, lease_ms => 1')}")],
    ),
}


@pytest.mark.parametrize("mode", CONSUMERS)
def test_consumers_spend_no_attempt_and_health_says_why(make_cluster, mode):
    # The limit must leave room for a WAL segment: PostgreSQL itself stops when it cannot write one.
    server = make_cluster({"autovacuum": "off"}, options=["--wal-segsize=1"])
    send = "SELECT jmsq.send_batch('q', array_fill(repeat('x', 1500), ARRAY[%s::int]))"
    disk = "SELECT severity, problem FROM jmsq.health() WHERE subject = 'disk'"
    with server.connect() as conn:
        conn.execute("SELECT jmsq.configure('q', retention_ms => 3600000, max_deliveries => 1)")
        conn.execute(send, [1400])
        conn.execute("SELECT jmsq.receive('q', max_messages => 1400)")
        conn.execute(send, [50])
        conn.execute("SELECT jmsq.configure('q', max_deliveries => 3)")

        limit_file_size(conn.info.backend_pid, 2 << 20)
        for _ in range(6):
            with pytest.raises(psycopg.Error, match="could not extend file"):
                CONSUMERS[mode](conn)
        findings = rows(conn, disk)

    with server.connect() as conn:
        conn.execute("SELECT jmsq.maintain()")
        assert browse(conn, "q.DLQ") == []
        attempts = f"SELECT delivery_count FROM {BATCH.format(', timeout_ms => -1')}"
        assert column(conn, attempts) == [1] * 50
        assert rows(conn, disk) == []
        assert scalar(conn, "SELECT count(*) FROM jmsq.history('q', max_rows => 9999)") == 1450

    [(severity, problem)] = findings
    assert severity == "error" and "jmsq.event" in problem and "disk is full" in problem


def test_a_barriers_members_spend_no_attempt_either(make_cluster):
    server = make_cluster({"autovacuum": "off"}, options=["--wal-segsize=1"])
    fill = "INSERT INTO jmsq.tally SELECT n, %s, 0, 0, 0 FROM generate_series(1, %s::int) n"
    with server.connect() as conn:
        conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
        join(conn, "b", 5, "q")
        conn.execute("SELECT jmsq.maintain()")
        conn.execute(fill, [-1, 32000])

        limit_file_size(conn.info.backend_pid, 2 << 20)
        with pytest.raises(psycopg.Error, match="could not extend file"):
            for stamp in range(2, 200):
                conn.execute(fill, [-stamp, 1])
        with pytest.raises(psycopg.Error, match="could not extend file"):
            CONSUMERS["auto"](conn)

    with server.connect() as conn:
        conn.execute("SELECT jmsq.maintain()")
        assert counts(conn, "b") == ("open", 5, 0, 0)


@pytest.mark.parametrize("retention_ms", [0, 3600000])
@pytest.mark.parametrize("mode", ["", ", ack_mode => 'client'", ", lease_ms => 60000"])
def test_a_batch_that_cannot_spill_spends_no_attempt(conn, mode, retention_ms):
    conn.execute("SELECT jmsq.configure('q', 1, retention_ms => %s)", [retention_ms])
    conn.execute("SELECT jmsq.send_batch('q', array_fill(repeat('x', 1500), '{50}'))")
    conn.execute("SET work_mem = '64kB'")

    # The file fills at each of its blocks in turn, the last included.
    for limit_kb in range(0, 200, 4):
        conn.execute(f"SET temp_file_limit = {limit_kb}")
        with suppress(psycopg.errors.ConfigurationLimitExceeded):
            attempts = column(conn, f"SELECT delivery_count FROM {BATCH.format(mode)}")
            break
    assert limit_kb > 64 and attempts == [1] * 50


def test_an_acknowledgement_that_its_caller_undoes_still_counts(conn):
    conn.execute("SELECT jmsq.configure('q', retention_ms => 3600000), jmsq.send('q', 'm')")
    with conn.transaction(force_rollback=True):
        conn.execute("SELECT jmsq.receive('q')")
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('q', lease_ms => 60000)")
    with conn.transaction(force_rollback=True):
        conn.execute("SELECT jmsq.ack(%s)", [receipt])
    with pytest.raises(psycopg.Error, match="stale"):
        conn.execute("SELECT jmsq.ack_batch(%s)", [[receipt, receipt]])
    assert scalar(conn, "SELECT delivery_count FROM jmsq.browse('q', state => 'all')") == 2


@pytest.mark.parametrize("sqlstate", ["55P03", "42501"])
def test_a_batch_that_fails_at_a_later_receipt_still_counts(conn, connect, make_role, sqlstate):
    worker, other = connect(user=make_role()), connect()
    conn.execute("SELECT jmsq.grant('q', %s, 'receive')", [worker.info.user])
    conn.execute("SELECT jmsq.configure('q', retention_ms => 3600000)")
    receipts = []
    for queue in "q", "q" if sqlstate == "55P03" else "closed":
        conn.execute("SELECT jmsq.send(%s, 'm')", [queue])
        receipts += column(conn, "SELECT receipt FROM jmsq.receive(%s, lease_ms => 60000)", [queue])
    worker.execute("SET lock_timeout = '50ms'")
    with other.transaction(), raises_sqlstate(sqlstate):
        other.execute("SELECT jmsq.extend(%s, 60000)", receipts[1:])
        worker.execute("SELECT jmsq.ack_batch(%s)", [receipts])
    worker.execute("SELECT jmsq.release(%s)", receipts[:1])
    assert rows(worker, "SELECT delivery_count, redelivered FROM jmsq.receive('q')") == [(2, True)]


def test_a_delivery_that_was_refunded_is_not_refunded_below_zero(conn, connect):
    conn.execute("SELECT jmsq.configure('q', retention_ms => 3600000), jmsq.send('q', 'm')")
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('q', lease_ms => 60000)")
    other = connect()
    conn.execute("SET lock_timeout = '50ms'")
    with other.transaction(), raises_sqlstate("55P03"):
        other.execute("LOCK jmsq.event")
        conn.execute("SELECT jmsq.ack(%s)", [receipt])
    conn.execute("RESET lock_timeout")
    conn.execute("SELECT jmsq.release(%s, count_attempt => false)", [receipt])
    assert scalar(conn, "SELECT delivery_count FROM jmsq.receive('q')") == 1
