"""A published body is stored once, and goes with its last copy."""

import random

import pytest

from helpers.consumers import browse, drain, lease
from helpers.memory import MB, cap_memory
from helpers.support import column, rows, scalar, wait_until

BODY = random.Random(1).randbytes(1500).hex()


def subscribe(conn, names):
    for name in names:
        conn.execute("SELECT jmsq.subscribe('t', %s)", [name])


def publish(conn, options="", body=BODY):
    return scalar(conn, f"SELECT jmsq.publish('t', %s::text {options})", [body])


def stored(conn):
    """How many bodies are left once upkeep has had its turn."""
    conn.execute("SELECT jmsq.maintain()")
    return scalar(conn, "SELECT count(*) FROM jmsq.stored_body")


def test_ten_copies_of_a_body_take_less_than_5000_bytes_of_wal(conn):
    subscribe(conn, map(str, range(10)))
    explain = f"EXPLAIN (ANALYZE, WAL, FORMAT JSON) SELECT jmsq.publish('t', '{BODY[:1500]}')"
    written = sorted(scalar(conn, explain)[0]["Plan"]["WAL Bytes"] for _ in range(9))
    assert 1500 < written[4] <= 4900  # the commit takes the rest
    assert drain(conn, "9") == [(BODY[:1500], 1)] * 9


def test_the_worker_deletes_a_body_after_its_last_copy(conn):
    subscribe(conn, "qr")
    publish(conn)
    assert drain(conn) == [(BODY, 1)]
    assert stored(conn) == 1
    with conn.transaction():
        assert drain(conn, "r") == [(BODY, 1)]
    wait_until(lambda: scalar(conn, "SELECT count(*) = 0 FROM jmsq.stored_body"))


@pytest.mark.parametrize(
    "ending",
    [
        "jmsq.purge('q')",
        "jmsq.cancel('q', 1)",
        "jmsq.amend('q', 1, 'other')",
        "jmsq.unsubscribe('q')",
        "jmsq.drop('t', force => true)",
        "jmsq.ack(receipt) FROM jmsq.receive('q', lease_ms => 9999)",
    ],
)
def test_it_stays_through_a_rollback_of_each_ending_and_goes_with_its_commit(conn, connect, ending):
    subscribe(conn, "qr")
    publish(conn)
    drain(conn, "r")
    with conn.transaction(force_rollback=True):
        conn.execute(f"SELECT {ending}")
        assert stored(connect()) == 1
    assert stored(conn) == 1 and browse(conn) == [BODY]
    conn.execute(f"SELECT {ending}")
    assert stored(conn) == 0


def test_it_follows_a_copy_through_retries_dead_letters_and_moves(conn):
    subscribe(conn, "qr")
    publish(conn)
    drain(conn, "r")
    conn.execute("SELECT jmsq.release(%s, reason => 'again')", [lease(conn)])
    conn.execute("SELECT jmsq.reject(%s)", [lease(conn)])
    assert stored(conn) == 1 and browse(conn, "q.DLQ") == [BODY]
    conn.execute("SELECT jmsq.redrive('q.DLQ'), jmsq.reschedule('q', 1, priority => 9)")
    assert stored(conn) == 1

    temporary = scalar(conn, "SELECT jmsq.create_temporary_queue()")
    conn.execute("SELECT jmsq.move('q', %s)", [temporary])
    assert stored(conn) == 0
    assert scalar(conn, "SELECT jmsq.receive_body(%s)", [temporary]) == BODY


def test_it_goes_when_its_copies_expire_or_are_replaced_or_were_never_committed(conn):
    subscribe(conn, "qr")
    with conn.transaction(force_rollback=True):
        publish(conn)
    publish(conn, ", ttl_ms => 1")
    wait_until(lambda: stored(conn) == 0)

    for name in "qr":
        conn.execute("SELECT jmsq.configure(%s, last_value_property => 'k')", [name])
    for _ in range(3):
        publish(conn, """, properties => '{"k": 1}'""")
    assert stored(conn) == 1


def test_an_old_snapshot_still_reads_the_body_of_a_copy_that_has_gone(conn, connect):
    subscribe(conn, "qr")
    big = random.Random(2).randbytes(50_000)
    conn.execute("SELECT jmsq.publish('t', %s::bytea)", [big])
    reader = connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    drain(conn), drain(conn, "r")
    assert stored(conn) == 0
    conn.execute("VACUUM jmsq.stored_body")
    assert column(reader, "SELECT body_bytes FROM jmsq.browse('q', state => 'all')") == [big]


def test_small_bodies_and_unlogged_copies_stay_inline(conn):
    subscribe(conn, "qr")
    publish(conn, body="small")
    publish(conn, ", persistent => false")
    assert stored(conn) == 0
    passing = scalar(conn, "SELECT jmsq.subscribe('t')")
    publish(conn)
    drain(conn), drain(conn, "r")
    assert stored(conn) == 0 and drain(conn, passing) == [(BODY, 1)]


def test_copies_that_are_replicated_logically_carry_their_bodies(conn):
    subscribe(conn, "qr")
    conn.execute("CREATE PUBLICATION p FOR TABLE jmsq.stored_message")
    publish(conn)
    assert column(conn, "SELECT body FROM jmsq.stored_message") == [BODY, BODY]


