"""Receives that wait, and jmsq.wait."""

import subprocess

import pytest

from helpers.consumers import HOUR_MS, PROMPTLY, drain, lease, send, start_waiting, terminate
from helpers.support import raises_sqlstate, rows, scalar, wait_until, wait_until_gone

RECEIVE = "SELECT body FROM jmsq.receive('q', -1)"
WAIT = "CALL jmsq.wait(ARRAY['other', 'q'])"

either_wait = pytest.mark.parametrize("query", [RECEIVE, WAIT], ids=["receive", "wait"])


@either_wait
def test_a_wait_ends_whenever_a_message_becomes_receivable(conn, connect, query):
    """The queue does not exist when the first wait begins."""
    waiter, holder = connect(), connect()

    def woken_by(action, *arguments):
        waiting = start_waiting(conn, waiter, query)
        action(*arguments)
        assert waiting.result(PROMPTLY) == [("q",)]
        assert len(drain(conn)) == (query == WAIT)

    woken_by(send, conn, "q")
    woken_by(conn.execute, "SELECT jmsq.send('q', 'q', delay_ms => 50)")
    for ending in ["jmsq.release(%s)", "jmsq.release(%s, 50)", "jmsq.extend(%s, 50)"]:
        send(conn, "q")
        woken_by(conn.execute, f"SELECT {ending}", [lease(holder)])
    for ending in ["ROLLBACK TO s", "ROLLBACK"]:
        send(conn, "q")
        holder.execute("BEGIN; SAVEPOINT s; SELECT jmsq.receive('q')")
        woken_by(holder.execute, ending)
        holder.execute("ROLLBACK")
    for ending in ["SELECT jmsq.recover()", "DISCARD ALL"]:
        send(conn, "q")
        holder.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
        woken_by(holder.execute, ending)
    send(conn, "q")
    holder.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    woken_by(holder.close)


@either_wait
def test_a_wait_ends_with_the_delay_of_an_uncommitted_message(conn, query):
    conn.execute(f"SET statement_timeout = '{PROMPTLY}s'")
    with conn.transaction():
        for queue, delay_ms in [("elsewhere", 10), ("q", 100), ("q", HOUR_MS)]:
            conn.execute("SELECT jmsq.send(%s, 'q', delay_ms => %s)", [queue, delay_ms])
        assert rows(conn, query) == [("q",)]


def test_waiting_workers_are_served_in_turn(conn, connect):
    workers = [connect() for _ in range(3)]
    waiting = [start_waiting(conn, worker) for worker in workers]
    for number in range(7):
        turn = number % len(workers)
        send(conn, str(number))
        assert waiting[turn].result(PROMPTLY) == [(str(number),)]
        waiting[turn] = start_waiting(conn, workers[turn])


def test_one_commit_wakes_a_waiter_for_each_message(conn, connect):
    waiting = [start_waiting(conn, connect()) for _ in range(3)]
    send(conn, "a", "b", "c")
    assert sorted(each.result(PROMPTLY) for each in waiting) == [[("a",)], [("b",)], [("c",)]]


def test_a_batch_does_not_wait_to_be_full(conn, connect):
    query = "SELECT body FROM jmsq.receive('q', -1, max_messages => 100)"
    waiting = start_waiting(conn, connect(), query)
    send(conn, "a", "b")
    assert waiting.result(PROMPTLY) == [("a",), ("b",)]


def test_a_waiter_that_fails_passes_the_message_on(conn, connect):
    first = start_waiting(conn, connect(), "SELECT jmsq.receive_body('q', -1)")
    second = start_waiting(conn, connect(), "SELECT delivery_count FROM jmsq.receive('q', -1)")
    conn.execute("SELECT jmsq.send('q', NULL)")
    with raises_sqlstate("JQ003"):
        first.result(PROMPTLY)
    assert second.result(PROMPTLY) == [(1,)]


def test_a_client_killed_while_waiting_takes_nothing(cluster, database, conn, connect):
    psql = [cluster.bindir / "psql", "-X", "-c", RECEIVE]
    asleep = "SELECT pid FROM pg_stat_activity WHERE query = %s AND wait_event_type = 'Extension'"
    with subprocess.Popen(psql, env=cluster.environment(database)) as client:
        try:
            pid = wait_until(lambda: scalar(conn, asleep, [RECEIVE]))
            query = "SELECT body, delivery_count FROM jmsq.receive('q', -1)"
            next_in_line = start_waiting(conn, connect(), query)
        finally:
            client.kill()
    send(conn, "a")
    assert next_in_line.result(PROMPTLY) == [("a", 1)]
    wait_until_gone(conn, pid)


