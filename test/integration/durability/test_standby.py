"""A physical standby holds all delivery state, can be read, and takes over with no admin step."""

import pytest

from helpers.lifecycle import (
    Estate,
    Load,
    assert_indexes_are_sound,
    describe,
    lease,
    notified,
    take_bodies,
    worker_pids,
)
from helpers.support import (
    column,
    execute_in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until,
)

WRITES = [
    "SELECT jmsq.send('orders', 'x')",
    "SELECT jmsq.send('orders', 'x', persistent => false)",
    "SELECT jmsq.send_batch('orders', ARRAY['x'])",
    "SELECT jmsq.publish('prices.tea', 'x')",
    "SELECT jmsq.reply('orders', 'x')",
    "SELECT jmsq.receive('orders')",
    "SELECT jmsq.receive('unknown')",
    "SELECT jmsq.receive_body('orders')",
    "SELECT jmsq.ack(%(receipt)s)",
    "SELECT jmsq.ack_batch(ARRAY[%(receipt)s])",
    "SELECT jmsq.extend(%(receipt)s, 1000)",
    "SELECT jmsq.release(%(receipt)s)",
    "SELECT jmsq.reject(%(receipt)s)",
    "SELECT jmsq.acknowledge()",
    "SELECT jmsq.recover()",
    "SELECT jmsq.listen('orders')",
    "SELECT jmsq.subscribe('prices.tea')",
    "SELECT jmsq.unsubscribe('audit')",
    "SELECT jmsq.create_temporary_queue()",
    "SELECT jmsq.create_temporary_topic()",
    "SELECT jmsq.create_queue('new')",
    "SELECT jmsq.create_topic('new')",
    "SELECT jmsq.configure('orders', max_deliveries => 1)",
    "SELECT jmsq.pause('orders')",
    "SELECT jmsq.resume('paused')",
    "SELECT jmsq.purge('orders')",
    "SELECT jmsq.move('orders', 'files')",
    "SELECT jmsq.redrive('orders.DLQ')",
    "SELECT jmsq.reclaim('ledger')",
    "SELECT jmsq.drop('orders', force => true)",
    "SELECT jmsq.maintain()",
    "SELECT jmsq.grant('orders', 'public', 'send')",
    "SELECT jmsq.revoke('notices', 'public', 'browse')",
]


@pytest.fixture
def primary(make_cluster):
    return make_cluster()


@pytest.fixture
def standby(make_cluster, primary):
    """A synchronous standby."""
    standby = make_cluster(standby_of=primary)
    primary.configure(synchronous_standby_names="standby")
    primary.reload()
    with primary.connect() as conn:
        state = "SELECT sync_state FROM pg_stat_replication"
        wait_until(lambda: column(conn, state) == ["sync"], what="the standby to be synchronous")
    return standby


def catch_up(primary, standby):
    with primary.connect() as source, standby.connect() as copy:
        # A commit flushes what a rolled-back receive wrote before it.
        lsn = scalar(source, "SELECT pg_logical_emit_message(true, 'test', '')::text")
        replayed = "SELECT pg_last_wal_replay_lsn() > %s::pg_lsn"
        wait_until(lambda: scalar(copy, replayed, [lsn]), what="the standby to catch up")


def test_a_standby_is_read_only_until_it_is_promoted(primary, standby):
    primary.sql("CREATE ROLE app LOGIN")
    estate = Estate.build(primary.connect, "app")
    primary.sql("SELECT jmsq.send('orders', 'fleeting', persistent => false)")
    catch_up(primary, standby)

    with standby.connect() as conn:
        assert describe(conn) == estate.description
        assert column(conn, "SELECT body FROM jmsq.browse('orders')") == ["urgent", "plain"]
        assert rows(
            conn,
            """SELECT name, ready, delayed, in_flight FROM jmsq.stats
                WHERE name IN ('files', 'orders') ORDER BY name""",
        ) == [("files", 2, 0, 0), ("orders", 2, 1, 0)]
        assert scalar(conn, "SELECT in_flight FROM jmsq.stats WHERE name = 'ledger'") == 1
        findings = column(conn, "SELECT subject FROM jmsq.health()")
        assert "orders.DLQ" in findings and "worker" not in findings
        assert worker_pids(conn, "postgres") == []
        for statement in WRITES:
            with raises_sqlstate("25006"):
                conn.execute(statement, {"receipt": estate.receipt})

        primary.crash()
        standby.promote()
    estate.assert_lives_on(standby.connect)


def test_a_connection_to_a_standby_follows_the_primary(primary, standby):
    with primary.connect() as writer, standby.connect() as reader:

        def browsed():
            catch_up(primary, standby)
            return column(reader, "SELECT body FROM jmsq.browse('orders')")

        assert browsed() == []
        writer.execute("SELECT jmsq.send_batch('orders', ARRAY['a', 'b'])")
        assert browsed() == ["a", "b"]
        receipt = lease(writer, "orders")
        assert browsed() == ["b"]
        writer.execute("SELECT jmsq.release(%s)", [receipt])
        assert browsed() == ["a", "b"]
        writer.execute("SELECT jmsq.drop('orders', force => true)")
        assert browsed() == []
        writer.execute("SELECT jmsq.subscribe('prices', 'orders'), jmsq.publish('prices', 'c')")
        assert browsed() == ["c"]
        writer.execute("SELECT jmsq.unsubscribe('orders'), jmsq.create_topic('orders')")
        with raises_sqlstate("JQ001", "is a topic"):
            browsed()
        writer.execute("SELECT jmsq.drop('orders')")

        writer.execute("SELECT jmsq.send_batch('orders', ARRAY['held', 'ready'])")
        writer.execute("SELECT jmsq.receive('orders', ack_mode => 'client')")
        assert browsed() == ["ready"]
        primary.crash()
        standby.promote()
        assert take_bodies(reader, "orders") == ["held", "ready"]


