"""jmsq.stats, jmsq.health() and pg_stat_activity."""

import re

import pytest

from helpers.support import (
    buffers_touched,
    column,
    execute_in_background,
    rows,
    scalar,
    wait_until,
    wait_until_blocked,
)


def fill(conn, queue, count):
    conn.execute("SELECT count(*) FROM jmsq.send_batch(%s, array_fill(1, %s))", [queue, [count]])


def findings(conn, subject):
    return rows(
        conn, "SELECT severity, problem, remedy FROM jmsq.health() WHERE subject = %s", [subject]
    )


def follow_remedy(conn, subject, problem, call):
    """Expect one warning, run the call that its remedy spells out, and expect the problem gone."""
    [(severity, found, remedy)] = findings(conn, subject)
    assert severity == "warning" and problem in found
    conn.execute("SELECT " + re.search(re.escape(call) + r"\([^)]*\)", remedy)[0])
    wait_until(
        lambda: all(problem not in found for _, found, _ in findings(conn, subject)),
        what="the finding to go",
    )


@pytest.fixture
def impatient(connect):
    """A connection to which everything is old enough to be reported."""
    return connect(options="-c jmsq.health_threshold_ms=0")


def test_stats_for_one_queue_reads_only_that_queue(conn):
    fill(conn, "small", 10)
    queries = [
        "SELECT * FROM jmsq.stats WHERE name = 'small'",
        "SELECT * FROM jmsq.stats WHERE name IN ('small', 'absent')",
        "SELECT * FROM jmsq.stats WHERE name LIKE 'sm%'",
    ]
    conn.execute(queries[0])
    alone = buffers_touched(conn, queries[0])
    fill(conn, "deep", 20_000)
    assert buffers_touched(conn, "SELECT * FROM jmsq.stats") > alone + 200
    for query in queries:
        assert buffers_touched(conn, query) < alone + 20, query


def test_stats_and_health_lock_no_row(conn, connect):
    fill(conn, "q", 1000)
    with conn.transaction():
        assert scalar(conn, "SELECT ready FROM jmsq.stats") == 1000
        conn.execute("SELECT * FROM jmsq.health()")
        assert scalar(conn, "SELECT pg_current_xact_id_if_assigned()") is None
        receive = "SELECT count(*) FROM jmsq.receive('q', max_messages => 1000)"
        assert scalar(connect(), receive) == 1000


def test_stats_survives_a_drop_between_two_of_its_rows(conn, connect):
    for queue in "abc":
        fill(conn, queue, 10)
    with conn.transaction():
        conn.execute("DECLARE listing CURSOR FOR SELECT name, ready FROM jmsq.stats")
        assert rows(conn, "FETCH 1 FROM listing")[0][1] == 10
        other = connect(options="-c lock_timeout=10s")
        for queue in "abc":
            assert scalar(other, "SELECT jmsq.drop(%s, force => true)", [queue])
        assert rows(conn, "FETCH ALL FROM listing") == []


def test_stats_counts_open_receives_waiters_and_expiry(conn, connect):
    fill(conn, "q", 1)
    worker, waiter = connect(), connect()
    now = "SELECT ready, in_flight, waiting_consumers FROM jmsq.stats WHERE name = 'q'"
    with worker.transaction(force_rollback=True):
        worker.execute("SELECT jmsq.receive('q')")
        waiting = execute_in_background(waiter, "SELECT jmsq.receive_body('q', -1)")
        wait_until_blocked(conn, waiter.info.backend_pid)
        assert rows(conn, now) == [(0, 1, 1)]
    assert waiting.result(timeout=60) == [("1",)]
    assert rows(conn, now) == [(0, 0, 0)]

    conn.execute("SELECT jmsq.send('q', 'x', ttl_ms => 1)")
    wait_until(lambda: scalar(conn, "SELECT expired = 1 FROM jmsq.stats"), what="the expiry")
    totals = "SELECT sent, delivered, redelivered, acknowledged FROM jmsq.stats"
    assert rows(conn, totals) == [(2, 2, 1, 1)]


def test_a_young_backlog_or_hold_is_no_finding(conn):
    conn.execute("SELECT jmsq.subscribe('t', 's'), jmsq.publish('t', 'x')")
    fill(conn, "q", 2)
    conn.execute("SELECT jmsq.receive('q', lease_ms => 3600000)")
    assert rows(conn, "SELECT * FROM jmsq.health() WHERE severity <> 'info'") == []


