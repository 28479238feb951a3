"""A running server goes from an earlier release to this one: install, update, connect again."""

import psycopg
import pytest

from harness.build import RELEASES
from helpers.additions import Contents
from helpers.consumers import start_waiting
from helpers.lifecycle import (
    UPDATE,
    Load,
    assert_indexes_are_sound,
    double_a_primary_key,
    lease,
    notified,
    take_bodies,
    worker_pids,
)
from helpers.support import column, raises_sqlstate, scalar, wait_until, wait_until_gone

VERSION = "SELECT extversion FROM pg_extension WHERE extname = 'jmsq'"

each_release = pytest.mark.parametrize("release", RELEASES)


def connect_and_load(server, dbname="postgres"):
    """A connection keeps the library that is installed at its first call."""
    conn = server.connect(dbname)
    conn.execute("SELECT jmsq.receive('nothing')")
    return conn


def update(server):
    server.installation.install_jmsq()
    server.sql(UPDATE)


@each_release
@pytest.mark.each_version
def test_under_load_no_message_is_lost_or_doubled(old_cluster):
    with Load(old_cluster.connect, lease_ms=1000) as load:
        load.add_clients()
        load.wait_for_progress()
        old_cluster.installation.install_jmsq()
        load.wait_for_progress(300)

        load.may_be_outdated = True
        old_cluster.sql(UPDATE)
        wait_until(lambda: len(load.reconnected) >= 6, what="the old clients to connect again")
        load.wait_for_progress(300)
    assert len(load.reconnected) == 6
    with old_cluster.connect() as conn:
        load.assert_each_is_settled_once(conn)
        assert_indexes_are_sound(conn)


@each_release
def test_all_that_was_stored_lives_on(release, old_cluster):
    old_cluster.sql("CREATE ROLE app LOGIN")
    contents = Contents(old_cluster.connect, "app", release)
    update(old_cluster)
    contents.assert_live_on(old_cluster.connect)


@each_release
def test_the_commit_ends_the_connections_with_the_old_library_and_no_others(old_cluster):
    holder, bystander = connect_and_load(old_cluster), old_cluster.connect()
    holder.execute("SELECT jmsq.send('held', n) FROM generate_series(1, 2) n")
    receipt = lease(holder, "held")
    holder.execute("SELECT jmsq.receive('held', ack_mode => 'client')")
    waiting = start_waiting(bystander, connect_and_load(old_cluster))
    old_cluster.installation.install_jmsq()
    new = old_cluster.connect()
    with raises_sqlstate("JQ005", hint=UPDATE):
        new.execute("SELECT jmsq.receive('held')")

    with old_cluster.connect() as admin:
        with admin.transaction(force_rollback=True):
            admin.execute(UPDATE)
        with admin.transaction(), admin.transaction(force_rollback=True):
            admin.execute(UPDATE)
        holder.execute("SELECT jmsq.send('held', 3)")
        assert not waiting.done()
        admin.execute(UPDATE)

    with pytest.raises(psycopg.OperationalError):
        waiting.result(60)
    wait_until_gone(bystander, holder.info.backend_pid)
    assert scalar(new, "SELECT jmsq.ack(%s)", [receipt])
    assert take_bodies(bystander, "held") == ["2", "3"]


@each_release
def test_an_old_library_can_neither_update_nor_install(release, old_cluster):
    old = connect_and_load(old_cluster)
    old_cluster.installation.install_jmsq()
    for command in (UPDATE, "DROP EXTENSION jmsq; CREATE EXTENSION jmsq"):
        with raises_sqlstate("JQ005", "library of an earlier jmsq", hint="new connection"):
            old.execute(command)
    assert scalar(old, VERSION) == release
    assert scalar(old, "SELECT jmsq.send('q', 'x')")


def test_a_preloaded_library_works_until_a_restart_replaces_it(old_installation, make_cluster):
    server = make_cluster({"shared_preload_libraries": "jmsq"}, installation=old_installation)
    old_installation.install_jmsq()
    with server.connect() as conn, raises_sqlstate("JQ005", hint="restart the server"):
        conn.execute(UPDATE)
    server.sql("SELECT jmsq.send('q', 'before')")
    server.restart()
    server.sql(UPDATE)
    assert server.sql("SELECT jmsq.receive_body('q')") == "before"


