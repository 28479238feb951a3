"""pg_dump takes all that is durable, and a restore into another cluster carries on with it."""

from functools import partial

import psycopg
import pytest

from helpers.additions import Additions
from helpers.lifecycle import (
    Estate,
    assert_a_listener_wakes,
    describe,
    lease,
    notified,
    take_bodies,
)
from helpers.support import Cluster, column, rows, scalar, wait_until


@pytest.fixture(scope="module")
def other_cluster(installation):
    with Cluster(installation) as cluster:
        cluster.initdb()
        cluster.start()
        yield cluster


@pytest.fixture
def target(other_cluster):
    """Another cluster, whose database "restored" is empty."""
    other_cluster.sql("CREATE DATABASE restored")
    yield other_cluster
    other_cluster.sql("DROP DATABASE restored WITH (FORCE)")
    other_cluster.check_log()


@pytest.fixture
def restore(cluster, database, target, tmp_path):
    """restore(style) copies the test's database to the target; gives a way to connect to it."""

    def dump_and_restore(style="custom", source=database, dump_options=()):
        dump = tmp_path / "dump"
        formats = {"plain": ["-Fp"], "custom": ["-Fc"], "parallel": ["-Fd", "--jobs=3"]}
        options = [*formats[style], *dump_options, "--no-sync", "--file", dump]
        assert cluster.run("pg_dump", *options, dbname=source).stderr == ""
        if style == "plain":
            done = target.run("psql", "-Xq", "-vON_ERROR_STOP=1", "-f", dump, dbname="restored")
        else:
            jobs = "--jobs=3" if style == "parallel" else "--single-transaction"
            done = target.run("pg_restore", "--exit-on-error", jobs, "--dbname=restored", dump)
        assert done.stderr == ""
        return partial(target.connect, "restored")

    return dump_and_restore


def next_xid(conn):
    return scalar(conn, "SELECT pg_current_xact_id()::text::bigint")


@pytest.mark.parametrize("style", ["plain", "custom", "parallel"])
def test_a_restore_into_a_younger_cluster_carries_on(
    conn, connect, make_role, target, restore, style
):
    role = make_role()
    target.sql(f"CREATE ROLE {role} LOGIN")
    with target.connect() as other:
        behind = next_xid(other) + 1000 - next_xid(conn)
    conn.execute(
        f"DO $$ BEGIN FOR i IN 1..{behind} LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP;"
        "END $$"
    )
    additions = Additions.build(connect, role)
    estate = Estate.build(connect, role)
    first_xid = scalar(conn, "SELECT min(producer_txid) FROM jmsq.stored_message")

    connect_restored = restore(style)
    estate.assert_lives_on(connect_restored)
    additions.assert_live_on(connect_restored)
    with connect_restored() as restored:
        assert next_xid(restored) < first_xid
        oid = f"SELECT '{role}'::regrole::oid"
        assert scalar(restored, oid) != scalar(conn, oid)


def test_what_ends_with_a_connection_or_a_crash_is_not_dumped(conn, restore):
    temporary = scalar(conn, "SELECT jmsq.create_temporary_queue()")
    conn.execute("SELECT jmsq.send(%s, 'reply')", [temporary])
    conn.execute("SELECT jmsq.subscribe('prices')")
    conn.execute("SELECT jmsq.subscribe('prices', 'mine', durable => true, shared => false)")
    conn.execute("SELECT jmsq.publish('prices', 'tea')")
    conn.execute("SELECT jmsq.send('orders', 'held')")
    conn.execute("SELECT jmsq.send('orders', 'fleeting', persistent => false)")
    conn.execute("SELECT jmsq.receive('orders', ack_mode => 'client')")

    with restore()() as restored:
        assert column(restored, "SELECT name FROM jmsq.destinations WHERE temporary") == []
        assert take_bodies(restored, "mine") == ["tea"]
        query = "SELECT body, delivery_count FROM jmsq.receive('orders', max_messages => 9)"
        assert rows(restored, query) == [("held", 2)]


def test_the_grants_of_a_dropped_role_are_not_dumped(conn, make_role, restore):
    role = make_role()
    conn.execute("SELECT jmsq.grant('#', %s, 'all')", [role])
    conn.execute(f"DROP ROLE {role}")
    with restore()() as restored:
        assert rows(restored, "SELECT * FROM jmsq.permission") == []


