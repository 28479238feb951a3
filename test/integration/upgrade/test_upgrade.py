"""A running server goes from release 1.0 to this one: first the library, and later the schema."""

from functools import partial

import psycopg
import pytest

from helpers.catalog import catalog
from helpers.consumers import PROMPTLY, start_waiting
from helpers.lifecycle import (
    OUTDATED,
    UPDATE,
    Estate,
    Load,
    assert_a_listener_wakes,
    assert_indexes_are_sound,
    double_a_primary_key,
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
    wait_until_blocked,
    wait_until_gone,
)

VERSION = "SELECT extversion FROM pg_extension WHERE extname = 'jmsq'"


def connect_and_load(server, dbname="postgres"):
    """A connection keeps the library that is installed at its first call."""
    conn = server.connect(dbname)
    conn.execute("SELECT jmsq.receive('nothing')")
    return conn


def update(server):
    server.installation.install_jmsq()
    server.sql(UPDATE)


# With the old library


def test_under_load_no_message_is_lost_or_doubled(old_cluster):
    with Load(old_cluster.connect, lease_ms=1000) as load:
        load.wait_for_progress()
        old_cluster.installation.install_jmsq()
        load.add_clients()
        load.wait_for_progress(300)

        load.may_be_outdated = True
        old_cluster.sql(UPDATE)
        wait_until(lambda: len(load.reconnected) >= 3, what="the old clients to connect again")
        load.wait_for_progress(300)
    assert len(load.reconnected) == 3
    with old_cluster.connect() as conn:
        load.assert_each_is_settled_once(conn)
        assert_indexes_are_sound(conn)


@pytest.mark.parametrize("then", ["SELECT", UPDATE], ids=["library", "schema"])
def test_all_that_the_old_release_stored_lives_on(old_cluster, then):
    old_cluster.sql("CREATE ROLE app LOGIN")
    estate = Estate.build(old_cluster.connect, "app")
    old_cluster.installation.install_jmsq()
    old_cluster.sql(then)
    estate.assert_lives_on(old_cluster.connect)


@pytest.mark.parametrize("first_is_old", [True, False], ids=["old_first", "new_first"])
def test_old_and_new_connections_work_side_by_side(old_cluster, first_is_old):
    old = connect_and_load(old_cluster)
    old_cluster.installation.install_jmsq()
    new = connect_and_load(old_cluster)
    one, other = (old, new) if first_is_old else (new, old)

    waiting = start_waiting(other, one)
    other.execute("SELECT jmsq.send('q', 'wakes')")
    assert waiting.result(PROMPTLY) == [("wakes",)]

    one.execute("SELECT jmsq.listen('q')")
    with notified(one, "q"):
        other.execute("SELECT jmsq.send('q', 'front', group_id => 'g')")
    one.execute("SELECT jmsq.send('q', 'behind', group_id => 'g')")
    receipt = lease(one, "q")
    assert take_bodies(other, "q") == []
    assert scalar(other, "SELECT jmsq.ack(%s)", [receipt])

    assert scalar(one, "SELECT jmsq.receive_body('q', ack_mode => 'client')") == "behind"
    assert take_bodies(other, "q") == []
    one.execute("SELECT jmsq.recover(), jmsq.pause('q')")
    assert take_bodies(other, "q") == []
    one.execute("SELECT jmsq.resume('q')")
    assert take_bodies(other, "q") == ["behind"]

    once = "SELECT jmsq.send('q', 'once', dedupe_key => 'k')"
    assert scalar(one, once) == scalar(other, once)
    totals = "SELECT sent, delivered, acknowledged, ready FROM jmsq.stats WHERE name = 'q'"
    assert rows(one, totals) == rows(other, totals) == [(4, 4, 3, 1)]


def test_after_the_update_an_old_library_refuses_every_call(old_cluster):
    old = connect_and_load(old_cluster)
    old.execute("SELECT jmsq.send('q', n) FROM generate_series(1, 3) n")
    old.execute("SELECT jmsq.subscribe('prices', 'audit')")
    receipt = lease(old, "q")
    old.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    update(old_cluster)
    new = old_cluster.connect()
    new.execute("SELECT jmsq.configure('q', max_in_flight => 1)")

    for call in [
        "SELECT jmsq.send('q', 'x')",
        "SELECT jmsq.send('q', 'x', persistent => false)",
        "SELECT jmsq.send_batch('q', ARRAY['x'])",
        "SELECT jmsq.publish('prices', 'x')",
        "SELECT jmsq.receive('q')",
        "SELECT jmsq.receive('nothing')",
        "SELECT jmsq.browse('q')",
        "CALL jmsq.wait('{q}', 0)",
        f"SELECT jmsq.ack('{receipt}')",
        f"SELECT jmsq.extend('{receipt}', 1)",
        f"SELECT jmsq.release('{receipt}')",
        f"SELECT jmsq.reject('{receipt}')",
        "SELECT jmsq.acknowledge()",
        "SELECT jmsq.recover()",
        "SELECT jmsq.configure('q', max_length => 1)",
        "SELECT jmsq.configure('q', rate => 1)",
        "SELECT jmsq.subscribe('prices', 'other')",
        "SELECT jmsq.unsubscribe('audit')",
        "SELECT jmsq.create_temporary_queue()",
        "SELECT jmsq.purge('q')",
        "SELECT jmsq.move('q', 'r')",
        "SELECT jmsq.drop('q', force => true)",
        "SELECT jmsq.maintain()",
        "TABLE jmsq.stats",
    ]:
        with raises_sqlstate("JQ005", OUTDATED):
            print(call)
            old.execute(call)

    pid = old.info.backend_pid
    old.close()
    wait_until_gone(new, pid)
    assert scalar(new, "SELECT jmsq.ack(%s)", [receipt])
    assert take_bodies(new, "q") + take_bodies(new, "q") == ["2", "3"]


