"""The worker keeps to its times beside a long chore, and when the system's clock steps back."""

from datetime import timedelta

import pytest

from helpers.handlers import dead_letter, define, let_the_worker_look
from helpers.lifecycle import lease, notified, worker_pids
from helpers.shifted_clock import ShiftedClock
from helpers.support import scalar, wait_until, wait_until_gone

MOVES_PER_TRANSACTION = """
    SELECT max(moves) FROM (SELECT count(*) AS moves FROM jmsq.stored_message
                             WHERE dead_letter GROUP BY xmin::text) m"""


@pytest.fixture
def slow_moves(conn):
    """Storing a dead letter takes 5 ms, as one with a body of a megabyte would."""
    conn.execute(
        """CREATE FUNCTION slowly(bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql
               AS 'BEGIN PERFORM pg_sleep(0.005); RETURN $1; END';
           CREATE INDEX ON jmsq.stored_message (slowly(id)) WHERE dead_letter"""
    )


@pytest.mark.parametrize("chore", ["expiry", "dead letters"])
def test_mass_moves_hold_up_no_other_queue(conn, connect, slow_moves, chore):
    count = 4000
    conn.execute("SELECT jmsq.configure('bulk', 1, expiry_queue => 'bulk.DLQ')")
    conn.execute(
        "SELECT jmsq.send_batch('bulk', array_fill('x'::text, ARRAY[%s::int]), ttl_ms => %s)",
        [count, 1 if chore == "expiry" else None],
    )
    if chore == "dead letters":
        with conn.transaction(force_rollback=True):
            conn.execute("SELECT jmsq.receive('bulk', max_messages => %s::int)", [count])
    moved = "SELECT count(*) FROM jmsq.browse('bulk.DLQ')"
    wait_until(lambda: scalar(conn, moved), what="the moves to begin")

    listener = connect()
    listener.execute("SELECT jmsq.listen('q'), jmsq.configure('q', 1, expiry_queue => 'q.DLQ')")
    with notified(listener, "q"):
        conn.execute("SELECT jmsq.send('q', 'spent')")
    lease(conn, "q", 1)
    assert dead_letter(conn)["JMS_jmsq_reason"] == "max_deliveries"
    conn.execute("SELECT jmsq.send('q', 'stale', ttl_ms => 1)")
    assert dead_letter(conn)["JMS_jmsq_reason"] == "expired"

    # Visits are taken in the order of the names' digests, so some of these come on either side.
    others = "FROM generate_series(1, 32) n"
    conn.execute(f"SELECT jmsq.configure('q' || n, 1, dead_letter_queue => 'dead') {others}")
    conn.execute(f"SELECT jmsq.send('q' || n, 'spent') {others}")
    conn.execute(f"SELECT jmsq.receive('q' || n, lease_ms => 1) {others}")
    dead = "SELECT count(*) FROM jmsq.stored_message WHERE dead_letter AND body = 'spent'"
    wait_until(lambda: scalar(conn, dead) == 32, timeout=120, what="the other queues' moves")

    assert scalar(conn, moved) < count
    assert scalar(conn, MOVES_PER_TRANSACTION) <= 16


@pytest.mark.parametrize("backlog", ["n / 1000", "n % 12"], ids=["in_runs", "interleaved"])
def test_several_mass_expiries_hold_up_no_other_queue(conn, slow_moves, backlog):
    for queue in [f"bulk{n}" for n in range(12)] + ["q"]:
        conn.execute("SELECT jmsq.configure(%s, expiry_queue => 'expired')", [queue])
    conn.execute(
        f"""SELECT count(jmsq.send('bulk' || {backlog}, 'x', ttl_ms => 1))
              FROM generate_series(0, 11999) n"""
    )
    conn.execute("SELECT jmsq.send('q', 'stale', ttl_ms => 1) FROM generate_series(1, 20)")
    moved = "SELECT count(*) FROM jmsq.stored_message WHERE dead_letter AND body = %s"
    wait_until(lambda: scalar(conn, moved, ["stale"]) == 20, timeout=120, what="the other expiries")
    assert scalar(conn, moved, ["x"]) < 4000


