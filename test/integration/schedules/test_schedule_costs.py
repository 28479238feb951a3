"""Blocked schedules delay no other, and a tick costs the same however many came before."""

import pytest

from helpers.schedules import schedule, sent_times, set_back, wait_for_messages
from helpers.support import scalar, wait_until


@pytest.mark.parametrize("queues", [1, 200])
def test_schedules_behind_an_open_drop_do_not_each_wait_for_it(connect, queues):
    with connect() as conn, connect() as dropper:
        conn.execute("SELECT jmsq.create_queue('q' || n) FROM generate_series(0, %s) n", [queues])
        dropper.execute("BEGIN")
        dropper.execute("SELECT jmsq.drop('q' || n) FROM generate_series(0, %s) n", [queues])
        with conn.transaction():
            conn.execute(
                """SELECT count(jmsq.schedule('s' || n, '@every 1 hour', 'q' || n %% %s, n))
                     FROM generate_series(1, 2000) n""",
                [queues],
            )
            schedule(conn, "free", "@every 1 hour")
            set_back(conn, "1 hour")

        # The free one is last in the line, and the worker is hardly ever seen to wait for a lock.
        waits = """SELECT count(*) FROM pg_stat_activity
                    WHERE datname = current_database() AND wait_event = 'advisory'"""
        samples = []
        wait_until(lambda: samples.append(scalar(conn, waits)) or sent_times(conn, "free"))
        assert sum(samples) <= 3 + len(samples) / 4

        dropper.execute("ROLLBACK")
        sent = "SELECT count(*) FROM jmsq.stored_message"
        wait_until(lambda: scalar(conn, sent) == 2001, what="the blocked ones to send")


def test_a_tick_costs_the_same_each_time_under_an_old_snapshot(conn, connect):
    connect().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    for n in range(5):
        schedule(conn, f"s{n}", "@every 1 hour", destination="q", missed="all")
    set_back(conn, "1000 hours")
    wait_for_messages(conn, "q", 5000)

    # Each step on reads its own row, and the index's next few.
    counts = """SELECT n_tup_ins, (SELECT sum(idx_tup_read) FROM pg_stat_all_indexes
                                    WHERE relid = t.relid AND indexrelname LIKE '%pkey')
                  FROM pg_stat_all_tables t WHERE relname = 'stored_schedule' AND n_tup_ins > 400"""
    steps, read = wait_until(lambda: conn.execute(counts).fetchone(), what="the worker's counts")
    assert read < 6 * steps
