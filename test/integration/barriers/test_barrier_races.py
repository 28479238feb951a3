"""Barriers beside open, prepared and rolled-back transactions, and with no client at all."""

import pytest

from helpers.barriers import close, counts, follow_ups, join, joining, take, wait_for_finish
from helpers.support import (
    in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until,
    wait_until_blocked,
)


def begin(connect, isolation="READ COMMITTED"):
    conn = connect(options="-c lock_timeout=30s")
    conn.execute(f"BEGIN ISOLATION LEVEL {isolation}")
    return conn


def blocked(observer, function, conn, *arguments):
    future = in_background(function, conn, *arguments)
    wait_until_blocked(observer, conn.info.backend_pid, on="Lock")
    return future


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "SERIALIZABLE"])
def test_members_and_the_closer_wait_for_nobody(conn, connect, isolation):
    first, second, third, closer = (begin(connect, isolation) for _ in range(4))
    join(first, "b", 1)
    join(second, "b", 2)
    close(closer, "b")
    join(third, "b", 4)
    first.execute("ROLLBACK")
    for committer in closer, third, second:
        committer.execute("COMMIT")
    assert counts(conn, "b") == ("closed", 6, 0, 0)

    workers = [begin(connect, isolation) for _ in range(3)]
    for worker in workers:
        assert len(rows(worker, "SELECT jmsq.receive('parts', max_messages => 2)")) == 2
    for worker in workers:
        conn.execute("SELECT jmsq.maintain()")
        assert follow_ups(conn) == []
        worker.execute("COMMIT")
    wait_for_finish(conn, "b")
    assert follow_ups(conn) == [("b", 6, 0)]


@pytest.mark.parametrize("commits", [True, False])
@pytest.mark.parametrize("is_prepared", [True, False])
def test_a_join_under_way_keeps_the_barrier_from_finishing(conn, connect, commits, is_prepared):
    join(conn, "b")
    close(conn, "b")
    joiner = begin(connect)
    join(joiner, "b")
    if is_prepared:
        joiner.execute("PREPARE TRANSACTION 'join'")
    take(conn)
    conn.execute("SELECT jmsq.maintain()")
    assert counts(conn, "b") == ("closed", 0, 1, 0)
    joiner.execute(("COMMIT" if commits else "ROLLBACK") + " PREPARED 'join'" * is_prepared)
    if commits:
        conn.execute("SELECT jmsq.maintain()")
        assert follow_ups(conn) == []
        take(conn)
    wait_for_finish(conn, "b")
    assert follow_ups(conn) == [("b", 1 + commits, 0)]


@pytest.mark.parametrize("commits", [True, False])
def test_a_join_waits_for_the_outcome_of_a_finish(conn, connect, commits):
    join(conn, "b")
    close(conn, "b")
    finisher = begin(connect)
    take(finisher)
    finisher.execute("SELECT jmsq.maintain()")
    assert follow_ups(finisher) == [("b", 1, 0)]
    joined = blocked(conn, join, begin(connect, "REPEATABLE READ"), "b")
    finisher.execute("COMMIT" if commits else "ROLLBACK")
    if commits:
        with raises_sqlstate("JQ005"):
            joined.result(60)
    else:
        assert joined.result(60)
    assert len(follow_ups(conn)) == commits


def test_of_two_closes_one_counts(conn, connect):
    first = begin(connect)
    close(first, "b", parent="outer")
    second = blocked(conn, close, connect(), "b", "next", "outer")
    first.execute("COMMIT")
    assert second.result(60) is False
    wait_for_finish(conn, "b")
    assert follow_ups(conn) == [("b", 0, 0)] and counts(conn, "outer") == ("open", 1, 0, 0)


def test_two_transactions_cannot_make_a_cycle_together(conn, connect):
    join(conn, "a")
    first = begin(connect)
    close(first, "a", parent="b")
    second = blocked(conn, close, connect(), "b", "next", "a")
    first.execute("COMMIT")
    with raises_sqlstate("JQ005", "its own follow-up"):
        second.result(60)


def test_a_join_that_meets_a_drop_is_in_the_new_barrier_alone(conn, connect):
    dropper = begin(connect)
    join(dropper, "b", 5)
    dropper.execute("SELECT jmsq.drop_barrier('b')")
    joined = blocked(conn, join, connect(), "b")
    dropper.execute("COMMIT")
    joined.result(60)
    assert counts(conn, "b") == ("open", 1, 0, 0)


def test_a_destination_that_is_being_dropped_holds_up_no_other_barrier(conn, connect):
    for barrier in "slow", "next":
        join(conn, barrier)
        close(conn, barrier, barrier)
    dropper = begin(connect)
    dropper.execute("SELECT jmsq.drop('slow')")
    take(conn, 2)
    wait_for_finish(conn, "next")
    dropper.execute("COMMIT")
    wait_for_finish(conn, "slow")
    assert follow_ups(conn, "slow") == [("slow", 1, 0)]


def test_it_finishes_with_no_client_connected(cluster, database, connect):
    with connect() as conn:
        send = "SELECT jmsq.send('parts', 'x', ttl_ms => 2000, properties => %s)"
        conn.execute(send, [joining("b")])
        close(conn, "b", on_failure="next")
    workers = "SELECT count(*) FROM pg_stat_activity WHERE datname = %s"
    with cluster.connect() as outside:
        wait_until(lambda: scalar(outside, workers, [database]) == 0, what="the worker to leave")
        left_at = scalar(outside, "SELECT clock_timestamp()")
    assert scalar(connect(), "SELECT finished_at FROM jmsq.barriers") < left_at