def test_upkeep_spares_a_restored_body_whose_copies_are_yet_to_come(conn, connect, make_database):
    subscribe(conn, "qr")
    publish(conn)
    target = connect(make_database())

    def copy(table):
        with conn.cursor().copy(f"COPY jmsq.{table} TO STDOUT") as source:
            with target.cursor().copy(f"COPY jmsq.{table} FROM STDIN") as sink:
                for data in source:
                    sink.write(data)

    copy("destination"), copy("stored_body")
    assert stored(target) == 1
    copy("stored_message")
    assert drain(target) == drain(target, "r") == [(BODY, 1)]
    assert stored(target) == 0


def test_a_crash_loses_no_body_and_leaves_none_behind(make_cluster):
    cluster = make_cluster({"max_worker_processes": 0})
    with cluster.connect() as conn:
        subscribe(conn, "qr")
        publish(conn)
        drain(conn), drain(conn, "r")
        kept = publish(conn)
        drain(conn)
    cluster.configure(max_worker_processes=4)
    cluster.restart("immediate")
    with cluster.connect() as conn:
        assert browse(conn, "r") == [BODY]
        wait_until(lambda: rows(conn, "SELECT id FROM jmsq.stored_body") == [(kept,)])


@pytest.mark.parametrize("ending", ["jmsq.receive(%s)", "jmsq.purge(%s)"])
def test_a_restored_body_goes_though_the_server_restarts_around_its_last_copy(
    conn, cluster, database, make_cluster, ending
):
    subscribe(conn, "qr")
    publish(conn)
    target = make_cluster({"max_worker_processes": 0}, extension=False)
    target.run("psql", input=cluster.run("pg_dump", dbname=database).stdout)
    target.restart()
    with target.connect() as restored:
        assert stored(restored) == 1
        for name in "qr":
            restored.execute(f"SELECT {ending}", [name])
    target.restart("immediate")
    with target.connect() as restored:
        assert stored(restored) == 0


def test_an_amended_body_is_stored_once_and_a_copy_in_flight_keeps_the_old_one(conn):
    subscribe(conn, "qrsu")
    id = publish(conn)
    receipt = lease(conn)
    for mended in BODY[::-1], BODY.upper():
        assert scalar(conn, "SELECT jmsq.amend('t', %s, %s::text)", [id, mended])
        assert stored(conn) == 2
    assert column(conn, "SELECT body FROM jmsq.stored_message") == [None] * 4
    assert browse(conn) == [BODY]
    conn.execute("SELECT jmsq.ack(%s)", [receipt])
    conn.execute("SELECT jmsq.maintain()")
    assert column(conn, "SELECT body FROM jmsq.stored_body") == [BODY.upper()]
    assert [drain(conn, name) for name in "rsu"] == [[(BODY.upper(), 1)]] * 3
    assert stored(conn) == 0


@pytest.mark.parametrize("body", [BODY[:1500], BODY], ids=["inline", "toasted"])
def test_a_replay_to_a_topic_writes_no_more_than_a_publish(conn, body):
    def wal_of(call):
        plan = scalar(conn, f"EXPLAIN (ANALYZE, WAL, FORMAT JSON) SELECT {call}")[0]["Plan"]
        return plan["WAL Bytes"]

    subscribe(conn, map(str, range(10)))
    conn.execute("SELECT jmsq.configure('source', retention_ms => 3600000)")
    bodies = f"array_fill('{body}'::text, '{{200}}')"
    conn.execute(f"SELECT jmsq.send_batch('source', {bodies})")
    drain(conn, "source")
    published = wal_of(f"jmsq.send_batch('t', {bodies})")
    assert wal_of("jmsq.replay('source', 't', '-infinity')") < 1.25 * published
    assert drain(conn, "9") == [(body, 1)] * 400


@pytest.mark.bulky
def test_an_amend_for_a_thousand_subscriptions_takes_the_memory_of_one(installation, conn):
    first, second = (random.Random(seed).randbytes(500_000).hex() for seed in (3, 4))
    conn.execute("SELECT jmsq.subscribe('t', 's' || n) FROM generate_series(1, 1000) n")
    id = publish(conn, body=first)
    cap_memory(installation, conn, 48 * MB)
    assert scalar(conn, "SELECT jmsq.amend('t', %s, %s::text)", [id, second])
    assert scalar(conn, "SELECT pg_total_relation_size('jmsq.stored_message')") < 2 * MB
    assert stored(conn) == 1 and drain(conn, "s1000") == [(second, 1)]


@pytest.mark.bulky
def test_replacing_large_properties_in_many_subscriptions_takes_the_memory_of_one(
    installation, conn
):
    conn.execute(
        """SELECT jmsq.configure(jmsq.subscribe('t', 's' || n), last_value_property => 'k')
             FROM generate_series(1, 200) n"""
    )
    properties = ", properties => jsonb_build_object('k', 1, 'padding', repeat('x', 900000))"
    publish(conn, properties, "old")
    cap_memory(installation, conn, 48 * MB)
    publish(conn, properties, "new")
    assert drain(conn, "s200") == [("new", 1)]