def test_the_worker_and_the_handlers_are_replaced(old_cluster):
    old_cluster.sql(
        """CREATE TABLE handled (id bigint, pid int DEFAULT pg_backend_pid());
           CREATE FUNCTION note(m jmsq.message) RETURNS void
               BEGIN ATOMIC INSERT INTO handled VALUES (m.id); SELECT pg_sleep(0.02); END;
           SELECT jmsq.schedule('feed', '@every 1 second', 'work', 'tick');
           SELECT jmsq.handle('work', 'note', workers => 2)"""
    )
    sender, listener = connect_and_load(old_cluster), old_cluster.connect()
    channel = scalar(sender, "SELECT jmsq.channel('q')")
    listener.execute(f'LISTEN "{channel}"')
    handlers = wait_until(lambda: column(listener, "SELECT pid FROM handled"), what="a handler")
    old_processes = {*handlers, *worker_pids(listener, "postgres")}
    old_cluster.installation.install_jmsq()
    sent = column(sender, "SELECT jmsq.send('work', n) FROM generate_series(1, 100) n")

    old_cluster.sql(UPDATE)
    wait_until(lambda: not old_processes & old_cluster.children(), what="the old processes to end")
    handled = "SELECT id FROM handled WHERE id = ANY (%s) ORDER BY id"
    wait_until(lambda: column(listener, handled, [sent]) == sent, what="each to be handled once")
    with notified(listener, "q"):
        old_cluster.sql("SELECT jmsq.send('q', 'soon', delay_ms => 50)")


def test_a_handlers_last_error_is_kept_and_the_next_replaces_it(old_cluster):
    last_errors = "SELECT last_error FROM jmsq.handlers ORDER BY destination"
    old_cluster.sql(
        """CREATE FUNCTION fail(m jmsq.message) RETURNS void LANGUAGE plpgsql
               AS $$ BEGIN RAISE '%', m.body; END $$;
           SELECT jmsq.configure(q, max_deliveries => 1), jmsq.handle(q, 'fail')
             FROM unnest('{a, b}'::text[]) q;
           SELECT jmsq.send('a', 'old')"""
    )
    assert old_cluster.sql("SELECT jmsq.receive_body('a.DLQ', 60000)") == "old"
    old_cluster.installation.install_jmsq()
    old_cluster.sql(UPDATE)
    with old_cluster.connect() as conn:
        assert column(conn, last_errors) == ["P0001: old", None]
        conn.execute("SELECT jmsq.send('a', 'new'), jmsq.send('b', 'new')")
        wait_until(lambda: column(conn, last_errors) == ["P0001: new"] * 2, what="both to fail")


def test_databases_are_updated_one_by_one(old_cluster):
    for name in ("idle", "later"):
        old_cluster.sql(f"CREATE DATABASE {name}")
        old_cluster.sql("CREATE EXTENSION jmsq; SELECT jmsq.send('q', 'before')", name)
    later = connect_and_load(old_cluster, "later")
    (sentry,) = wait_until(lambda: old_cluster.children("jmsq sentry"), what="the sentry")

    update(old_cluster)
    wait_until(lambda: sentry not in old_cluster.children(), what="the old sentry to end")
    old_cluster.sql("SELECT jmsq.send('q', 'new')")
    later.execute("SELECT jmsq.listen('q')")
    with notified(later, "q"):
        later.execute("SELECT jmsq.send('q', 'between')")

    old_cluster.sql(UPDATE, "later")
    assert take_bodies(old_cluster.connect("later"), "q") == ["before", "between"]
    assert take_bodies(old_cluster.connect(), "q") == ["new"]


def test_a_standby_follows_the_update_and_can_take_over(release, old_cluster, make_cluster):
    old_cluster.sql("CREATE ROLE app LOGIN")
    contents = Contents(old_cluster.connect, "app", release)
    standby = make_cluster(standby_of=old_cluster, installation=old_cluster.installation)
    reader = standby.connect()
    reader.execute("SELECT jmsq.browse('orders')")

    update(old_cluster)
    wait_until(lambda: standby.sql(VERSION) != release, what="the standby to replay the update")
    with raises_sqlstate("JQ005", "does not have the layout"):
        reader.execute("SELECT jmsq.browse('orders')")
    standby.promote()
    contents.assert_live_on(standby.connect)


@pytest.mark.parametrize("release", ["1.0"])
def test_the_update_mends_doubled_primary_keys(old_cluster):
    with old_cluster.connect() as old:
        double_a_primary_key(old, "q")
        with pytest.raises(psycopg.errors.UniqueViolation):
            old.execute("REINDEX TABLE jmsq.stored_message")

    update(old_cluster)
    with old_cluster.connect() as conn:
        assert_indexes_are_sound(conn)
        conn.execute("REINDEX TABLE jmsq.stored_message")
        assert take_bodies(conn, "q") == ["doubled"] * 3