def test_health_names_waiting_dead_letters(conn):
    conn.execute("SELECT jmsq.configure('named', dead_letter_queue => 'failed')")
    for queue, dead in [("q", "q.DLQ"), ("named", "failed")]:
        fill(conn, queue, 1)
        reject = "SELECT jmsq.reject(receipt) FROM jmsq.receive(%s, lease_ms => 60000)"
        conn.execute(reject, [queue])
        follow_remedy(conn, dead, "Dead letters are waiting: 1", "jmsq.redrive")


def test_health_names_a_backlog_that_nobody_consumes(impatient):
    fill(impatient, "q", 3)
    impatient.execute("SELECT jmsq.pause('q')")
    follow_remedy(impatient, "q", "paused, with a backlog of 3", "jmsq.resume")
    follow_remedy(impatient, "q", "Nobody consumes its backlog of 3", "jmsq.purge")


def block_group(conn, delay_ms=None):
    """Three messages of a group, whose front is leased and, given a delay, released; its id."""
    conn.execute("SELECT jmsq.send_batch('q', ARRAY[1, 2, 3], group_id => 'secret group')")
    [(front, receipt)] = rows(conn, "SELECT id, receipt FROM jmsq.receive('q', lease_ms => 600000)")
    if delay_ms:
        conn.execute("SELECT jmsq.release(%s, %s, 'secret')", [receipt, delay_ms])
    return front


def obstacle(conn):
    return scalar(conn, "SELECT obstacle FROM jmsq.flow WHERE name = 'q'")


def test_health_names_the_front_that_a_group_waits_for(impatient):
    front = block_group(impatient, delay_ms=600_000)
    [(_, problem, remedy)] = findings(impatient, "q")
    assert f"front, message {front}, which waits for a retry" in problem and "secret" in problem
    assert f"jmsq.explain('q', {front})" in remedy and "purge" not in remedy
    assert remedy.endswith(f"jmsq.cancel('q', {front}) deletes it.")
    assert obstacle(impatient) == "group"
    follow_remedy(impatient, "q", "waits for its front", "jmsq.reschedule")
    assert obstacle(impatient) is None


def test_health_names_a_front_that_is_in_flight(impatient):
    front = block_group(impatient)
    [held, waiting] = sorted(findings(impatient, "q"), reverse=True)
    assert "has been held" in held[1] and f"message {front}, which is in flight" in waiting[1]
    impatient.execute("SELECT " + re.search(r"jmsq.reclaim\(.*\)", waiting[2])[0])
    [(_, problem, _)] = findings(impatient, "q")
    assert "Nobody consumes" in problem


def test_a_blocked_group_hides_no_other_backlog(impatient):
    block_group(impatient, delay_ms=600_000)
    impatient.execute(
        "SELECT jmsq.send_batch('q', array_fill(1, ARRAY[500]), group_id => 'secret group')"
    )
    fill(impatient, "q", 1)
    [group, rest] = sorted(problem for _, problem, _ in findings(impatient, "q"))
    assert "waits for its front" in group and "Nobody consumes" in rest
    assert obstacle(impatient) is None


def test_health_names_the_limit_that_holds_a_backlog(impatient):
    impatient.execute("SELECT jmsq.configure('q', rate => 1, rate_period_ms => 3600000)")
    fill(impatient, "q", 3)
    impatient.execute("SELECT jmsq.receive('q')")
    [(_, problem, remedy)] = findings(impatient, "q")
    assert "A limit holds back its backlog of 2" in problem and "rate of 1" in problem
    assert "jmsq.explain" in remedy and "purge" not in remedy
    assert obstacle(impatient) == "limit"


def test_a_monitor_learns_of_the_front_and_nothing_that_it_says(conn, connect, make_role):
    front = block_group(conn, delay_ms=600_000)
    monitor = connect(user=make_role(options="IN ROLE pg_monitor"))
    monitor.execute("SET jmsq.health_threshold_ms = 0")
    [(_, problem, remedy)] = findings(monitor, "q")
    assert f"front, message {front}" in problem and "secret" not in problem + remedy
    assert obstacle(monitor) == "group"
    stranger = connect(user=make_role())
    for source in "jmsq.flow", "jmsq._hold_ups('q')", "jmsq._flow_of('q')":
        assert rows(stranger, f"SELECT * FROM {source}") == []


