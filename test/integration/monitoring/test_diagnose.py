"""jmsq.diagnose, jmsq.retry_now and jmsq.help."""

from collections import Counter

import pytest

from helpers.handlers import GATE, define, wait_at_gate
from helpers.support import (
    SOAK,
    buffers_touched,
    column,
    execute_in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until,
    wait_until_blocked,
)

HOUR = 3_600_000


def fill(conn, count, options="", queue="q"):
    send = f"SELECT count(*) FROM jmsq.send_batch(%s, array_fill(1, %s) {options})"
    conn.execute(send, [queue, [count]])


def lease(conn, count=1, queue="q", ms=HOUR):
    receive = "SELECT receipt FROM jmsq.receive(%s, lease_ms => %s, max_messages => %s)"
    return column(conn, receive, [queue, ms, count])


def fail(conn, count=1, queue="q"):
    for receipt in lease(conn, count, queue):
        conn.execute("SELECT jmsq.release(%s, %s, 'timeout')", [receipt, HOUR])


def obstacles(conn, queue="q"):
    return dict(rows(conn, "SELECT obstacle, messages FROM jmsq.diagnose(%s)", [queue]))


def said(conn, what, obstacle, queue="q"):
    query = f"SELECT {what} FROM jmsq.diagnose(%s) WHERE obstacle = %s"
    return scalar(conn, query, [queue, obstacle])


def paste(conn, obstacle, queue="q"):
    conn.execute(said(conn, "remedy", obstacle, queue))


@pytest.mark.parametrize("last_step", ["", "pause('q')", "configure('q', max_in_flight => 3)"])
def test_diagnose_counts_what_explain_says_of_each_message(conn, last_step):
    fill(conn, 4, ", group_id => 'failed'")
    fail(conn)
    fill(conn, 3, ", group_id => 'leased', persistent => false")
    fill(conn, 4)
    lease(conn, 3)
    fill(conn, 5, ", group_id => 'free', priority => 9")
    fill(conn, 6, f", delay_ms => {HOUR}, priority => 0")
    if last_step:
        conn.execute("SELECT jmsq." + last_step)

    explained = rows(
        conn,
        """SELECT coalesce(e.obstacle, 'consumer'), count(*), min(e.until)
             FROM jmsq.browse('q', state => 'all') m, jmsq.explain('q', m.id) e
            GROUP BY 1 ORDER BY 2 DESC, 1""",
    )
    assert rows(conn, "SELECT obstacle, messages, until FROM jmsq.diagnose('q')") == explained
    assert len(explained) >= 4 and sum(count for _, count, _ in explained) == 22
    assert "at least" not in str(rows(conn, "SELECT detail FROM jmsq.diagnose('q')"))


def test_each_remedy_can_be_pasted_and_loses_nothing(conn):
    queue = "it's $$ \\ here"
    conn.execute("SELECT jmsq.configure(%s, max_in_flight => 2)", [queue])
    fill(conn, 3, ", group_id => 'g'", queue)
    fill(conn, 3, "", queue)
    fill(conn, 1, f", delay_ms => {HOUR}", queue)
    fail(conn, 2, queue)
    lease(conn, 2, queue)
    assert "timeout" in said(conn, "detail", "group", queue)
    paste(conn, "group", queue)
    assert obstacles(conn, queue) == {"holder": 2, "group": 2, "limit": 1, "retry": 1, "delay": 1}

    conn.execute("SELECT jmsq.pause(%s)", [queue])
    for obstacle in "paused", "limit", "retry", "delay", "holder":
        paste(conn, obstacle, queue)
        assert obstacle not in obstacles(conn, queue)
    paste(conn, "consumer", queue)
    assert obstacles(conn, queue) == {"consumer": 5, "group": 2}


def test_the_remedy_for_an_open_transaction_ends_it(conn, connect):
    fill(conn, 1)
    connect().execute("BEGIN; SAVEPOINT s; SELECT jmsq.receive('q')")
    assert "transaction that has not ended" in said(conn, "detail", "holder")
    paste(conn, "holder")
    wait_until(lambda: obstacles(conn) == {"consumer": 1}, what="the message to come back")


