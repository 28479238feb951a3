"""What an administrator may do to jmsq's tables, what is refused, and what a full disk does."""

import shutil

import psycopg
import pytest

from helpers.disk import limit_file_size
from helpers.lifecycle import Load, assert_indexes_are_sound, lease, take_bodies
from helpers.support import column, raises_sqlstate, rows, scalar, wait_until

REWRITES = [
    "VACUUM FULL jmsq.stored_message, jmsq.stored_message_unlogged, jmsq.destination, jmsq.dedupe",
    "CLUSTER jmsq.stored_message USING stored_message_pkey",
    "REINDEX SCHEMA CONCURRENTLY jmsq",
    "REINDEX TABLE jmsq.stored_message",
    "VACUUM (FREEZE, ANALYZE) jmsq.stored_message",
]


@pytest.mark.parametrize("command", REWRITES)
def test_maintenance_under_load_keeps_messages_and_receipts(conn, connect, command):
    holder = connect()
    holder.execute("SELECT jmsq.send('parked', n) FROM generate_series(1, 400) n")
    holder.execute("SELECT jmsq.receive('parked', max_messages => 200)")
    receipts = [lease(holder, "parked") for _ in range(90)]
    holder.execute("SELECT jmsq.receive('parked', ack_mode => 'client', max_messages => 100)")

    with Load(connect) as load:
        for _ in range(3):
            load.wait_for_progress()
            conn.execute(command)
        load.wait_for_progress()

    assert_indexes_are_sound(conn)
    load.assert_each_is_settled_once(conn)
    assert take_bodies(conn, "parked") == [str(n) for n in range(391, 401)]
    assert scalar(conn, "SELECT jmsq.ack_batch(%s)", [receipts]) == 90
    assert scalar(holder, "SELECT jmsq.acknowledge()") == 100
    assert scalar(conn, "SELECT count(*) FROM jmsq.stored_message") == 0


def test_an_update_from_outside_is_refused(conn):
    conn.execute(
        """SELECT jmsq.send('orders', 'kept', dedupe_key => 'a');
           SELECT jmsq.send('orders', 'fleeting', dedupe_key => 'b', persistent => false);
           SELECT jmsq.subscribe('prices'), jmsq.subscribe('prices', 'audit');
           SELECT jmsq.grant('orders', 'public', 'send')"""
    )
    tables = rows(
        conn,
        """SELECT c.oid::regclass::text, a.attname
             FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = 1
            WHERE c.relnamespace = 'jmsq'::regnamespace AND c.relkind = 'r'""",
    )
    assert ("jmsq.stored_message", "lane") in tables
    guarded = """SELECT tgrelid::regclass::text FROM pg_trigger
                  WHERE tgfoid = 'jmsq._refuse_update'::regproc AND tgenabled = 'A'"""
    assert sorted(column(conn, guarded)) == sorted(table for table, _ in tables)

    tables = [entry for entry in tables if rows(conn, f"SELECT 1 FROM {entry[0]} LIMIT 1")]
    assert len(tables) >= 10
    for role in ("origin", "replica"):
        conn.execute(f"SET session_replication_role = {role}")
        for table, first_column in tables:
            with raises_sqlstate("JQ005", "cannot be updated"):
                conn.execute(f"UPDATE {table} SET {first_column} = 0")
    assert take_bodies(conn, "orders") == ["kept", "fleeting"]


@pytest.mark.parametrize(
    "definition",
    ["(delivery_count)", "((hold + 1))", "(id) WHERE token <> 0", "(id) INCLUDE (retry_at)"],
)
def test_an_index_on_delivery_state_is_refused_until_it_is_dropped(conn, connect, definition):
    conn.execute("SELECT jmsq.send('orders', 'first')")
    connect().execute(f"CREATE INDEX mistake ON jmsq.stored_message {definition}")
    for statement in ("SELECT jmsq.receive('orders')", "SELECT jmsq.send('orders', 'second')"):
        with raises_sqlstate("JQ005", '"mistake" covers delivery state', "Drop the index"):
            conn.execute(statement)

    connect().execute("DROP INDEX jmsq.mistake")
    assert rows(conn, "SELECT body, delivery_count FROM jmsq.receive('orders')") == [("first", 1)]


@pytest.mark.parametrize("before", ["", "VACUUM FREEZE jmsq.stored_message"])
def test_the_rows_of_a_leased_batch_are_locked_as_the_server_would(conn, connect, before):
    unlocked = "SELECT count(*) FROM (SELECT FROM jmsq.stored_message FOR KEY SHARE SKIP LOCKED) m"
    conn.execute("CREATE EXTENSION pg_visibility")
    conn.execute("SELECT count(*) FROM jmsq.send_batch('q', array_fill('m'::text, ARRAY[300]))")
    conn.execute(before)
    holder = connect()
    holder.execute("BEGIN; SELECT jmsq.receive('q', lease_ms => 3600000, max_messages => 100)")
    holder.execute("SAVEPOINT s; SELECT jmsq.receive('q', lease_ms => 3600000, max_messages => 90)")
    assert rows(conn, "SELECT pg_check_frozen('jmsq.stored_message')") == []
    assert scalar(conn, unlocked) == 110
    holder.execute("ROLLBACK TO s")
    assert scalar(conn, unlocked) == 200
    holder.execute("COMMIT")
    assert scalar(conn, unlocked) == 300
    counts = column(conn, "SELECT delivery_count FROM jmsq.receive('q', max_messages => 300)")
    assert counts == [2] * 90 + [1] * 110