def test_waiting_consumers_neither_block_the_update_nor_miss_a_message(old_cluster):
    old = connect_and_load(old_cluster)
    old_cluster.installation.install_jmsq()
    with old_cluster.connect() as conn:
        outdated = start_waiting(conn, old)
        waiting = start_waiting(conn, old_cluster.connect())
        conn.execute(UPDATE)
        conn.execute("SELECT jmsq.send('q', 'after')")
        assert waiting.result(PROMPTLY) == [("after",)]
        with raises_sqlstate("JQ005", OUTDATED):
            outdated.result(60)


def test_an_old_library_cannot_run_the_update(old_cluster):
    old = connect_and_load(old_cluster)
    old_cluster.installation.install_jmsq()
    with raises_sqlstate("JQ005", "library of jmsq 1.0", hint="new connection"):
        old.execute(UPDATE)
    assert scalar(old, VERSION) == "1.0"
    assert scalar(old, "SELECT jmsq.send('q', 'x')")


def test_a_preloaded_library_is_replaced_by_a_restart(old_installation, make_cluster):
    server = make_cluster({"shared_preload_libraries": "jmsq"}, installation=old_installation)
    server.sql("SELECT jmsq.send('q', 'before')")
    old_installation.install_jmsq()
    with server.connect() as conn, raises_sqlstate("JQ005", hint="restart the server"):
        conn.execute(UPDATE)
    server.restart()
    server.sql(UPDATE)
    assert server.sql("SELECT jmsq.receive_body('q')") == "before"


@pytest.mark.parametrize("first", ["SELECT jmsq.send('r', 'x')", UPDATE], ids=["call", "update"])
def test_an_old_worker_is_replaced(old_cluster, first):
    listener = connect_and_load(old_cluster)
    listener.execute("SELECT jmsq.listen('q')")
    (pid,) = wait_until(lambda: worker_pids(listener, "postgres"), what="the worker to start")
    listener.execute("SELECT jmsq.send('q', 'later', delay_ms => 3600000)")
    old_cluster.installation.install_jmsq()

    old_cluster.sql(first)
    wait_until_gone(listener, pid)
    wait_until(lambda: len(worker_pids(listener, "postgres")) == 1, what="the next worker")
    with notified(listener, "q"):
        old_cluster.sql("SELECT jmsq.send('q', 'soon', delay_ms => 50)")


def test_an_old_sentry_is_replaced_and_its_databases_are_still_watched(old_cluster):
    old_cluster.sql("CREATE DATABASE app")
    old_cluster.sql("CREATE EXTENSION jmsq; SELECT jmsq.send('q', 'x')", "app")
    with old_cluster.connect() as observer:
        (pid,) = wait_until(lambda: old_cluster.children("jmsq sentry"), what="the sentry")
        wait_until(lambda: not worker_pids(observer, "app"), what="the worker to leave")
        update(old_cluster)
        observer.execute("SELECT jmsq.send('q', 'x')")
        wait_until(lambda: pid not in old_cluster.children(), what="the old sentry to leave")
        with old_cluster.connect("app"):
            wait_until(lambda: worker_pids(observer, "app"), what="a worker for a silent client")


def test_a_prepared_transaction_of_the_old_release_is_waited_for(old_cluster):
    with old_cluster.connect() as old:
        old.execute("SELECT jmsq.send('q', 'taken')")
        old.execute("BEGIN; SELECT jmsq.receive('q'); PREPARE TRANSACTION 'receive'")
        old.execute("BEGIN; SELECT jmsq.send('q', 'prepared'); PREPARE TRANSACTION 'send'")
    old_cluster.installation.install_jmsq()

    with old_cluster.connect() as admin, old_cluster.connect() as conn:
        updating = execute_in_background(admin, UPDATE)
        wait_until_blocked(conn, admin.info.backend_pid, "Lock")
        conn.execute("SELECT jmsq.send('q', 'meanwhile')")
        conn.execute("COMMIT PREPARED 'send'")
        conn.execute("ROLLBACK PREPARED 'receive'")
        updating.result(60)
        assert take_bodies(conn, "q") == ["taken", "prepared", "meanwhile"]


