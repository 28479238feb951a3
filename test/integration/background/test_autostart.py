"""Any connection starts its database's worker, and nobody is locked out where jmsq is missing."""

import shutil

import pytest

from helpers.handlers import define
from helpers.lifecycle import notified, worker_pids
from helpers.schedules import schedule
from helpers.support import Installation, column, scalar, wait_until

pytestmark = pytest.mark.each_version

SETTINGS = "SELECT unnest(setconfig) FROM pg_db_role_setting ORDER BY 1"
PRELOADED = "SELECT current_setting('auto_explain.log_analyze', true) IS NOT NULL"


def record_ticks(conn, role="postgres"):
    define(conn)
    conn.execute("SELECT jmsq.grant('ticks', %s, 'all')", [role])
    conn.execute(f"SET ROLE {role}")
    schedule(conn, "ticks")
    conn.execute("SELECT jmsq.handle('ticks', 'work'); RESET ROLE")


def assert_plain_sql_sees_a_tick(server, dbname="postgres", user="postgres"):
    with server.connect(dbname, user=user) as conn:
        now = scalar(conn, "SELECT now()")
        wait_until(lambda: scalar(conn, "SELECT max(at) > %s FROM done", [now]), what="a tick")
        assert scalar(conn, "SELECT current_setting('jmsq.use_hints', true)") is None


def test_after_a_restart_or_a_crash_an_ordinary_connection_starts_jobs(make_cluster):
    server = make_cluster()
    with server.connect() as conn:
        conn.execute("CREATE ROLE app LOGIN; CREATE ROLE reader LOGIN")
        record_ticks(conn, "app")
    for mode in ("fast", "immediate"):
        server.restart(mode)
        assert_plain_sql_sees_a_tick(server, user="reader")


def test_after_a_restart_a_plain_listen_hears_the_end_of_a_delay(make_cluster):
    server = make_cluster()
    server.sql("SELECT jmsq.send('orders', 'later', delay_ms => 4000)")
    server.restart()
    with server.connect() as listener, notified(listener, "orders"):
        listener.execute("LISTEN jmsq_orders")


def test_a_restored_or_copied_database_starts_too(make_cluster):
    server = make_cluster()
    server.sql("CREATE DATABASE copied TEMPLATE postgres", "template1")
    for dbname in ("postgres", "copied"):
        with server.connect(dbname) as conn:
            record_ticks(conn)
        assert_plain_sql_sees_a_tick(server, dbname)
    server.sql("CREATE DATABASE restored")
    dump = server.run("pg_dump").stdout
    server.run("psql", "-Xq1", "-vON_ERROR_STOP=1", input=dump, dbname="restored")
    server.restart()
    for dbname in ("restored", "copied"):
        assert_plain_sql_sees_a_tick(server, dbname)


def test_an_install_that_is_still_open_keeps_no_connection_waiting(cluster, make_database):
    dbname = make_database(extension=False)
    with cluster.connect(dbname) as conn, conn.transaction():
        conn.execute("CREATE EXTENSION jmsq")
        cluster.connect(dbname, connect_timeout=30).close()


def preloads(server, user="postgres"):
    with server.connect(user=user) as conn:
        return scalar(conn, PRELOADED)


@pytest.fixture
def auto_explain(installation):
    if not list(installation.pkglibdir.glob("auto_explain.*")):
        pytest.skip("the server lacks auto_explain")


def test_the_databases_own_libraries_stay_and_a_drop_leaves_nothing(make_cluster, auto_explain):
    server = make_cluster(extension=False)
    server.sql("ALTER DATABASE postgres SET session_preload_libraries = '$libdir/auto_explain'")
    with server.connect() as conn:
        before = column(conn, SETTINGS)
        conn.execute("CREATE EXTENSION jmsq")
        record_ticks(conn)
        conn.execute("DROP SCHEMA IF EXISTS not_jmsq -- jmsq stays")
    server.restart()
    assert_plain_sql_sees_a_tick(server)
    assert preloads(server)
    with server.connect() as conn:
        assert scalar(conn, "SELECT to_tsvector('english', 'queues')::text") == "'queue':1"
        conn.execute("DROP EXTENSION jmsq CASCADE")
        assert column(conn, SETTINGS) == before


def test_the_servers_libraries_are_followed_and_a_reset_is_mended(make_cluster, auto_explain):
    server = make_cluster({"session_preload_libraries": "auto_explain"})
    assert preloads(server)
    with server.connect() as conn:
        record_ticks(conn)
        server.configure(session_preload_libraries="")
        server.reload()
        wait_until(lambda: not preloads(server), what="the database to follow the server")
        arranged = column(conn, SETTINGS)
        conn.execute("ALTER DATABASE postgres RESET ALL")
        wait_until(lambda: column(conn, SETTINGS) == arranged, what="the settings to be back")


@pytest.mark.parametrize("where", ["", "IN DATABASE postgres"])
def test_a_role_with_libraries_of_its_own_keeps_them_and_starts_jobs(
    make_cluster, auto_explain, where
):
    server = make_cluster()
    alter = f'ALTER ROLE "An app" {where}'
    libraries = "SELECT count(*) FROM pg_db_role_setting WHERE setconfig::text ~ 'dict_snowball'"
    with server.connect() as conn:
        record_ticks(conn)
        arranged = scalar(conn, libraries)
        conn.execute(
            f"""CREATE ROLE "An app" LOGIN; {alter} SET dynamic_library_path = '$libdir';
                {alter} SET session_preload_libraries = auto_explain"""
        )
        wait_until(lambda: scalar(conn, libraries) == 2 * arranged, what="the role's settings")
    server.restart()
    assert_plain_sql_sees_a_tick(server, user="An app")
    assert preloads(server, "An app")
    with server.connect() as conn:
        conn.execute(f"{alter} RESET ALL")
        wait_until(lambda: scalar(conn, libraries) == arranged, what="the role's copy to go")
    assert not preloads(server, "An app")


def test_without_the_package_a_database_and_its_dump_let_everybody_in(make_cluster):
    with Installation() as installation:
        installation.install_jmsq()
        server = make_cluster(installation=installation)
        server.sql("CREATE ROLE app LOGIN")
        server.sql("CREATE DATABASE shop")
        server.sql("CREATE EXTENSION jmsq; CREATE TABLE kept AS SELECT 1", "shop")
        dump = server.run("pg_dump", "--create", dbname="shop").stdout
        server.sql("DROP DATABASE shop")

        (installation.pkglibdir / "jmsq.so").unlink()
        server.restart()
        server.connect(user="app").close()
        for path in [*installation.pkglibdir.glob("jmsq*"), *installation.sharedir.glob("*/jmsq*")]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        server.connect(user="app").close()

        server.run("psql", "-Xq", input=dump)
        assert server.sql("TABLE kept", "shop").strip() == "1"
        with server.connect() as conn:
            conn.execute("DROP EXTENSION jmsq")
            assert worker_pids(conn, "postgres") == []
        server.stop()
