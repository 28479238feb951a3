"""A database of an earlier release comes through a dump, pg_upgrade or logical replication."""

import re
from functools import partial

import pytest

from harness.build import RELEASES
from helpers.additions import Contents
from helpers.catalog import catalog
from helpers.lifecycle import UPDATE, double_a_primary_key, lease, take_bodies
from helpers.support import REPOSITORY, HarnessError, column, raises_sqlstate, scalar, wait_until

MANUAL = REPOSITORY / "docs/upgrading.md"
PRELOADED = {"shared_preload_libraries": "jmsq"}

CALLERS = """
    CREATE VIEW tuning AS SELECT jmsq.configure('by.view', 3)::text;
    CREATE VIEW joining AS SELECT jmsq.subscribe('prices', 'by.view.too', selector => 'a = 1');
    CREATE VIEW backlog AS SELECT * FROM jmsq.browse('by.function');
    CREATE VIEW findings AS SELECT * FROM jmsq.health();
    CREATE VIEW limits AS SELECT * FROM jmsq.destinations;
    CREATE TABLE archive OF jmsq.message;
    CREATE FUNCTION tune(queue text) RETURNS bigint BEGIN ATOMIC
        SELECT jmsq.configure(queue, max_deliveries => 4, dedupe_window_ms => 5000);
        SELECT jmsq.send(queue, 'tuned'::text);
    END"""


def assert_callers_work(conn):
    conn.execute("TABLE tuning; TABLE findings; SELECT tune('by.function')")
    assert scalar(conn, "TABLE joining") == "by.view.too"
    limits = "SELECT max_deliveries FROM limits WHERE name IN ('by.view', 'by.function') ORDER BY 1"
    assert column(conn, limits) == [3, 4]
    assert column(conn, "SELECT body FROM backlog") == ["tuned"]
    assert conn.execute("INSERT INTO archive SELECT * FROM jmsq.receive('by.function')").rowcount


def assert_is_like_a_fresh_install(server, conn):
    server.sql("CREATE DATABASE fresh")
    server.sql("CREATE EXTENSION jmsq", "fresh")
    with server.connect("fresh") as fresh:
        assert catalog(conn) == catalog(fresh)


def restore(server, dump, dbname):
    server.run("psql", "-Xq1", "-vON_ERROR_STOP=1", input=dump, dbname=dbname)
    return partial(server.connect, dbname)


@pytest.fixture
def new_cluster(make_cluster, old_cluster):
    """A server that has this release's files, but no extension yet. Both have the role "app"."""
    server = make_cluster(extension=False)
    for either in (old_cluster, server):
        either.sql("CREATE ROLE app LOGIN")
    return server


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("files", ["old", "new"])
def test_an_old_dump_restores_into_the_new_schema(release, files, old_cluster, new_cluster):
    contents = Contents(old_cluster.connect, "app", release)
    old_cluster.sql(CALLERS)
    if files == "new":
        old_cluster.installation.install_jmsq()
    connect = restore(new_cluster, old_cluster.run("pg_dump").stdout, "postgres")
    contents.assert_live_on(connect)
    with connect() as conn:
        assert_callers_work(conn)
        assert_is_like_a_fresh_install(new_cluster, conn)


@pytest.mark.parametrize("release", ["1.0"])
@pytest.mark.parametrize("order", [list, reversed])
def test_an_old_dump_with_doubled_keys_restores_whole_and_only_once(
    old_cluster, new_cluster, order
):
    keys = "SELECT count(DISTINCT (lane, due, id)) FROM jmsq.stored_message"
    with old_cluster.connect() as old:
        double_a_primary_key(old, "dead")
        receipt = lease(old, "dead")
        assert scalar(old, keys) == 1
    copy = r"(COPY jmsq.stored_message .*?\n)(.*?)(\\\.\n)"
    dump = re.sub(
        copy,
        lambda m: m[1] + "".join(order(m[2].splitlines(True))) + m[3],
        old_cluster.run("pg_dump").stdout,
        flags=re.S,
    )

    with restore(new_cluster, dump, "postgres")() as conn:
        with pytest.raises(HarnessError, match="duplicate key"):
            restore(new_cluster, re.search(copy, dump, re.S)[0], "postgres")
        assert scalar(conn, keys) == 3
        assert take_bodies(conn, "dead") == ["doubled"] * 2
        conn.execute("SELECT jmsq.ack(%s)", [receipt])
        assert scalar(conn, keys) == 0