def test_the_owner_of_the_database_can_dump_it(cluster, make_database, make_role, restore):
    owner = make_role()
    source = make_database(f"OWNER {owner}")
    with cluster.connect(source, user=owner) as conn:
        conn.execute("SELECT jmsq.send('orders', 'first')")

    with restore(source=source, dump_options=["--username", owner])() as restored:
        assert take_bodies(restored, "orders") == ["first"]


def test_a_latin1_dump_restores_into_utf8(cluster, make_database, restore):
    source = make_database("ENCODING LATIN1 TEMPLATE template0")
    with cluster.connect(source, client_encoding="UTF8") as conn:
        conn.execute(
            """SELECT jmsq.grant('café.#', 'public', 'browse');
               SELECT jmsq.subscribe('marché.*', 'reçus', selector => 'île = ''Ré''');
               SELECT jmsq.publish('marché.thé', 'déjà', properties => '{"île": "Ré"}');
               SELECT jmsq.send('café.crème', 'tête', group_id => 'Zoë')"""
        )
        send_once = """SELECT jmsq.send('café.crème', 'suivant', group_id => 'Zoë',
                                        correlation_id => 'né', dedupe_key => 'clé')"""
        first_id = scalar(conn, send_once)
        receipt = lease(conn, "café.crème")
        description = describe(conn)

    with restore(source=source)() as restored:
        assert scalar(restored, "SHOW server_encoding") == "UTF8"
        assert describe(restored) == description
        assert scalar(restored, send_once) == first_id
        restored.execute("SELECT jmsq.send('café.crème', 'après', group_id => 'Zoë')")
        assert take_bodies(restored, "café.crème") == []
        restored.execute("SELECT jmsq.ack(%s)", [receipt])
        query = "SELECT jmsq.receive_body('café.crème', 0, 'JMSCorrelationID = ''né''')"
        assert scalar(restored, query) == "suivant"
        assert take_bodies(restored, "café.crème") == ["après"]

        restored.execute(
            """SELECT jmsq.publish('marché.blé', 'là', properties => '{"île": "Ré"}')"""
        )
        assert take_bodies(restored, "reçus") == ["déjà", "là"]
        restored.execute("SELECT jmsq.revoke('café.#', 'public', 'browse')")
        assert rows(restored, "SELECT * FROM jmsq.grants") == []


@pytest.mark.parametrize(
    "encoding, name",
    [("LATIN1", "é" * 198), ("WIN1252", "€" * 198), ("EUC_JP", "\u3000注文")],
    ids=["twice as long", "three times as long", "white space"],
)
def test_names_that_utf8_would_refuse_work_after_a_restore(
    cluster, make_database, restore, encoding, name
):
    source = make_database(f"ENCODING {encoding} TEMPLATE template0")
    names = {kind: f"{name}.{kind}" for kind in "qtsbc*"}
    declarations = """SELECT jmsq.grant(%(*)s, 'public', 'browse'), jmsq.subscribe(%(*)s, %(s)s),
                             jmsq.schedule(%(c)s, '@yearly', %(q)s, 'tick')"""
    join = """SELECT jmsq.send(%(q)s, 'member',
                               properties => jsonb_build_object('JMS_jmsq_join', %(b)s::text))"""
    with cluster.connect(source, client_encoding="UTF8") as conn:
        conn.execute(declarations, names)
        conn.execute("SELECT jmsq.send(%(q)s, 'first'), jmsq.publish(%(t)s, 'before')", names)
        conn.execute(join, names)

    with restore(source=source)() as restored:
        restored.execute(declarations, names)
        restored.execute(join, names)
        restored.execute(
            """SELECT jmsq.run_schedule(%(c)s), jmsq.publish(%(t)s, 'after'), jmsq.listen(%(q)s),
                      jmsq.configure(%(s)s, expiry_queue => %(q)s),
                      jmsq.close_barrier(%(b)s, 'done', 'all')""",
            names,
        )
        assert scalar(restored, "CALL jmsq.wait(%s, 0)", [[names["q"]]]) == names["q"]
        assert take_bodies(restored, names["q"] + ".DLQ") == []
        restored.execute("SELECT jmsq.reject(%s)", [lease(restored, names["q"])])
        assert take_bodies(restored, names["q"] + ".DLQ") == ["first"]
        assert take_bodies(restored, names["q"]) == ["member", "member", "tick"]
        assert take_bodies(restored, names["s"]) == ["before", "after"]
        assert scalar(restored, "SELECT jmsq.receive_body('done', 60000)") == "all"

        restored.execute(
            """SELECT jmsq.revoke(%(*)s, 'public', 'all'), jmsq.unsubscribe(%(s)s),
                      jmsq.unschedule(%(c)s), jmsq.drop(%(q)s), jmsq.drop_barrier(%(b)s)""",
            names,
        )
        for call, sqlstates in [
            ("send(%(q)s, 'x')", ["JQ001"]),
            ("grant(%(*)s, 'public', 'all')", ["JQ001"]),
            ("close_barrier(%(b)s, 'done', 'x')", ["JQ001"]),
            ("schedule(%(c)s, '@yearly', 'q', 'x')", ["54000", "22023"]),
        ]:
            with pytest.raises(psycopg.Error) as refused:
                restored.execute(f"SELECT jmsq.{call}", names)
            assert refused.value.sqlstate in sqlstates