def test_a_standby_follows_the_update_and_can_take_over(old_cluster, make_cluster):
    old_cluster.sql("CREATE ROLE app LOGIN")
    estate = Estate.build(old_cluster.connect, "app")
    standby = make_cluster(standby_of=old_cluster, installation=old_cluster.installation)
    reader = standby.connect()
    reader.execute("SELECT jmsq.browse('orders')")

    update(old_cluster)
    wait_until(lambda: standby.sql(VERSION) != "1.0", what="the standby to replay the update")
    with raises_sqlstate("JQ005", OUTDATED):
        reader.execute("SELECT jmsq.browse('orders')")
    standby.promote()
    estate.assert_lives_on(standby.connect)


# With the new library on the old schema


@pytest.fixture
def connect_old_schema(make_database, connect):
    connect_there = partial(connect, make_database(extension=False))
    connect_there().execute("CREATE EXTENSION jmsq VERSION '1.0'")
    return connect_there


def test_every_version_updates_to_what_a_fresh_install_has(conn, connect, make_database):
    versions = "SELECT version FROM pg_available_extension_versions WHERE name = 'jmsq'"
    assert {"1.0", "1.1"} <= set(column(conn, versions))
    for version in column(conn, versions):
        database = make_database(extension=False)
        admin, listener = connect(database), connect(database)
        admin.execute(f"CREATE EXTENSION jmsq VERSION '{version}'")
        admin.execute("SELECT jmsq.send('orders', 'before')")
        listener.execute("SELECT jmsq.listen('mail')")

        admin.execute(UPDATE)
        assert catalog(admin) == catalog(conn)
        assert take_bodies(listener, "orders") == ["before"]
        with notified(listener, "mail"):
            admin.execute("SELECT jmsq.send('mail', 'after')")


def test_what_belongs_to_a_connection_outlasts_the_update(connect_old_schema):
    client = connect_old_schema()
    temporary = scalar(client, "SELECT jmsq.create_temporary_queue()")
    subscription = scalar(client, "SELECT jmsq.subscribe('prices')")
    client.execute("SELECT jmsq.send(%s, 'reply'), jmsq.send('q', 'held')", [temporary])
    client.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    client.execute("PREPARE tune AS SELECT jmsq.configure('q', max_deliveries => 3)")
    client.execute("EXECUTE tune")

    connect_old_schema().execute(f"{UPDATE}; SELECT jmsq.publish('prices', 'tea')")
    client.execute("EXECUTE tune")
    assert scalar(client, "SELECT jmsq.acknowledge()") == 1
    assert take_bodies(client, temporary) + take_bodies(client, subscription) == ["reply", "tea"]


def test_the_update_does_not_deadlock_with_a_transaction_that_locks_in_another_order(
    connect_old_schema,
):
    admin, client, observer = (connect_old_schema() for _ in range(3))
    with client.transaction():
        client.execute("SELECT jmsq.configure('q', max_deliveries => 3)")
        updating = execute_in_background(admin, UPDATE)
        wait_until_blocked(observer, admin.info.backend_pid, "Lock")
        client.execute("SELECT jmsq.send('q', 'x', dedupe_key => 'k')")
    updating.result(60)
    assert take_bodies(client, "q") == ["x"]


def test_lock_timeout_bounds_the_update(connect_old_schema):
    admin, client = connect_old_schema(), connect_old_schema()
    admin.execute("SET lock_timeout = 300")
    with client.transaction():
        client.execute("SELECT jmsq.send('q', 'x')")
        with raises_sqlstate("55P03"):
            admin.execute(UPDATE)
    assert scalar(admin, VERSION) == "1.0"
    assert take_bodies(admin, "q") == ["x"]


def test_an_update_that_is_rolled_back_leaves_the_old_schema_working(connect_old_schema):
    conn = connect_old_schema()
    conn.execute("SELECT jmsq.send('q', 'before')")
    before = catalog(conn)
    with conn.transaction(force_rollback=True):
        conn.execute(UPDATE)
        conn.execute("SELECT jmsq.configure('q', redelivery_jitter => 0.5), jmsq.send('q', 'x')")
    assert catalog(conn) == before
    conn.execute("SELECT jmsq.send('q', 'after')")
    assert take_bodies(conn, "q") == ["before", "after"]
    assert_a_listener_wakes(connect_old_schema)


def test_the_update_mends_doubled_primary_keys(connect_old_schema):
    conn = connect_old_schema()
    double_a_primary_key(conn, "q")
    with pytest.raises(psycopg.errors.UniqueViolation):
        conn.execute("REINDEX TABLE jmsq.stored_message")

    conn.execute(UPDATE)
    assert_indexes_are_sound(conn)
    conn.execute("REINDEX TABLE jmsq.stored_message")
    assert take_bodies(conn, "q") == ["doubled"] * 3