@pytest.mark.parametrize("release", ["1.0"])
def test_an_old_dump_takes_the_schema_from_an_ordinary_owner(old_cluster, new_cluster):
    old_cluster.sql(
        """SELECT jmsq.send('q', 'before');
           ALTER SCHEMA jmsq OWNER TO app;
           SET ROLE app;
           CREATE FUNCTION jmsq.send(text, text) RETURNS bigint RETURN 0;
           CREATE DOMAIN jmsq.purge AS text;
           CREATE DOMAIN jmsq.amount AS int;
           CREATE TABLE jmsq.own AS SELECT 7::jmsq.amount"""
    )
    connect = restore(new_cluster, old_cluster.run("pg_dump").stdout, "postgres")
    with connect() as conn:
        conn.execute("SELECT jmsq.send('q', 'after')")
        assert take_bodies(conn, "q") == ["before", "after"]
        assert scalar(conn, "SELECT jmsq.purge('q')") == 0
        assert scalar(conn, "TABLE jmsq.own") == 7
    for statement in ("CREATE TABLE jmsq.mine ()", "ALTER SCHEMA jmsq RENAME TO mine"):
        with connect(user="app") as app, raises_sqlstate("42501"):
            app.execute(statement)


@pytest.mark.parametrize("release", ["1.0"])
def test_the_manual_restores_an_old_dump_with_rights_on_configure(old_cluster, new_cluster):
    old_cluster.sql("SELECT jmsq.send('q', 'kept')")
    old_cluster.sql("REVOKE EXECUTE ON FUNCTION jmsq.configure FROM PUBLIC")
    old_cluster.sql("GRANT EXECUTE ON FUNCTION jmsq.configure TO app")
    dump = old_cluster.run("pg_dump").stdout
    errors = new_cluster.run("psql", "-Xq", input=dump).stderr
    assert re.fullmatch(r"(ERROR:  function jmsq.configure\(.*\) does not exist\n){2}", errors)

    section = MANUAL.read_text().split("# Restoring an old dump")[1]
    new_cluster.sql(re.search(r"```sql\n(.*?)```", section, re.S)[1])
    with new_cluster.connect() as conn:
        assert take_bodies(conn, "q") == ["kept"]
        may = "SELECT has_function_privilege(%s, 'jmsq.configure'::regproc, 'EXECUTE')"
        assert (scalar(conn, may, ["app"]), scalar(conn, may, ["public"])) == (True, False)


def test_functions_gain_arguments_and_keep_their_callers_and_rights(
    cluster, connect, make_database, make_role
):
    allowed, other = make_role(), make_role()
    database = make_database(extension=False)
    conn = connect(database)
    conn.execute("CREATE EXTENSION jmsq VERSION '1.0'")
    conn.execute(CALLERS)
    conn.execute("REVOKE EXECUTE ON FUNCTION jmsq.configure, jmsq.subscribe FROM PUBLIC")
    conn.execute(f"GRANT EXECUTE ON FUNCTION jmsq.configure, jmsq.subscribe TO {allowed}")

    conn.execute(UPDATE)
    conn.execute("SELECT jmsq.grant('#', 'public', 'all')")
    copy = make_database(extension=False)
    restore(cluster, cluster.run("pg_dump", dbname=database).stdout, copy)
    assert catalog(connect(copy)) == catalog(conn)
    for dbname in (database, copy):
        assert_callers_work(connect(dbname))
        for call in (
            "SELECT jmsq.configure('q', redelivery_jitter => 0.2)",
            "SELECT jmsq.subscribe('news', 'late', since => now())",
        ):
            connect(dbname, user=allowed).execute(call)
            with raises_sqlstate("42501", "permission denied for function"):
                connect(dbname, user=other).execute(call)


def pg_upgrade(old, new, *options):
    old.stop()
    upgrade = new.run_as_server(
        "pg_upgrade",
        *("--old-bindir", old.bindir, "--old-datadir", old.datadir),
        *("--new-bindir", new.bindir, "--new-datadir", new.datadir),
        *("--username", "postgres", "--socketdir", new.directory, "--no-sync", *options),
        check=False,
    )
    logs = new.datadir.glob("pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log")
    assert upgrade.returncode == 0, upgrade.stdout + "".join(f.read_text()[-2000:] for f in logs)