def test_values_that_grow_in_utf8_keep_their_meaning(cluster, make_database, restore):
    source = make_database("ENCODING LATIN1 TEMPLATE template0")
    send = """SELECT jmsq.send('q', %s::text, properties => jsonb_build_object(
                                   'île', %s::text, 'clé', %s::text))"""
    close = """SELECT jmsq.close_barrier('né', 'fin', 'là', properties => '{"éé": 1, "abc": 2}')"""
    with cluster.connect(source, client_encoding="UTF8") as conn:
        selector = f"JMSType = '{'é' * 60000}' OR JMSType IS NULL"
        conn.execute("SELECT jmsq.subscribe('t', 's', selector => %s)", [selector])
        conn.execute(
            """SELECT jmsq.configure('q', tenant_property => 'île', last_value_property => 'clé'),
                      jmsq.pause_tenant('q', 'Ré')"""
        )
        conn.execute(send, ["paused", "Ré", "1"])
        conn.execute(send, ["old", "Bréhat", "é"])
        conn.execute("SELECT jmsq.send('long', 'x', group_id => %s)", ["é" * 1024])
        conn.execute(close)

    with restore(source=source)() as restored:
        restored.execute(close)
        restored.execute(send, ["new", "Bréhat", "é"])
        assert take_bodies(restored, "q") == ["new"]
        assert scalar(restored, "SELECT jmsq.resume_tenant('q', 'Ré')")
        assert take_bodies(restored, "q") == ["paused"]
        restored.execute("SELECT jmsq.publish('t', 'selected')")
        assert take_bodies(restored, "s") == ["selected"]
        restored.execute("SELECT jmsq.reject(%s)", [lease(restored, "long")])
        assert scalar(restored, "SELECT group_id FROM jmsq.receive('long.DLQ')") == "é" * 1024


def test_restored_data_reaches_a_consumer_that_found_the_queue_empty(
    conn, cluster, database, target, tmp_path
):
    conn.execute("SELECT jmsq.send_batch('orders', ARRAY['a', 'b'], group_id => 'g')")
    cluster.run("pg_dump", "--data-only", "--file", tmp_path / "data", dbname=database)

    with target.connect("restored") as consumer:
        consumer.execute("CREATE EXTENSION jmsq")
        consumer.execute("SELECT jmsq.send('orders', 'younger', group_id => 'g')")
        assert take_bodies(consumer, "orders") == ["younger"]
        assert take_bodies(consumer, "orders") == []
        consumer.execute("SELECT jmsq.listen('orders')")
        with notified(consumer, "orders"):
            target.run(
                "psql", "-Xq1", "-vON_ERROR_STOP=1", "-f", tmp_path / "data", dbname="restored"
            )
        assert take_bodies(consumer, "orders") == ["a", "b"]
        assert column(consumer, "SELECT name FROM jmsq.destinations") == ["orders"]


def restore_table(target, dump, table):
    """A parallel restore loads the tables in any order."""
    target.run("pg_restore", "--data-only", "--table", table, "--dbname=restored", dump)


