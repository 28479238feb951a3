"""A barrier's size, age and neighbours cost a call nothing. JMSQ_SOAK=1 runs a million members."""

import pytest

from helpers.barriers import close, counts, follow_ups, join, joining, take, wait_for_finish
from helpers.memory import MB, cap_memory
from helpers.support import SOAK, buffers_touched, scalar

pytestmark = pytest.mark.bulky

MEMBERS, BARRIERS = (1_000_000, 100_000) if SOAK else (50_000, 10_000)
SEND = f"SELECT jmsq.send('parts', 'x', properties => '{joining('b')}')"
RECEIVE = "SELECT jmsq.receive('parts')"


def cost(conn, statement):
    return min(buffers_touched(conn, statement) for _ in range(5))


def test_a_large_barrier_takes_level_memory_and_its_calls_cost_the_same(installation, conn):
    join(conn, "b", 10)
    few = cost(conn, SEND), cost(conn, RECEIVE)
    cap_memory(installation, conn, 8 * MB)
    conn.execute(f"SELECT count(*) FROM ({SEND} FROM (SELECT generate_series(1, {MEMBERS})) n) s")
    close(conn, "b")
    assert cost(conn, SEND) <= few[0] + 12 and cost(conn, RECEIVE) <= few[1] + 12
    for _ in range(MEMBERS // 1000):
        take(conn, 1000)
    take(conn, 10)
    wait_for_finish(conn, "b")
    assert follow_ups(conn) == [("b", MEMBERS + 20, 0)]


def test_an_old_snapshot_slows_no_join_and_stops_no_follow_up(conn, connect):
    join(conn, "b")
    connect().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    before = cost(conn, SEND)
    for _ in range(300):
        conn.execute(f"{SEND}; {RECEIVE}; SELECT jmsq.maintain()")
    assert cost(conn, SEND) <= before + 6
    close(conn, "b")
    take(conn, 11)
    wait_for_finish(conn, "b")


def test_open_barriers_slow_nothing_else(installation, conn):
    join(conn, "b", 10)
    look = "SELECT * FROM jmsq.barriers WHERE name = 'b'"
    calls = [SEND, RECEIVE, "SELECT jmsq.maintain()", look]
    before = [cost(conn, call) for call in calls]
    cap_memory(installation, conn, 8 * MB)
    conn.execute(
        """SELECT count(jmsq.send('idle', n, properties => jsonb_build_object('JMS_jmsq_join', n)))
             FROM (SELECT generate_series(1, %s)) s (n)""",
        [BARRIERS],
    )
    conn.execute("SELECT jmsq.maintain()")
    conn.execute("VACUUM jmsq.tally")
    for call, alone in zip(calls, before):
        assert cost(conn, call) <= alone + 15, call
    conn.execute("SET jmsq.health_threshold_ms = 0")
    assert scalar(conn, "SELECT count(*) FROM jmsq.health() WHERE subject ~ '^barrier'") == 10
    assert scalar(conn, "SELECT jmsq.purge('idle')") == BARRIERS
    assert counts(conn, "77") == ("open", 0, 0, 1)


def test_other_messages_touch_no_table_of_barriers(conn):
    join(conn, "b", 1, "elsewhere")
    with conn.transaction():
        conn.execute("""SELECT jmsq.send('parts', 'x', properties => '{"a": 1}')""")
        take(conn)
        locked = """SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()
                       AND relation::regclass::text ~ 'tally|barrier|follow_up'"""
        assert scalar(conn, locked) == 0
