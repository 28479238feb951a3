"""The library's tests, in this process. They make a database each on the server that the PG*
variables name:

    test/with-server .build/venv/bin/pytest python/tests
"""

import itertools
import os
import time
from pathlib import Path

import psycopg
import pytest

serial = itertools.count()


@pytest.fixture(scope="session")
def admin():
    if "PGHOST" not in os.environ:
        pytest.exit("run these tests through test/with-server")
    with psycopg.connect(autocommit=True) as admin:
        yield admin


@pytest.fixture
def conn(admin, monkeypatch):
    """An autocommit connection to this test's database, which PGDATABASE names meanwhile."""
    name = f"python_{os.getpid()}_{next(serial)}"
    admin.execute(f"CREATE DATABASE {name}")
    monkeypatch.setenv("PGDATABASE", name)
    with psycopg.connect(autocommit=True) as conn:
        conn.execute("CREATE EXTENSION jmsq")
        yield conn
    admin.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
    )
    admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def browse(conn):
    """browse(columns, queue) gives a row for each message, or a value if there is one column."""

    def rows(columns="body", queue="q"):
        query = f"SELECT {columns} FROM jmsq.browse(%s, state => 'all') ORDER BY id"
        return [row if len(row) > 1 else row[0] for row in conn.execute(query, [queue])]

    return rows


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition did not come true"
            time.sleep(0.01)
        return value

    return wait


@pytest.fixture
def failed_handler(conn, wait_until):
    """The handler of q has failed on its only message, which is now a dead letter."""
    conn.execute("""
        CREATE FUNCTION divide(m jmsq.message) RETURNS int RETURN 1 / m.body::int;
        SELECT jmsq.configure('q', max_deliveries => 1), jmsq.handle('q', 'divide');
        SELECT jmsq.send('q', '0')""")
    done = """SELECT FROM jmsq.handlers, jmsq.stats s
               WHERE last_error IS NOT NULL AND s.name = 'q.DLQ' AND s.ready = 1"""
    wait_until(lambda: conn.execute(done).rowcount)


@pytest.fixture
def make_login(admin, conn):
    """make_login(rights) makes a role with those on every name. Its password is its name."""
    rules = Path(admin.execute("SHOW hba_file").fetchone()[0])
    usual, roles = rules.read_text(), []

    def is_asked_for_password(role):
        with psycopg.connect(user=role, password=role) as probe:
            return probe.pgconn.used_password

    def make(rights="all", options=""):
        roles.append(role := f"login_{os.getpid()}_{next(serial)}")
        admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{role}' {options}")
        if rights:
            conn.execute("SELECT jmsq.grant('#', %s, %s)", [role, rights])
        rules.write_text(f"local all {','.join(roles)} scram-sha-256\n{usual}")
        admin.execute("SELECT pg_reload_conf()")
        while not is_asked_for_password(role):
            time.sleep(0.01)
        return role

    yield make
    rules.write_text(usual)
    admin.execute("SELECT pg_reload_conf()")
    conn.execute("DROP EXTENSION jmsq CASCADE")  # with what the roles own in it
    for role in roles:
        admin.execute(f"DROP ROLE {role}")