def test_the_remedy_for_a_prepared_transaction_shows_how_to_end_it(conn, connect):
    fill(conn, 1)
    connect().execute("BEGIN; SELECT jmsq.receive('q'); PREPARE TRANSACTION 'it''s stuck'")
    [(to_undo, to_keep)] = rows(conn, said(conn, "remedy", "holder"))
    conn.execute(to_undo)
    assert to_keep == "COMMIT PREPARED 'it''s stuck'" and obstacles(conn) == {"consumer": 1}


def test_a_holder_may_be_at_work(conn, connect):
    fill(conn, 1)
    [receipt] = lease(conn)
    assert "only if its consumer is stuck" in said(conn, "detail", "holder")
    worker = connect()
    with worker.transaction():
        worker.execute("SELECT jmsq.ack(%s)", [receipt])
        assert "has it, and has not ended" in said(conn, "detail", "holder")


def test_a_handled_queue_is_not_told_to_start_a_consumer(conn, connect):
    define(conn, GATE)
    gate = connect()
    gate.execute("SELECT pg_advisory_lock(1)")
    conn.execute("SELECT jmsq.handle('q', 'work', selector => 'JMSPriority = 4')")
    fill(conn, 1)
    fill(conn, 1, ", priority => 0")
    wait_at_gate(conn)
    assert "1 of its 1 processes. It takes only" in said(conn, "detail", "consumer")
    gate.close()
    conn.execute("DROP FUNCTION work; SET jmsq.health_threshold_ms = 0")
    assert "public.work no longer exists" in said(conn, "detail", "consumer")
    advice = "SELECT remedy FROM jmsq.health() WHERE problem LIKE 'Nobody consumes%'"
    assert scalar(conn, advice).startswith("Mend its handler")


def test_dead_letters_are_to_be_redriven(conn):
    fill(conn, 1)
    conn.execute("SELECT jmsq.reject(%s)", lease(conn))
    assert "jmsq.redrive('q.DLQ')" in said(conn, "detail", "consumer", "q.DLQ")


def test_the_remedy_for_one_limit_of_a_tenant_keeps_the_other(conn):
    conn.execute("SELECT jmsq.configure('q', tenant_property => 't', rate_period_ms => %s)", [HOUR])
    conn.execute("SELECT jmsq.configure_tenant('q', 'o''neil', max_in_flight => 1, rate => 2)")
    fill(conn, 4, """, properties => '{"t": "o''neil"}'""")
    lease(conn)
    fill(conn, 1)
    assert obstacles(conn) == {"limit": 3, "holder": 1, "consumer": 1}
    paste(conn, "limit")
    assert len(lease(conn, 9)) == 2
    conn.execute("SELECT jmsq.reclaim('q')")
    assert "rate of 2" in said(conn, "detail", "limit") and said(conn, "until", "limit")


def test_a_consumer_that_waits_and_takes_nothing_is_pointed_out(conn, connect):
    fill(conn, 2)
    assert "Start a consumer" in said(conn, "detail", "consumer")
    waiter = connect()
    waiting = execute_in_background(waiter, "SELECT jmsq.receive_body('q', -1, 'n = 1')")
    wait_until_blocked(conn, waiter.info.backend_pid)
    assert "selectors" in said(conn, "detail", "consumer")
    conn.execute("""SELECT jmsq.send('q', 'x', properties => '{"n": 1}')""")
    waiting.result(timeout=60)


def test_an_unknown_name_gives_the_nearest_that_the_role_may_see(conn, connect, make_role):
    for name in "orders", "orders.eu", "ordersx", "mail":
        conn.execute("SELECT jmsq.create_queue(%s)", [name])
    assert obstacles(conn, "orders") == obstacles(conn, "orders.DLQ") == {}
    with raises_sqlstate("JQ001", hint='mean "orders" or "orders.eu" or "ordersx"?'):
        obstacles(conn, "Orders")
    with raises_sqlstate("JQ001", hint="jmsq.destinations"):
        obstacles(conn, "payments")
    role = make_role()
    for name in "orders", "oders":
        conn.execute("SELECT jmsq.grant(%s, %s, 'browse')", [name, role])
    with raises_sqlstate("JQ001", hint='mean "orders"?'):
        obstacles(connect(user=role), "oders")


