"""No span of one period has more deliveries than the rate, whatever happens in it."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from helpers.consumers import drain
from helpers.integrity import check_relations
from helpers.support import column, rows, scalar, wait_until
from helpers.tenants import make_fair, send, send_to_each, take

TEN_HOURS = ", rate_period_ms => 36000000"


@pytest.fixture(params=["queue", "tenants", "one_tenant"])
def set_rate(request):
    """Each way to give tenant "a" a rate."""

    def set_it(conn, rate, period=TEN_HOURS):
        setting = {"queue": f", rate => {rate}", "tenants": f", tenant_rate => {rate}"}
        make_fair(conn, setting.get(request.param, "") + period)
        if request.param == "one_tenant":
            conn.execute("SELECT jmsq.configure_tenant('q', 'a', rate => %s)", [rate])

    return set_it


def most_in_one_span(times, period):
    return max(sum(start <= at <= start + period for at in times) for start in times)


@pytest.mark.parametrize("rate, batch", [(10, 1), (150, 1), (150, 7)])
def test_no_span_has_more_than_the_rate(conn, connect, set_rate, rate, batch):
    set_rate(conn, rate, ", rate_period_ms => 200")
    send(conn, "a", 3 * rate + 1)
    times = []

    def consume(client):
        query = f"SELECT received_at FROM jmsq.receive('q', 50, max_messages => {batch})"
        while len(times) <= 3 * rate:
            times.extend(column(client, query))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(consume, [connect() for _ in range(3)]))
    assert most_in_one_span(times, timedelta(milliseconds=200)) <= rate


def test_a_delivery_holds_the_next_back_for_little_more_than_the_period(conn, set_rate):
    """That, and not the load on this machine, is what decides how fast a backlog drains."""
    set_rate(conn, 300, ", rate_period_ms => 3600000")
    send(conn, "a", 301)
    times = [scalar(conn, "SELECT received_at FROM jmsq.receive('q')") for _ in range(300)]
    times.append(scalar(conn, "SELECT clock_timestamp()"))

    # With a lower rate, the wait is for a later delivery to leave the window.
    for rate in range(300, 0, -20):
        set_rate(conn, rate, "")
        until = scalar(conn, "SELECT until - interval '1 h' FROM jmsq.explain('q', 301)")
        allowance = (times[-1] - times[0]) / 15 + timedelta(milliseconds=25)
        assert times[-rate - 1] < until < times[-rate] + allowance


def test_a_rollback_gives_nothing_back(conn, connect, set_rate):
    set_rate(conn, 3)
    for body in "abcde":
        send(conn, "a", body=body)
    conn.execute("CALL jmsq.wait(ARRAY['q'], 0)")
    with conn.transaction(force_rollback=True):
        with conn.transaction(force_rollback=True):
            assert take(conn, 2) == ["a", "b"]
        assert take(connect(), 9) == ["a"]
    conn.execute("VACUUM jmsq.rate_window")
    assert take(connect()) == []
    query = "SELECT until - now() BETWEEN '9 h' AND '10:01:00', detail FROM jmsq.explain('q', 2)"
    [(is_next_period, detail)] = rows(conn, query)
    assert is_next_period and detail.endswith("rate of 3 in 36000000 ms.")
    check_relations(conn)
    set_rate(conn, 0)
    assert drain(conn) == [("b", 2), ("c", 1), ("d", 1), ("e", 1)]


def test_what_went_out_counts_against_a_changed_rate(conn, set_rate):
    set_rate(conn, 5)
    send(conn, "a", 30)
    assert len(take(conn, 30)) == 5
    for rate, period, more in (4, 10, 0), (7, 10, 2), (7, 20, 0), (8, 5, 1):
        set_rate(conn, rate, f", rate_period_ms => {period * 3_600_000}")
        assert len(take(conn, 30)) == more


def test_rates_and_pauses_hold_through_a_restart_a_crash_and_a_restore(make_cluster):
    cluster = make_cluster()
    with cluster.connect() as conn:
        make_fair(conn, ", rate => 7, tenant_rate => 3" + TEN_HOURS)
        send(conn, "a", 9)
        with conn.transaction(force_rollback=True):
            assert take(conn, 2) == ["a"] * 2
        send(conn, "paused")
        conn.execute("SELECT jmsq.pause_tenant('q', 'paused')")
        database = conn.info.dbname
    cluster.restart()
    with cluster.connect() as conn:
        assert take(conn, 9) == ["a"]
        send(conn, "b", 9)
        assert take(conn, 9) == ["b"] * 3
    cluster.restart("immediate")
    cluster.sql("CREATE DATABASE restored TEMPLATE template0")
    cluster.run("psql", "-d", "restored", input=cluster.run("pg_dump", database).stdout)
    for name in database, "restored":
        with cluster.connect(name) as conn:
            send(conn, "c", 9)
            assert take(conn, 99) == ["c"]
            check_relations(conn)


def test_a_delivery_that_a_crash_rolls_back_still_counts(make_cluster, set_rate):
    cluster = make_cluster({"wal_writer_delay": "10s"})
    with closing(cluster.connect()) as conn:
        set_rate(conn, 3)
        send(conn, "a", 9)
        conn.execute("BEGIN")
        assert take(conn, 2) == ["a"] * 2
        cluster.restart("immediate")
    with cluster.connect() as conn:
        assert take(conn, 9) == ["a"]


def test_a_queue_that_is_made_again_starts_afresh(conn, set_rate):
    for _ in range(2):
        set_rate(conn, 1)
        send(conn, "a", 2)
        assert take(conn, 2) == ["a"]
        with conn.transaction(force_rollback=True):
            conn.execute("SELECT jmsq.drop('q', force => true)")
        assert take(conn) == []
        conn.execute("SELECT jmsq.drop('q', force => true)")
    assert scalar(conn, "SELECT count(*) FROM jmsq.rate_window") == 0


def test_a_crash_leaves_no_window_of_a_temporary_queue(make_cluster):
    cluster = make_cluster()
    both = "TABLE jmsq.rate_window UNION ALL TABLE jmsq.rate_window_unlogged"
    conn = cluster.connect()
    queue = scalar(conn, "SELECT jmsq.create_temporary_queue()")
    conn.execute(f"SELECT jmsq.configure(%s, rate => 1 {TEN_HOURS})", [queue])
    conn.execute("SELECT jmsq.send_batch(%s, ARRAY['a', 'b'])", [queue])
    for expected in ["a"], []:
        assert column(conn, "SELECT body FROM jmsq.receive(%s)", [queue]) == expected
    conn.execute("CHECKPOINT")
    cluster.restart("immediate")
    conn.close()
    with cluster.connect() as conn:
        assert rows(conn, "TABLE jmsq.rate_window") == []
        queue = scalar(conn, "SELECT jmsq.create_temporary_queue()")
        conn.execute("SELECT jmsq.configure(%s, rate => 1)", [queue])
        conn.execute("SELECT jmsq.send(%s, 'a')", [queue])
        conn.execute("SELECT jmsq.receive(%s)", [queue])
        assert len(rows(conn, both)) == 1
        conn.execute("SELECT jmsq.drop(%s)", [queue])
        assert rows(conn, both) == []


def test_any_number_of_tenants_get_their_rates_and_hold_up_nobody(make_cluster):
    cluster = make_cluster({"jmsq.max_tracked_queues": 16})
    cluster.sql("CREATE DATABASE other")
    cluster.sql("CREATE EXTENSION jmsq", "other")
    with cluster.connect() as conn, cluster.connect("other") as other:
        taken = {}
        for each, tenants in (conn, 3000), (other, 10):
            make_fair(each, ", tenant_rate => 1" + TEN_HOURS)
            send_to_each(each, tenants, 2)
            taken[tenants] = sorted(map(int, take(each, 9999)))
            assert take(each) == []
        for tenants in 10, 3000:
            assert taken[tenants] == list(range(1, tenants + 1))


def test_the_windows_of_tenants_that_have_gone_are_deleted(conn):
    make_fair(conn, ", tenant_rate => 1, rate_period_ms => 1")
    send_to_each(conn, 300, 1)
    assert len(take(conn, 300)) == 300
    newcomers = iter(range(1000, 100_000))

    def few_are_left():
        time.sleep(0.07)
        for _ in range(20):
            send(conn, next(newcomers))
        assert len(take(conn, 20)) == 20
        return scalar(conn, "SELECT count(*) FROM jmsq.rate_window") < 100

    wait_until(few_are_left)
