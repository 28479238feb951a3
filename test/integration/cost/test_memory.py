"""Memory does not grow with the number of messages, calls or names. JMSQ_SOAK=1 runs a million."""

from pathlib import Path

import pytest

from helpers.memory import MB, allocated, cap_memory
from helpers.support import SOAK, column, rows, scalar

pytestmark = pytest.mark.bulky

COUNT = 1_000_000 if SOAK else 100_000

# Less than the smallest allocation for each call, so a leak of any size shows.
SLACK = 4 * COUNT


def repeat(conn, statement, times):
    conn.execute(f"DO $$ BEGIN FOR n IN 1..{times} LOOP {statement}; END LOOP; END $$")


def fill(conn, count, body="'x'::text"):
    batch = f"jmsq.send_batch('q', array_fill({body}, ARRAY[1000]))"
    repeat(conn, f"PERFORM {batch}", count // 1000)


def test_a_backend_stays_flat_over_sends_in_one_transaction(installation, conn):
    send = """PERFORM jmsq.send('q', n, priority => n % 10, properties => '{"a": 1}')"""
    cap_memory(installation, conn, 8 * MB)
    with conn.transaction():
        repeat(conn, send, 1000)
        before = allocated(conn)
        repeat(conn, send, COUNT)
        assert allocated(conn) - before < SLACK
    assert scalar(conn, "SELECT ready FROM jmsq.stats") == COUNT + 1000


def test_one_statement_can_send_any_number(installation, conn):
    cap_memory(installation, conn, 4 * MB)
    send = f"SELECT count(jmsq.send('q', n)) FROM (SELECT generate_series(1, {COUNT})) s (n)"
    assert scalar(conn, send) == COUNT


@pytest.mark.parametrize(
    "statement",
    [
        "PERFORM jmsq.receive('q')",
        "PERFORM jmsq.ack(receipt) FROM jmsq.receive('q', ack_mode => 'client')",
    ],
    ids=["auto", "client"],
)
def test_a_backend_stays_flat_over_receive_calls(installation, conn, statement):
    statement += "; IF n % 100 = 0 THEN COMMIT; END IF"
    fill(conn, COUNT + 1000)
    cap_memory(installation, conn, 8 * MB)
    repeat(conn, statement, 1000)
    before = allocated(conn)
    repeat(conn, statement, COUNT)
    assert allocated(conn) - before < SLACK
    assert rows(conn, "SELECT ready, acknowledged FROM jmsq.stats") == [(0, COUNT + 1000)]


def test_a_backend_keeps_few_of_the_selectors_that_it_has_seen(installation, conn):
    conn.execute("SELECT jmsq.send('q', 'x')")
    cap_memory(installation, conn, 32 * MB)
    selector = "format('n = %s AND p = %L', n, repeat('x', 4000))"
    repeat(conn, f"PERFORM jmsq.receive('q', 0, {selector})", COUNT // 5)
    assert allocated(conn) < 24 * MB


def test_a_big_browse_spills_to_disk(installation, conn):
    fill(conn, COUNT, "repeat('x', 200)")
    conn.execute("SET work_mem = '1MB'")
    cap_memory(installation, conn, 8 * MB)
    explain = "EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) SELECT * FROM jmsq.browse('q')"
    plan = scalar(conn, explain)[0]["Plan"]
    assert plan["Actual Rows"] == COUNT
    assert plan["Temp Written Blocks"] * 8192 > 200 * COUNT

    assert scalar(conn, "SELECT jmsq.move('q', 'other')") == COUNT
    assert scalar(conn, "SELECT jmsq.purge('other')") == COUNT


def test_shared_memory_is_bounded_however_many_names_come_and_go(make_cluster):
    cluster = make_cluster({"jmsq.max_tracked_queues": 64, "dynamic_shared_memory_type": "mmap"})
    names = COUNT // 50

    def shared_memory(conn):
        """jmsq's part of the main segment, and the dynamic segments, which are files here."""
        main = scalar(conn, "SELECT sum(size) FROM pg_shmem_allocations WHERE name LIKE 'jmsq%'")
        files = Path(cluster.datadir, "pg_dynshmem").iterdir()
        return main, sorted(file.stat().st_size for file in files)

    with cluster.connect() as conn:
        conn.execute("SELECT jmsq.send_batch('kept', ARRAY['a', 'b', 'c'])")
        assert scalar(conn, "SELECT jmsq.receive_body('kept')") == "a"
        before = shared_memory(conn)
        repeat(
            conn,
            """PERFORM jmsq.send('q' || n, 'x');
               COMMIT;
               ASSERT jmsq.receive_body('q' || n) = 'x';
               ASSERT jmsq.receive_body('unknown' || n) IS NULL;
               PERFORM jmsq.drop('q' || n) WHERE n % 2 = 0;
               COMMIT""",
            names,
        )
        assert shared_memory(conn) == before
        assert scalar(conn, "SELECT count(*) FROM jmsq.destinations") == 1 + names // 2
        assert column(conn, "SELECT body FROM jmsq.receive('kept', max_messages => 9)") == [
            "b",
            "c",
        ]