def test_a_standby_explains_a_message_of_a_last_value_queue(primary, standby):
    with primary.connect() as writer, standby.connect() as reader:
        writer.execute("SELECT jmsq.configure('q', last_value_property => 'doc')")
        id = scalar(writer, """SELECT jmsq.send('q', 'x', properties => '{"doc": 1}')""")
        catch_up(primary, standby)
        assert column(reader, "SELECT state FROM jmsq.explain('q', %s)", [id]) == ["ready"]


def test_primary_and_standby_hold_equal_delivery_state(primary, standby):
    with primary.connect() as conn, standby.connect() as copy:
        with Load(primary.connect) as load:
            conn.execute("SELECT jmsq.send('work', n) FROM generate_series(1, 300) n")
            receipts = column(
                conn,
                "SELECT receipt FROM jmsq.receive('work', 0, NULL, NULL, 3600000, 200)",
            )
            conn.execute("CHECKPOINT")
            conn.execute("SELECT jmsq.ack_batch(%s)", [receipts[:50]])
            conn.execute("VACUUM jmsq.stored_message")
            load.wait_for_progress()
            each = "FROM unnest(%s::text[]) r"
            conn.execute(f"SELECT jmsq.extend(r, 7200000) {each}", [receipts[50:100]])
            conn.execute(f"SELECT jmsq.release(r, 3600000) {each}", [receipts[100:150]])
            conn.execute("SELECT jmsq.receive('work', ack_mode => 'client', max_messages => 20)")
            with conn.transaction(force_rollback=True):
                conn.execute("SELECT jmsq.receive('work', max_messages => 20)")
        catch_up(primary, standby)

        table = "SELECT ctid::text, m::text FROM jmsq.stored_message m ORDER BY id"
        assert rows(copy, table) == rows(conn, table)
        counts = """SELECT delivery_count, count(*) FROM jmsq.browse('work', state => 'all')
                     GROUP BY 1 ORDER BY 1"""
        assert rows(copy, counts) == [(0, 60), (1, 190)]


def test_promotion_under_load_loses_and_doubles_nothing(primary, standby):
    with Load(primary.connect, lease_ms=500) as load:
        load.wait_for_progress(200)
        load.server_may_fail = True
        primary.kill()
    standby.promote()

    with standby.connect() as conn:
        load.assert_each_is_settled_once(conn)
        assert_indexes_are_sound(conn)


# Each is run twice. The second time it changes nothing, and answers by what the first did.
REPEATS = [
    "SELECT jmsq.send('orders', 'x', dedupe_key => 'k')",
    "SELECT jmsq.publish('prices', 'x', dedupe_key => 'k')",
    "SELECT jmsq.subscribe('prices', 'audit')",
    "SELECT jmsq.ack(%(receipt)s, missing_ok => true)",
    "SELECT jmsq.create_queue('new')",
    "SELECT jmsq.configure('new', max_deliveries => 1)",
    "SELECT jmsq.pause('new')",
    "SELECT jmsq.drop('new')",
    "SELECT jmsq.purge('stale')",
    "SELECT jmsq.grant('orders', 'public', 'send')",
]


def test_no_repeat_is_confirmed_before_the_standby_has_the_first(primary, standby):
    with primary.connect() as observer, primary.connect() as conn:
        conn.execute("SELECT jmsq.send('held', 'x'), jmsq.send('stale', 'x')")
        arguments = {"receipt": lease(conn, "held")}
        standby.stop()

        def cancel_its_wait_for_the_standby(statement):
            done = execute_in_background(conn, statement, arguments)
            waits = "SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = %s"
            wait_until(lambda: done.done() or scalar(observer, waits, [conn.info.backend_pid]))
            assert not done.done(), f"confirmed at once: {statement}"
            conn.cancel()
            return done.result(60)

        for statement in REPEATS:
            cancel_its_wait_for_the_standby(statement)
            cancel_its_wait_for_the_standby(statement)
        cancel_its_wait_for_the_standby("SELECT jmsq.unsubscribe('audit')")

        repeated = execute_in_background(conn, REPEATS[0])
        standby.start()
        ((message_id,),) = repeated.result(60)
    primary.crash()
    standby.promote()
    with standby.connect() as conn:
        assert column(conn, "SELECT id FROM jmsq.browse('orders')") == [message_id]


def test_leases_outlast_an_immediate_stop_and_then_end(primary):
    with primary.connect() as conn:
        conn.execute("SELECT jmsq.send_batch('orders', ARRAY['long', 'short', 'held'])")
        conn.execute("SELECT jmsq.send('mail', 'lapses')")
        receipt = lease(conn, "orders")
        lease(conn, "orders", 1500)
        conn.execute("SELECT jmsq.receive('orders', ack_mode => 'client')")
        lease_end = scalar(
            conn, "SELECT lease_expires_at FROM jmsq.receive('mail', lease_ms => 1500)"
        )
        primary.crash()
    primary.start()

    with primary.connect() as conn:
        query = "SELECT delivery_count, received_at >= %s FROM jmsq.receive('mail', 30000)"
        assert rows(conn, query, [lease_end]) == [(2, True)]
        assert take_bodies(conn, "orders") == ["short", "held"]
        conn.execute("SELECT jmsq.listen('orders')")
        with notified(conn, "orders"):
            conn.execute("SELECT jmsq.release(%s)", [receipt])
        assert take_bodies(conn, "orders") == ["long"]
