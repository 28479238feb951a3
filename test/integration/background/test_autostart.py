"""Any connection starts its database's worker, and nobody is locked out where jmsq is missing."""

import shutil
from contextlib import ExitStack

import pytest

from helpers.handlers import define
from helpers.lifecycle import notified, worker_pids
from helpers.schedules import schedule
from helpers.support import SOAK, Installation, column, scalar, wait_until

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
    with server.connect(dbname, user=user) as conn, server.connect("template1") as admin:
        now = scalar(conn, "SELECT now()")
        wait_until(lambda: scalar(conn, "SELECT max(at) > %s FROM done", [now]), what="a tick")
        is_loaded = scalar(conn, "SELECT current_setting('jmsq.use_hints', true)") is not None
        assert is_loaded == ("jmsq" in scalar(admin, "SHOW shared_preload_libraries"))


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


def wait_until_arranged(admin, dbname):
    """From PostgreSQL 17 on, a copy has its login trigger from the start."""
    query = """SELECT current_setting('server_version_num')::int >= 170000 OR EXISTS (
                   SELECT FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase
                    WHERE datname = %s)"""
    wait_until(lambda: scalar(admin, query, [dbname]), what=f"the settings of {dbname}")


@pytest.mark.parametrize("running", ["its worker", "the sentry", "another worker", "preloaded"])
def test_a_templates_copy_needs_no_jmsq_call(make_cluster, running):
    server = make_cluster({"shared_preload_libraries": "jmsq" if running == "preloaded" else ""})
    server.sql("CREATE DATABASE original")
    with server.connect("original") as conn:
        conn.execute("CREATE EXTENSION jmsq")
        record_ticks(conn)
    server.sql("ALTER DATABASE original IS_TEMPLATE true")
    server.restart()

    with server.connect("template1") as admin, ExitStack() as clients:
        if running == "its worker":
            server.connect("original").close()
        elif running != "preloaded":
            clients.enter_context(server.connect())
            wait_until(lambda: worker_pids(admin, "postgres"), what="the worker to start")
        if running == "the sentry":
            clients.close()
            wait_until(lambda: not worker_pids(admin, "postgres"), what="the worker to leave")
        admin.execute("CREATE DATABASE plain")
        admin.execute("CREATE DATABASE copied TEMPLATE original")
        wait_until_arranged(admin, "copied")
        admin.execute("ALTER DATABASE copied SET jmsq.run_jobs = on")
        assert_plain_sql_sees_a_tick(server, "copied")
        untouched = """SELECT datname FROM pg_database
                        WHERE oid NOT IN (SELECT setdatabase FROM pg_db_role_setting)"""
        assert {"plain", "template1"} <= set(column(admin, untouched))
    server.restart()
    assert_plain_sql_sees_a_tick(server, "copied")


def test_a_database_with_no_jmsq_gets_no_worker(make_cluster):
    """Its owner could not end one, as test suites do with all processes before a drop."""
    server = make_cluster({"autovacuum": "off", "shared_preload_libraries": "jmsq"})
    server.sql("CREATE DATABASE earlier")
    server.sql("VACUUM FULL pg_extension")  # a catalog that cannot be read from outside
    server.restart()
    with server.connect("template1") as admin:
        admin.execute("CREATE DATABASE plain TEMPLATE template0")
        for copy in ("first", "second", "third"):
            admin.execute(f"CREATE DATABASE {copy} TEMPLATE postgres")
            wait_until_arranged(admin, copy)
        commits = "SELECT xact_commit FROM pg_stat_database WHERE datname IN ('earlier', 'plain')"
        assert column(admin, commits) == [0, 0]


def test_a_copy_of_a_fresh_install_is_arranged_once_the_settings_catalog_is_free(make_cluster):
    server = make_cluster()
    with server.connect("template1") as admin, server.connect("template1") as locker:
        with locker.transaction():
            locker.execute("LOCK pg_db_role_setting IN ROW EXCLUSIVE MODE")
            admin.execute("CREATE DATABASE copied TEMPLATE postgres")
            if admin.info.server_version < 170000:
                wait_until(lambda: worker_pids(admin, "copied"), what="the copy's worker")
        wait_until_arranged(admin, "copied")
        wait_until(lambda: not worker_pids(admin, "copied"), what="the copy's worker to leave")


def test_an_owner_can_rename_and_drop_a_copy_whenever_its_worker_comes(make_cluster):
    server = make_cluster()
    server.sql("CREATE ROLE app LOGIN CREATEDB; ALTER DATABASE postgres OWNER TO app")
    with server.connect("template1", user="app") as owner:
        for pause_ms in range(0, 300, 2 if SOAK else 40):
            owner.execute("CREATE DATABASE copied TEMPLATE postgres")
            owner.execute("SELECT pg_sleep(%s)", [pause_ms / 1000])
            owner.execute("ALTER DATABASE copied RENAME TO renamed")
            owner.execute("DROP DATABASE renamed")
        assert column(owner, "SELECT count(*) FROM pg_database") == [3]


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