@pytest.mark.parametrize("release", RELEASES)
def test_pg_upgrade_of_an_old_release_keeps_everything(
    release, old_cluster, make_cluster, newer_installation
):
    old_cluster.sql("CREATE ROLE app LOGIN")
    contents = Contents(old_cluster.connect, "app", release)
    old_cluster.sql(CALLERS)

    new = make_cluster(installation=newer_installation, start=False)
    pg_upgrade(old_cluster, new)
    new.start()
    with new.connect() as conn:
        conn.execute(UPDATE)
        contents.assert_live_on(new.connect)
        assert_callers_work(conn)
        assert_is_like_a_fresh_install(new, conn)


def test_pg_upgrade_of_an_updated_database_keeps_everything(make_cluster, newer_installation):
    old = make_cluster(extension=False)
    old.sql("CREATE ROLE app LOGIN; CREATE EXTENSION jmsq VERSION '1.0'")
    old.sql(CALLERS)
    old.sql(UPDATE)
    contents = Contents(old.connect, "app")

    new = make_cluster(installation=newer_installation, start=False)
    pg_upgrade(old, new)
    new.start()
    contents.assert_live_on(new.connect)
    with new.connect() as conn:
        assert_callers_work(conn)
        assert_is_like_a_fresh_install(new, conn)


def assert_pg_upgrade_runs_no_handler(old, new, *options):
    """The backlog is free to move at the next start, which pg_upgrade makes itself."""
    old.sql("ALTER SYSTEM SET jmsq.run_jobs = off")
    old.restart()
    old.sql(
        """CREATE TABLE paid (id bigint);
           CREATE FUNCTION pay(m jmsq.message) RETURNS void
               BEGIN ATOMIC INSERT INTO paid VALUES (m.id); END;
           SELECT jmsq.send('payments', n) FROM generate_series(1, 500) n;
           SELECT jmsq.handle('payments', 'pay')"""
    )
    old.sql("ALTER SYSTEM RESET jmsq.run_jobs")
    path = old.sql("SELECT pg_relation_filepath('paid')")
    pg_upgrade(old, new, *options)
    assert [(server.datadir / path).stat().st_size for server in (old, new)] == [0, 0]

    new.start()
    new.sql(UPDATE)
    paid = "SELECT count(*), count(DISTINCT id) FROM paid"
    wait_until(lambda: new.sql(paid) == "500|500", timeout=120, what="the backlog to be handled")
    assert new.sql("SELECT count(*) FROM jmsq.browse('payments', state => 'all')") == "0"


def test_pg_upgrade_runs_no_handler_of_a_preloaded_library(make_cluster, newer_installation):
    new = make_cluster(PRELOADED, installation=newer_installation, start=False)
    assert_pg_upgrade_runs_no_handler(make_cluster(PRELOADED), new)


def test_the_manuals_option_keeps_an_old_preloaded_library_out_of_pg_upgrade(
    old_installation, make_cluster, newer_installation
):
    option = re.search(r"pg_upgrade (--old-options)='(.*?)'", MANUAL.read_text())
    old = make_cluster(PRELOADED, installation=old_installation)
    new = make_cluster(PRELOADED, installation=newer_installation, start=False)
    assert_pg_upgrade_runs_no_handler(old, new, *option.groups())


def test_a_logical_subscriber_is_updated_before_its_publisher(old_installation, make_cluster):
    publisher = make_cluster({"wal_level": "logical"}, installation=old_installation)
    subscriber = make_cluster(installation=old_installation)
    old = publisher.connect()
    publisher.sql("CREATE PUBLICATION queues FOR TABLE jmsq.stored_message, jmsq.destination")
    subscriber.sql(
        f"CREATE SUBSCRIPTION queues CONNECTION '{publisher.conninfo()}' PUBLICATION queues"
    )

    def assert_arrives(sender, body):
        sender.execute("SELECT jmsq.send(%s, %s::text)", [body, body])
        stored = f"SELECT body FROM jmsq.stored_message WHERE body = '{body}'"
        assert wait_until(lambda: subscriber.sql(stored), what=f"message {body}") == body

    assert_arrives(old, "before")
    old_installation.install_jmsq()
    subscriber.sql(UPDATE)
    assert_arrives(old, "between")
    publisher.sql(UPDATE)
    assert_arrives(publisher.connect(), "after")
    for body in ("before", "between", "after"):
        wait_until(lambda: subscriber.sql(f"SELECT body FROM jmsq.browse('{body}')") == body)