def test_a_standby_replays_batches_to_the_same_rows_and_entries(make_cluster):
    primary = make_cluster({"full_page_writes": "off"})
    standby = make_cluster(standby_of=primary)
    stored = "SELECT ctid, xmax, m::text FROM jmsq.stored_message m WHERE hold <> 0 ORDER BY 1"
    with primary.connect() as conn:
        conn.execute("SELECT jmsq.subscribe('t', 's' || n) FROM generate_series(1, 12) n")
        for size in [7, 8, 9, 100, 129, 700] * 2:
            conn.execute("SELECT jmsq.send_batch('t', array_fill('m'::text, ARRAY[%s]))", [size])
            conn.execute("SELECT jmsq.receive('s3', lease_ms => 3600000, max_messages => 70)")
        expected = rows(conn, stored)
        end = scalar(conn, "SELECT pg_current_wal_flush_lsn()")
    with standby.connect() as conn:
        wait_until(lambda: scalar(conn, "SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", [end]))
        standby.promote()
        assert rows(conn, stored) == expected != []
        assert_indexes_are_sound(conn)
        assert len(take_bodies(conn, "s7")) == 2 * 953


def test_a_dropped_index_is_named_and_can_be_made_again(conn):
    conn.execute("DROP INDEX jmsq.stored_message_id_lane_idx")
    sent = scalar(conn, "SELECT jmsq.send('q', 'kept')")
    with raises_sqlstate("JQ005", "lacks an index", "on (id, lane) was dropped"):
        conn.execute("SELECT jmsq.explain('q', %s)", [sent])
    conn.execute("CREATE INDEX ON jmsq.stored_message (id, lane)")
    assert column(conn, "SELECT state FROM jmsq.explain('q', %s)", [sent]) == ["ready"]
    assert take_bodies(conn, "q") == ["kept"]


def test_an_extra_index_is_maintained(conn, connect):
    with Load(connect) as load:
        load.wait_for_progress()
        conn.execute("CREATE INDEX CONCURRENTLY by_id ON jmsq.stored_message (id)")
        load.wait_for_progress()
    conn.execute(
        """CREATE INDEX by_type ON jmsq.stored_message (lower(type)) WHERE type <> 'Noise';
           CREATE INDEX by_property ON jmsq.stored_message USING gin (properties);
           SELECT jmsq.send('orders', 'one', type => 'Refund', properties => '{"shop": 7}');
           SELECT jmsq.send_batch('orders', ARRAY['two', 'three'], type => 'REFUND');
           SELECT jmsq.send('orders', 'four', type => 'Noise');
           SELECT jmsq.reject(receipt) FROM jmsq.receive('orders', lease_ms => 3600000);
           SET enable_seqscan = off"""
    )
    for index, condition, bodies in [
        ("by_type", "lower(type) = 'refund' AND type <> 'Noise'", ["one", "three", "two"]),
        ("by_property", """properties @> '{"shop": 7}'""", ["one"]),
    ]:
        query = f"SELECT body FROM jmsq.stored_message WHERE {condition} ORDER BY body"
        assert index in "".join(column(conn, f"EXPLAIN {query}"))
        assert column(conn, query) == bodies
    assert_indexes_are_sound(conn)


@pytest.mark.parametrize("setting", ["generic", "all"])
def test_wal_consistency_checking_of_generic_records_is_refused(conn, setting):
    conn.execute("SELECT jmsq.send('orders', 'first')")
    conn.execute(f"SET wal_consistency_checking = '{setting}'")
    for statement in ("SELECT jmsq.receive('orders')", "SELECT jmsq.send('orders', 'second')"):
        with raises_sqlstate("JQ005", "wal_consistency_checking"):
            conn.execute(statement)

    conn.execute("SET wal_consistency_checking = 'heap, btree'")
    assert rows(conn, "SELECT body, delivery_count FROM jmsq.receive('orders')") == [("first", 1)]


def test_a_table_that_cannot_grow_fails_sends_and_loses_nothing(make_cluster):
    if not shutil.which("prlimit"):
        pytest.skip("prlimit is not installed")
    # The limit must leave room for a WAL segment: PostgreSQL itself stops when it cannot write one.
    server = make_cluster({"autovacuum": "off"}, options=["--data-checksums", "--wal-segsize=1"])
    send = "INSERT INTO sent SELECT jmsq.send_batch('orders', array_fill(%s::text, '{50}'))"
    body = "x" * 1500
    with server.connect() as conn:
        conn.execute("CREATE TABLE sent (id bigint); CREATE TABLE settled (id bigint)")
        conn.execute(send, [body])  # the first call makes shared memory, which is a file too
        limit_file_size(conn.info.backend_pid, 2 << 20)
        with pytest.raises(psycopg.Error, match="could not extend file"):
            for _ in range(100):
                conn.execute(send, [body])
        stored = scalar(conn, "SELECT count(*) FROM sent")
        assert scalar(conn, "SELECT ready FROM jmsq.stats") == stored > 500

        # A move needs room for the new row, and without it the message stays where it is.
        receipt = lease(conn, "orders")
        with pytest.raises(psycopg.Error, match="could not extend file"):
            conn.execute("SELECT jmsq.move('orders', 'elsewhere')")
        conn.execute("SELECT jmsq.release(%s)", [receipt])

        consume = "INSERT INTO settled SELECT id FROM jmsq.receive('orders', max_messages => %s)"
        assert conn.execute(consume, [500]).rowcount == 500
        conn.execute("VACUUM jmsq.stored_message")
        conn.execute(send, [body])
    server.restart("immediate")

    with server.connect() as conn:
        conn.execute(consume, [10000])
        sent = column(conn, "SELECT id FROM sent ORDER BY id")
        assert column(conn, "SELECT id FROM settled ORDER BY id") == sent
        assert_indexes_are_sound(conn)
