"""The library's tests, in this process. They make a database each on the server that the PG*
variables name:

    test/with-server .build/venv/bin/pytest python/tests
"""

import itertools
import os
import time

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