def test_a_listener_wakes_when_a_queue_is_restored_after_its_messages(
    conn, cluster, database, target, tmp_path
):
    conn.execute("SELECT jmsq.send('orders', 'first')")
    cluster.run("pg_dump", "-Fc", "--file", tmp_path / "dump", dbname=database)

    with target.connect("restored") as listener:
        listener.execute("CREATE EXTENSION jmsq")
        listener.execute("SELECT jmsq.listen('orders')")
        restore_table(target, tmp_path / "dump", "stored_message")
        # After this, the worker has dealt with what that load announced.
        assert_a_listener_wakes(partial(target.connect, "restored"))
        with notified(listener, "orders"):
            restore_table(target, tmp_path / "dump", "destination")
        assert take_bodies(listener, "orders") == ["first"]


def test_messages_that_are_restored_before_their_queue_wait_for_it(
    conn, cluster, database, target, tmp_path
):
    conn.execute("SELECT jmsq.configure('orders', max_deliveries => 20, expiry_queue => 'late')")
    conn.execute("SELECT jmsq.send('orders', 'retried')")
    for _ in range(12):
        with conn.transaction(force_rollback=True):
            assert take_bodies(conn, "orders") == ["retried"]
    # Nothing moves a message while the transaction that sent it is open, or while it is in flight.
    with cluster.connect(database) as holder:

        def hold_one_that_expires():
            holder.execute("BEGIN; SELECT jmsq.send('orders', 'expires', 9, ttl_ms => 500)")
            hold = "SELECT body FROM jmsq.receive('orders', 0, 'JMSPriority = 9', 'client')"
            held = column(holder, hold)
            holder.execute("COMMIT" if held else "ROLLBACK")
            return held

        # On a slow machine a message can expire before it is received.
        assert wait_until(hold_one_that_expires) == ["expires"]
        cluster.run("pg_dump", "-Fc", "--file", tmp_path / "dump", dbname=database)

    with target.connect("restored") as restored:
        restored.execute("CREATE EXTENSION jmsq")
        restore_table(target, tmp_path / "dump", "stored_message")
        unexpired = "SELECT id FROM jmsq.stored_message WHERE expires_at > clock_timestamp()"
        wait_until(lambda: not rows(restored, unexpired), what="the message to expire")
        restored.execute("SELECT jmsq.maintain()")
        restore_table(target, tmp_path / "dump", "destination")
        restored.execute("SELECT jmsq.maintain()")
        assert take_bodies(restored, "late") == ["expires"]
        assert take_bodies(restored, "orders") == ["retried"]


def test_pg_dump_works_after_each_kind_of_change(conn, cluster, database):
    for change in [
        "SELECT jmsq.create_queue('orders'), jmsq.create_topic('prices')",
        "SELECT jmsq.subscribe('prices', 'audit'), jmsq.create_temporary_queue()",
        "SELECT jmsq.configure('orders', max_length => 5), jmsq.pause('orders')",
        "SELECT jmsq.subscribe('prices.#', 'audit', replace => true)",
        "SELECT jmsq.grant('#', 'public', 'all'), jmsq.revoke('#', 'public', 'manage')",
        "SELECT jmsq.unsubscribe('audit'), jmsq.drop('orders'), jmsq.drop('prices')",
        "ALTER EXTENSION jmsq UPDATE",
    ]:
        conn.execute(change)
        dump = cluster.run("pg_dump", dbname=database)
        assert dump.stderr == "", change
        assert "COPY jmsq.stored_message " in dump.stdout


def test_a_running_dump_and_an_open_sender_block_nobody(conn, connect):
    conn.execute("SELECT jmsq.send('orders', 'first')")
    dump, sender, declarer = connect(), connect(), connect()
    dump.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    tables = "SELECT 'jmsq.' || tablename FROM pg_tables WHERE schemaname = 'jmsq'"
    dump.execute(f"LOCK {', '.join(column(dump, tables))} IN ACCESS SHARE MODE")
    sender.execute("BEGIN")
    sender.execute("SELECT jmsq.send('orders', 'open')")

    for client in (declarer, conn):
        client.execute("SET lock_timeout = '1ms'")
    declarer.execute("BEGIN")
    assert scalar(declarer, "SELECT jmsq.create_queue('orders')") is False
    declarer.execute("SELECT jmsq.configure('orders', max_deliveries => 5)")
    assert scalar(conn, "SELECT jmsq.create_queue('orders')") is False
    conn.execute("SELECT jmsq.send('orders', 'second')")
    assert take_bodies(conn, "orders") == ["first", "second"]