@pytest.mark.bulky
def test_a_long_backlog_is_read_in_part_and_hides_no_other_obstacle(conn):
    for _ in range(10 if SOAK else 3):
        fill(conn, 100_000)
    fill(conn, 2, ", priority => 0, group_id => 'g'")
    fill(conn, 3, f", delay_ms => {HOUR}")
    found = obstacles(conn)
    assert found.pop("consumer") >= 100_000 and found == {"delay": 3, "group": 1}
    assert "at least" in said(conn, "detail", "consumer")
    assert "at least" not in said(conn, "detail", "delay")

    before = buffers_touched(conn, "SELECT * FROM jmsq.diagnose('q')")
    fill(conn, 100_000)
    assert buffers_touched(conn, "SELECT * FROM jmsq.diagnose('q')") < before * 1.05
    assert buffers_touched(conn, "SELECT obstacle FROM jmsq.flow") < 100


def test_retry_now_ends_every_kind_of_wait_between_attempts(conn):
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => %s)", [HOUR])
    for body in "released", "rolled back", "snoozed", "rescheduled", "held", "lapsed":
        conn.execute("SELECT jmsq.send('q', %s)", [body])
    conn.execute("SELECT jmsq.send('q', 'sent with a delay', delay_ms => %s)", [HOUR])
    fail(conn)
    with conn.transaction(force_rollback=True):
        conn.execute("SELECT jmsq.receive('q')")
    conn.execute("SELECT jmsq.release(%s, %s, count_attempt => false)", [*lease(conn), HOUR])
    fail(conn)
    conn.execute("SELECT jmsq.reschedule('q', 4, %s)", [2 * HOUR])
    lease(conn)
    [lapsed] = lease(conn, ms=1)
    wait_until(lambda: obstacles(conn)["holder"] == 1, what="the lease to end")

    with conn.transaction(force_rollback=True):
        assert scalar(conn, "SELECT jmsq.retry_now('q')") == 4
    assert scalar(conn, "SELECT jmsq.retry_now('q', $$JMSMessageID = 'ID:1'$$)") == 1
    assert scalar(conn, "SELECT jmsq.retry_now('q')") == 3
    assert scalar(conn, "SELECT jmsq.retry_now('q')") == 0
    assert scalar(conn, "SELECT jmsq.ack(%s)", [lapsed])
    received = rows(conn, "SELECT body, delivery_count FROM jmsq.receive('q', max_messages => 9)")
    assert sorted(received) == [("released", 2), ("rolled back", 2), ("snoozed", 1)]


def test_retry_now_wakes_a_consumer_and_frees_a_group(conn, connect):
    fill(conn, 2, ", group_id => 'g'")
    fail(conn)
    waiter = connect()
    waiting = execute_in_background(waiter, "SELECT id FROM jmsq.receive('q', -1)")
    wait_until_blocked(conn, waiter.info.backend_pid)
    conn.execute("SELECT jmsq.retry_now('q')")
    assert waiting.result(timeout=60) == [(1,)]
    assert column(conn, "SELECT id FROM jmsq.receive('q')") == [2]


def test_retry_now_takes_null_for_all_and_refuses_bad_input(conn):
    fill(conn, 1)
    fail(conn)
    assert scalar(conn, "SELECT jmsq.retry_now('q', NULL)") == 1
    for call, sqlstate in ("'absent'", "JQ001"), ("'q', ''", "22023"), ("'q', 'n ='", "JQ002"):
        with raises_sqlstate(sqlstate):
            conn.execute(f"SELECT jmsq.retry_now({call})")


def test_help_lists_every_public_call_in_lines_that_fit_a_terminal(conn):
    listed = rows(conn, "SELECT call, purpose FROM jmsq.help()")
    public = """SELECT 'jmsq.' || proname FROM pg_proc
                 WHERE pronamespace = 'jmsq'::regnamespace AND proname !~ '^_'"""
    assert Counter(call.partition("(")[0] for call, _ in listed) == Counter(column(conn, public))
    widths = [max(len(line) for row in listed for line in row[i].splitlines()) for i in (0, 1)]
    assert sum(widths) + len("  |  ") <= 80
    assert ("jmsq.pause(destination)", "Stops delivery from a queue.") in listed


def test_help_finds_a_word_however_it_is_typed(conn):
    def calls(word):
        return column(conn, "SELECT split_part(call, '(', 1) FROM jmsq.help(%s)", [word])

    for word in "retry_now", " Retry Now ", "jmsq.retry_now()":
        assert calls(word) == ["jmsq.retry_now"]
    assert {"jmsq.redrive", "jmsq.reject"} <= set(calls("dead letter"))
    assert calls("%") == calls("[") == []
    assert calls("") == calls(None)