def test_a_standby_names_the_front_too(make_cluster):
    primary = make_cluster()
    with primary.connect() as conn:
        conn.execute("SELECT jmsq.configure('q', max_in_flight => 5, tenant_property => 't')")
        front = block_group(conn, delay_ms=600_000)
        fill(conn, "q", 1)
    with make_cluster(standby_of=primary).connect(options="-c jmsq.health_threshold_ms=0") as conn:
        assert f"front, message {front}" in str(findings(conn, "q"))
        assert rows(conn, "SELECT obstacle, tenants FROM jmsq.flow") == [(None, 1)]


def test_health_names_an_abandoned_subscription(impatient):
    impatient.execute("SELECT jmsq.subscribe('t', 's'), jmsq.publish('t', 'x')")
    follow_remedy(impatient, "s", "seems abandoned", "jmsq.unsubscribe")


def test_health_names_an_old_hold_and_its_process(conn, impatient):
    fill(conn, "q", 1)
    conn.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    follow_remedy(impatient, "q", f"process {conn.info.backend_pid} received it", "jmsq.reclaim")


def test_health_names_the_backend_that_blocks_vacuum(conn, connect, impatient):
    reader = connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    subject = f"backend {reader.info.backend_pid}"
    for _ in range(60):
        conn.execute("SELECT jmsq.send('q', 'x')")
        conn.execute("SELECT jmsq.receive('q')")
    assert [severity for severity, _, _ in findings(conn, subject)] == ["info"]
    follow_remedy(impatient, subject, "blocks vacuum", "pg_terminate_backend")


def test_health_names_the_prepared_transaction_that_blocks_vacuum(conn, impatient):
    conn.execute("BEGIN; SELECT jmsq.send('q', 'x'); PREPARE TRANSACTION 'forgotten'")
    [(_, problem, remedy)] = findings(impatient, "prepared transaction forgotten")
    assert "blocks vacuum" in problem
    conn.execute(re.search("COMMIT PREPARED '.*?'", remedy)[0])
    assert findings(impatient, "prepared transaction forgotten") == []


def test_health_names_the_slot_that_blocks_vacuum(make_cluster):
    primary = make_cluster()
    primary.sql("SELECT pg_create_physical_replication_slot('lagging')")
    standby = make_cluster(
        {"primary_slot_name": "lagging", "hot_standby_feedback": "on"}, standby_of=primary
    )
    with primary.connect() as conn:
        slot = "SELECT xmin IS NOT NULL, active FROM pg_replication_slots"
        wait_until(lambda: rows(conn, slot) == [(True, True)], what="the standby's feedback")
        standby.stop("immediate")
        wait_until(lambda: rows(conn, slot) == [(True, False)], what="the slot to be let go")
        for _ in range(120):
            conn.execute("SELECT jmsq.send('q', 'x')")

        [(_, problem, remedy)] = findings(conn, "replication slot lagging")
        assert "blocks vacuum" in problem
        conn.execute("SELECT " + re.search(r"pg_drop_replication_slot\(.*\)", remedy)[0])
        assert findings(conn, "replication slot lagging") == []


def test_health_names_a_worker_that_cannot_start(make_cluster):
    with make_cluster({"max_worker_processes": 0}).connect() as conn:
        [(severity, _, remedy)] = findings(conn, "worker")
    assert severity == "error" and "max_worker_processes" in remedy


def test_waits_and_the_worker_show_in_pg_stat_activity(installation, conn, connect):
    def event(name):
        """Before 17, an extension's waits have no names of their own."""
        return ("Extension", name if installation.major >= 17 else "Extension")

    activity = """SELECT wait_event_type, wait_event FROM pg_stat_activity
                   WHERE datname = current_database() AND """
    waits = []
    for statement in ("SELECT jmsq.receive_body('a', -1)", "CALL jmsq.wait(ARRAY['b'])"):
        waiter = connect()
        pid = waiter.info.backend_pid
        waits.append(execute_in_background(waiter, statement))
        wait_until(
            lambda: rows(conn, activity + "pid = %s", [pid]) == [event("JmsqMessage")],
            what=f"{statement} to show its wait",
        )
    wait_until(
        lambda: rows(conn, activity + "backend_type = 'jmsq worker'") == [event("JmsqWorkerMain")],
        what="the worker to show its wait",
    )
    conn.execute("SELECT jmsq.send('a', 'x'), jmsq.send('b', 'y')")
    assert [wait.result(timeout=60) for wait in waits] == [[("x",)], [("b",)]]
    assert column(conn, "SELECT subject FROM jmsq.health() WHERE severity = 'error'") == []