@pytest.mark.parametrize(
    "spend",
    [
        "SELECT jmsq.send('q', 'a', ttl_ms => 1)",
        "SELECT jmsq.send('q', 'a'); SELECT jmsq.receive('q', lease_ms => 1)",
        "SELECT jmsq.send('q', 'a'); COMMIT; BEGIN; SELECT jmsq.receive('q'); ROLLBACK",
    ],
    ids=["expiry", "lease", "rollback"],
)
def test_a_spent_message_is_moved_within_two_seconds(conn, spend):
    """The best of several tries counts, since a loaded machine can only add to the time."""
    conn.execute("SELECT jmsq.configure('q', 1, expiry_queue => 'q.DLQ')")

    def delay():
        conn.execute(spend)
        return scalar(conn, "SELECT clock_timestamp() - sent_at FROM jmsq.receive('q.DLQ', 60000)")

    assert any(delay() < timedelta(seconds=2) for _ in range(5))


@pytest.mark.parametrize("has_sent", [True, False], ids=["after a send", "while idle"])
def test_the_worker_goes_on_when_the_clock_steps_back(make_cluster, monkeypatch, has_sent):
    server = make_cluster(start=False)
    clock = ShiftedClock(server, monkeypatch)
    server.start()
    server.sql("CREATE DATABASE app")
    with server.connect("app") as conn, server.connect("app") as listener:
        conn.execute("CREATE EXTENSION jmsq; SELECT jmsq.configure('q', max_deliveries => 1)")
        listener.execute("SELECT jmsq.listen('mail')")
        clock.set("2100-01-01 13:00")
        if has_sent:
            let_the_worker_look(conn)
        else:
            task = "SELECT query_start > '2099-01-01' FROM pg_stat_activity WHERE pid = ANY (%s)"
            wait_until(lambda: scalar(conn, task, [worker_pids(conn, "app")]))
        (pid,) = wait_until(lambda: worker_pids(conn, "app"), what="the worker to start")
        clock.set("2100-01-01 12:00")

        # Nobody finds the queue empty in between, so the later notifications are paced.
        for _ in range(3):
            with notified(listener, "mail"):
                conn.execute("SELECT jmsq.send('mail', 'a')")

        # The worker polls a prepared transaction until it ends.
        conn.execute("BEGIN; SELECT jmsq.send('mail', 'b'); PREPARE TRANSACTION 'p'")
        temporary = scalar(conn, "SELECT jmsq.create_temporary_queue()")
        with server.connect("app") as passing:
            passing.execute("SELECT jmsq.create_temporary_queue()")
        stored = "SELECT string_agg(name, ' ') FROM jmsq.destination_unlogged"
        wait_until(lambda: scalar(conn, stored) == temporary, what="the routine to clear out")
        with notified(listener, "mail"):
            conn.execute("COMMIT PREPARED 'p'")

        define(conn, "PERFORM pg_sleep(3600);")
        conn.execute("SELECT jmsq.handle('q', 'work', timeout_ms => 50), jmsq.send('q', 'slow')")
        assert dead_letter(conn)["JMS_jmsq_detail"].startswith("57014")
        conn.execute("SELECT jmsq.unhandle('q')")
    with server.connect() as observer:
        wait_until_gone(observer, pid)


def test_time_outs_end_and_health_warns_when_the_clock_steps_back(make_cluster, monkeypatch):
    server = make_cluster(start=False)
    clock = ShiftedClock(server, monkeypatch)
    server.start()
    findings = "SELECT count(*) FROM jmsq.health() WHERE subject = 'clock'"
    with server.connect() as conn:
        clock.set("2100-01-01 13:00")
        conn.execute("CREATE EXTENSION jmsq; SELECT jmsq.send('other', 'a')")
        assert scalar(conn, findings) == 0

        clock.set("2100-01-01 12:00")
        conn.execute("SET statement_timeout = '30s'")
        assert scalar(conn, "SELECT jmsq.receive_body('empty', 50)") is None
        assert scalar(conn, "CALL jmsq.wait('{empty}', 50)") is None
        assert scalar(conn, "SELECT jmsq.receive_body('other')") == "a"
        assert scalar(conn, findings) == 1

        clock.set("2100-01-01 13:01")
        assert scalar(conn, findings) == 0