@either_wait
def test_a_wait_that_is_cut_short_gives_up_its_turn(conn, connect, query):
    cancelled, timed_out, terminated = connect(), connect(), connect()
    waiting = start_waiting(conn, cancelled, query)
    cancelled.cancel()
    with raises_sqlstate("57014", "user request"):
        waiting.result(PROMPTLY)
    timed_out.execute("SET statement_timeout = 50")
    with raises_sqlstate("57014", "statement timeout"):
        timed_out.execute(query)
    start_waiting(conn, terminated, query)
    terminate(conn, terminated)

    waiting = start_waiting(conn, connect())
    send(conn, "a")
    assert waiting.result(PROMPTLY) == [("a",)]


def test_wait_names_a_ready_queue_and_takes_nothing(conn):
    conn.execute("SELECT jmsq.send('q', 'later', delay_ms => %s)", [HOUR_MS])
    assert rows(conn, "CALL jmsq.wait(ARRAY['other', 'q'], 20)") == [(None,)]
    send(conn, "a")
    assert rows(conn, WAIT) == [("q",)]
    assert drain(conn) == [("a", 1)]


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_wait_holds_no_snapshot(conn, connect, isolation):
    conn.execute("SELECT jmsq.create_queue('q')")
    waiter = connect()
    waiter.execute(f"SET default_transaction_isolation = '{isolation}'")
    pid = waiter.info.backend_pid
    waiting = start_waiting(conn, waiter, WAIT)
    held = "SELECT backend_xmin, backend_xid FROM pg_stat_activity WHERE pid = %s"
    wait_until(lambda: rows(conn, held, [pid]) == [(None, None)], timeout=PROMPTLY)
    send(conn, "a")
    assert waiting.result(PROMPTLY) == [("q",)]


def test_wait_in_a_do_block_holds_no_snapshot_and_commits_nothing(conn, connect):
    conn.execute("CREATE TABLE seen (body text, work_mem text); SELECT jmsq.create_queue('q')")
    waiter = connect()
    pid = waiter.info.backend_pid
    block = """DO $$ DECLARE ready text; BEGIN
                   SET LOCAL work_mem = '77kB';
                   CALL jmsq.wait(ARRAY['q'], -1, ready);
                   INSERT INTO seen VALUES (jmsq.receive_body(ready), current_setting('work_mem'));
               END $$"""
    waiting = start_waiting(conn, waiter, block)
    held = "SELECT backend_xmin, backend_xid FROM pg_stat_activity WHERE pid = %s"
    wait_until(lambda: rows(conn, held, [pid]) == [(None, None)], timeout=PROMPTLY)
    send(conn, "a")
    waiting.result(PROMPTLY)
    assert rows(conn, "TABLE seen") == [("a", "77kB")]


def test_a_repeatable_read_do_block_can_receive_what_it_waited_for(conn, connect):
    conn.execute("CREATE TABLE seen (body text); SELECT jmsq.create_queue('q')")
    waiter = connect()
    waiter.execute("SET default_transaction_isolation = 'repeatable read'")
    block = """DO $$ DECLARE ready text; BEGIN
                   CALL jmsq.wait(ARRAY['q'], -1, ready);
                   INSERT INTO seen VALUES (jmsq.receive_body(ready));
               END $$"""
    waiting = start_waiting(conn, waiter, block)
    send(conn, "a")
    waiting.result(PROMPTLY)
    assert rows(conn, "TABLE seen") == [("a",)]


def test_wait_does_not_commit_the_transaction_around_it(conn):
    with conn.transaction(force_rollback=True):
        send(conn, "a", queue="undone")
        assert rows(conn, "CALL jmsq.wait(ARRAY['q'], 20)") == [(None,)]
    assert drain(conn, "undone") == []


@either_wait
def test_a_waiter_holds_no_lock_on_the_tables(conn, connect, query):
    conn.execute("SELECT jmsq.create_queue('q')")
    waiting = start_waiting(conn, connect(), query)
    conn.execute("SET lock_timeout = '20s'")
    conn.execute("VACUUM FULL jmsq.stored_message, jmsq.stored_message_unlogged, jmsq.destination")
    send(conn, "q")
    assert waiting.result(PROMPTLY) == [("q",)]
