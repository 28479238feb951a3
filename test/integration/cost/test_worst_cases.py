"""Situations that could make one call read a whole queue, counted in buffers at two sizes.

The soak makes the slow ones ten times larger again.
"""

import pytest

from helpers.support import SOAK, buffers_touched, raises_sqlstate, scalar

pytestmark = pytest.mark.bulky

CHEAP = 30
POLL = "SELECT * FROM jmsq.receive('q')"
TAKE = "SELECT 1 / count(*) FROM jmsq.receive('q')"

each_scale = pytest.mark.parametrize("scale", [10, 100] if SOAK else [1, 10])


def fill(conn, count):
    bodies = f"array_fill('m'::text, ARRAY[{count}])"
    conn.execute(f"SELECT count(*) FROM jmsq.send_batch('q', {bodies})")


def fill_groups(conn, groups, depth, interleaved):
    """The first message of each group has the type "front"."""
    group, place = (f"n % {groups}", f"n / {groups}")
    if not interleaved:
        group, place = (f"n / {depth}", f"n % {depth}")
    conn.execute(
        f"""SELECT count(jmsq.send('q', 'm', group_id => ({group})::text,
                                   type => CASE {place} WHEN 0 THEN 'front' END))
              FROM generate_series(0, {groups * depth - 1}) n"""
    )


def mean_cost(conn, query, rounds=30):
    return sum([buffers_touched(conn, query) for _ in range(rounds + 2)][2:]) / rounds


def count(conn, arguments=""):
    return scalar(conn, f"SELECT count(*) FROM jmsq.receive('q' {arguments})")


@pytest.mark.parametrize(
    "groups, depth", [(2000, 300), (20_000, 100), (2000, 1000)] if SOAK else [(2000, 20), (40, 300)]
)
def test_many_deep_groups(conn, groups, depth):
    fill_groups(conn, groups, depth, interleaved=True)
    for _ in range(12):
        assert mean_cost(conn, TAKE) <= 3 * 22  # a short queue with one group takes 22
        assert count(conn, f", max_messages => {groups}") == groups


@each_scale
@pytest.mark.parametrize("interleaved", [True, False])
def test_a_poll_while_another_connection_holds_every_front(conn, connect, scale, interleaved):
    groups = 400 * scale
    fill_groups(conn, groups, 3, interleaved)
    holder = connect()
    assert count(holder, f", 0, $$JMSType = 'front'$$, 'client', NULL, {groups}") == groups
    assert count(conn) == 0
    costs = []
    for _ in range(12):
        assert count(holder, ", ack_mode => 'client'") == 1
        costs.append(buffers_touched(conn, POLL))
    assert max(costs[2:]) <= CHEAP, costs


@pytest.mark.parametrize("jobs", [50, 500])
def test_transacted_jobs_left_open(make_cluster, jobs):
    with make_cluster({"max_prepared_transactions": jobs}).connect() as conn:
        fill(conn, 40 * jobs + 100)
        for job in range(jobs):
            conn.execute(f"BEGIN; SELECT jmsq.receive('q'); PREPARE TRANSACTION '{job}'")
            assert count(conn, ", max_messages => 39") == 39
        assert mean_cost(conn, TAKE) <= 12
        conn.execute("ROLLBACK PREPARED '7'")
        assert scalar(conn, "SELECT id FROM jmsq.receive('q')") == 7 * 40 + 1


@each_scale
def test_a_poll_while_open_transactions_have_sent_alternately(conn, connect, scale):
    each = 200 * scale
    conn.execute("SELECT jmsq.create_queue('q')")
    clients = [connect() for _ in range(3 if scale == 1 else 2)]
    for client in clients:
        client.execute("BEGIN")
    for _ in range(each):
        for client in clients:
            client.execute("SELECT jmsq.send('q', 'm')")
    assert mean_cost(conn, POLL) == 0
    clients[1].execute("COMMIT")
    assert count(conn, ", max_messages => 99999") == each
    assert mean_cost(conn, POLL) == 0


def polls_with_selectors(count):
    return f"""SELECT count(*) FROM generate_series(1, {count}) n,
               jmsq.receive('q', selector => 'n = ' || n)"""


def test_the_first_upkeep_of_a_queue_costs_no_selector_its_hint(make_cluster):
    with make_cluster({"max_worker_processes": 0}).connect() as conn:
        fill(conn, 3000)
        polls = polls_with_selectors(40)
        assert scalar(conn, polls) == 0
        conn.execute("SELECT jmsq.maintain()")
        assert buffers_touched(conn, polls) <= CHEAP


@pytest.mark.parametrize("selectors", [40, 400])
def test_a_poll_with_one_of_many_selectors(conn, selectors):
    fill(conn, 3000)
    polls = polls_with_selectors(selectors)
    assert scalar(conn, polls) == 0
    assert buffers_touched(conn, polls) == 0
    conn.execute("""SELECT jmsq.send('q', 'm', properties => '{"n": 1}')""")
    assert scalar(conn, polls) == 1


@each_scale
def test_a_send_that_max_length_refuses_under_an_old_snapshot(conn, connect, scale):
    connect().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    conn.execute(
        """CREATE FUNCTION refused() RETURNS boolean LANGUAGE plpgsql AS $$
           BEGIN PERFORM jmsq.send('q', 'm'); RETURN false;
           EXCEPTION WHEN SQLSTATE 'JQ006' THEN RETURN true; END $$;
           SELECT jmsq.configure('q', max_length => 100), jmsq.send('q', 'held')"""
    )
    assert count(conn, ", lease_ms => 3600000") == 1
    for _ in range(20 * scale):
        fill(conn, 90)
        assert count(conn, ", max_messages => 90") == 90
    fill(conn, 99)
    assert mean_cost(conn, "SELECT 1 / refused()::int") <= CHEAP
    with raises_sqlstate("JQ006"):
        fill(conn, 1)
