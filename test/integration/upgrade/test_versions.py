"""The library works on the schema of its own version, and on no other."""

from contextlib import suppress

import psycopg
import pytest

from harness.build import RELEASES
from helpers.additions import Contents
from helpers.calls import every_call, stored_rows
from helpers.consumers import start_waiting
from helpers.lifecycle import UPDATE, take_bodies, worker_pids
from helpers.support import column, raises_sqlstate, rows, scalar, wait_until

BECOME = "UPDATE pg_extension SET extversion = '{}' WHERE extname = 'jmsq'"

# What an update script does besides.
INVALIDATE = "ALTER TABLE jmsq.stored_message SET (vacuum_truncate = off)"

READS = [
    "SELECT jmsq.browse('orders')",
    "SELECT jmsq.history('new.kept')",
    *(f"TABLE jmsq.{view}" for view in ("stats", "grants", "schedules", "handlers")),
]

COLUMNS = """SELECT relname, relnatts FROM pg_class
              WHERE relnamespace = 'jmsq'::regnamespace AND relkind = 'r'"""


@pytest.fixture(params=RELEASES)
def older(request, connect, make_database):
    """A connection with this library, to a database that has an earlier schema."""
    conn = connect(make_database(extension=False))
    conn.execute(f"CREATE EXTENSION jmsq VERSION '{request.param}'")
    return conn


def test_on_an_older_schema_every_call_and_view_gives_the_step(older):
    for call in every_call(older):
        print(call)
        with raises_sqlstate("JQ005", "this database has jmsq 1.", UPDATE):
            older.execute(call)
    assert not any(stored_rows(older).values())

    older.execute(UPDATE)
    older.execute("SELECT jmsq.send('q', 'now')")
    assert take_bodies(older, "q") == ["now"]


def test_an_update_that_is_rolled_back_is_forgotten(older):
    with older.transaction(force_rollback=True):
        older.execute(UPDATE)
        older.execute("SELECT jmsq.send('q', 'x')")
    with raises_sqlstate("JQ005", hint=UPDATE):
        older.execute("SELECT jmsq.send('q', 'x')")


def test_no_table_keeps_a_layout_that_an_earlier_library_accepts(conn, older):
    assert set(rows(conn, COLUMNS)) & set(rows(older, COLUMNS)) == set()


@pytest.mark.parametrize(
    "version, call",
    [
        ("1.3", "SELECT jmsq.receive('q')"),
        ("1.10", "TABLE jmsq.stats"),
        ("2.0", "DELETE FROM jmsq.stored_message"),
    ],
)
def test_on_a_newer_schema_a_call_ends_its_connection(cluster, conn, connect, version, call):
    client = connect(options="-c log_error_verbosity=verbose")
    position = cluster.log_position()
    client.execute("SELECT jmsq.send('q', 'kept')")
    conn.execute(f"{BECOME.format(version)}; {INVALIDATE}")
    with pytest.raises(psycopg.Error, match=f"cannot serve jmsq {version}"):
        client.execute(call)
    assert client.broken and "FATAL:  JQ005" in cluster.log(position)
    assert column(conn, "SELECT body FROM jmsq.stored_message") == ["kept"]


def test_a_receive_that_waits_through_a_later_update_takes_nothing(conn, connect):
    waiting = start_waiting(conn, connect())
    with conn.transaction():
        conn.execute("SELECT jmsq.send('q', 'kept')")
        conn.execute(f"LOCK jmsq.stored_message; {BECOME.format('1.3')}; {INVALIDATE}")
    with pytest.raises(psycopg.Error, match="cannot serve jmsq 1.3"):
        waiting.result(60)
    assert column(connect(), "SELECT delivery_count FROM jmsq.stored_message") == [0]


@pytest.mark.each_version
def test_jobs_wait_for_the_update_and_then_go_on_with_no_client(old_installation, make_cluster):
    server = make_cluster({"shared_preload_libraries": "jmsq"}, installation=old_installation)
    server.sql("CREATE DATABASE app")
    server.sql("ALTER SYSTEM SET jmsq.run_jobs = off")
    server.restart()
    server.sql(
        """CREATE EXTENSION jmsq;
           CREATE FUNCTION note(m jmsq.message) RETURNS void LANGUAGE plpgsql
               AS $$ BEGIN RAISE LOG 'handled %', m.body; END $$;
           SELECT jmsq.send('work', 'backlog'), jmsq.handle('work', 'note');
           SELECT jmsq.schedule('tick', '@every 1 second', 'work', 'tick')""",
        "app",
    )
    server.sql("ALTER SYSTEM RESET jmsq.run_jobs")
    server.stop()
    old_installation.install_jmsq()
    position = server.log_position()
    server.start()

    with server.connect() as observer:
        wait_until(lambda: worker_pids(observer, "app"), what="a worker to look for jobs")
        wait_until(lambda: not worker_pids(observer, "app"), what="the worker to leave")
    assert "handled" not in server.log(position) and "ERROR" not in server.log(position)

    server.sql(UPDATE, "app")
    for body in ("backlog", "tick"):
        wait_until(lambda: f"handled {body}" in server.log(position), what=f"the {body}")


@pytest.mark.parametrize("release", RELEASES)
def test_an_earlier_library_touches_no_row_of_this_schema(release, old_cluster):
    """As when a standby that lacks the new files takes over. Its worker runs too."""
    server = old_cluster
    server.sql("CREATE ROLE app LOGIN")
    Contents(server.connect, "app", release)
    server.installation.install_jmsq()
    with server.connect() as conn:
        conn.execute(UPDATE)
        conn.execute("SELECT jmsq.configure('q', dedupe_window_ms => 3000, retention_ms => 3000)")
        conn.execute("SELECT jmsq.send('q', 'x', dedupe_key => 'k'), jmsq.receive('q')")
        send = "SELECT expires_at FROM jmsq.send_returning('q', 'y', ttl_ms => 3000)"
        expiry = scalar(conn, send)
    server.stop()
    server.installation.install_release(release)
    server.start()

    with server.connect() as conn:
        before = stored_rows(conn)
        wait_until(lambda: scalar(conn, "SELECT now() > %s", [expiry]))
        position = server.log_position()
        for call in every_call(conn):
            with suppress(psycopg.Error):
                conn.execute(call)
        for read in READS:
            with pytest.raises(psycopg.Error, match="does not have the layout|could not find"):
                conn.execute(read)
        (pid,) = wait_until(lambda: worker_pids(conn, "postgres"), what="the old worker")
        wait_until(lambda: server.log(position).count(f"[{pid}] ERROR") >= 3, what="it to fail")
        assert stored_rows(conn) == before
