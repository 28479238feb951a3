"""Pausing and running schedules, and the jobs of a database that is a copy of a template."""

import pytest

from helpers.handlers import define, done, finding, let_the_worker_look
from helpers.schedules import (
    assert_one_each_second,
    schedule,
    sent_times,
    view_column,
    wait_for_another,
    wait_for_messages,
)
from helpers.support import column, raises_sqlstate, rows, scalar, wait_until

STATES = "SELECT name, state FROM jmsq.schedule_states ORDER BY name"


def twice(conn, call):
    return column(conn, f"SELECT jmsq.{call} FROM generate_series(1, 2)")


def test_a_paused_schedule_sends_nothing_and_skips_the_times_that_pass(conn):
    schedule(conn, "s", missed="all")
    schedule(conn, "witness")
    with conn.transaction(force_rollback=True):
        assert twice(conn, "pause_schedule('s')") == [True, False]
    wait_for_another(conn, "s")
    assert twice(conn, "pause_schedule('s')") == [True, False]
    before = sent_times(conn, "s")
    for cron in ("* * * * * *", "0-59 * * * * *", "@hourly", "* * * * * *"):
        assert schedule(conn, "s", cron, missed="all") is None
    wait_for_messages(conn, "witness", len(sent_times(conn, "witness")) + 2)
    assert sent_times(conn, "s") == before
    assert rows(conn, STATES) == [("s", "paused"), ("witness", "active")]
    assert view_column(conn, "s", "next_at") is None and finding(conn, "schedule s") == ""

    with conn.transaction():
        assert twice(conn, "resume_schedule('s')") == [True, False]
        first = view_column(conn, "s", "next_at")
        assert first > scalar(conn, "SELECT now()")
    assert_one_each_second(wait_for_another(conn, "s")[len(before):], first)


def test_a_pause_survives_a_dump(cluster, conn, database, connect, make_database):
    schedule(conn, "s", "@daily")
    conn.execute("SELECT jmsq.pause_schedule('s')")
    copy = make_database(extension=False)
    dump = cluster.run("pg_dump", dbname=database).stdout
    cluster.run("psql", "-Xq1", "-vON_ERROR_STOP=1", input=dump, dbname=copy)
    assert rows(connect(copy), STATES) == [("s", "paused")]


def test_run_sends_now_as_the_owner_and_leaves_the_next_time(conn, connect, make_role):
    owner, manager = make_role(), make_role()
    conn.execute("SELECT jmsq.grant('s', %s, 'send')", [owner])
    conn.execute("SELECT jmsq.grant('s', %s, 'manage')", [manager])
    first = schedule(connect(user=owner), "s", "@every 1 day", type="report")
    ids = [scalar(connect(user=role), "SELECT jmsq.run_schedule('s')") for role in (owner, manager)]
    sent = "SELECT id, body, type, user_id, properties->>'JMS_jmsq_schedule' FROM jmsq.browse('s')"
    assert rows(conn, sent) == [(id, "tick", "report", owner, "s") for id in ids]
    assert view_column(conn, "s", "next_at") == first

    assert scalar(connect(user=owner), "SELECT jmsq.pause_schedule('s')")
    conn.execute("SELECT jmsq.run_schedule('s')")
    assert len(rows(conn, sent)) == 3 and rows(conn, STATES) == [("s", "paused")]
    conn.execute("SELECT jmsq.revoke('s', %s, 'send')", [owner])
    with raises_sqlstate("42501", "no send right"):
        conn.execute("SELECT jmsq.run_schedule('s')")


def test_an_unknown_schedule_is_an_error(conn):
    for call in ("pause_schedule", "resume_schedule", "run_schedule"):
        with raises_sqlstate("42704", 'schedule "nightly" does not exist'):
            conn.execute(f"SELECT jmsq.{call}('nightly')")
        with raises_sqlstate("22023", "name is NULL"):
            conn.execute(f"SELECT jmsq.{call}(NULL)")


@pytest.fixture
def copy_of(connect, make_database, make_role):
    """copy_of(database) connects, as its ordinary owner, to a new copy with no message in it."""

    def make(template):
        owner = make_role()
        copy = make_database(f"TEMPLATE {template} OWNER {owner}", extension=False)
        conn = connect(copy, user=owner)
        conn.execute("SELECT jmsq.purge(name) FROM jmsq.destinations")
        return conn

    return make


@pytest.fixture
def original(connect, database):
    with connect() as conn:
        define(conn)
        schedule(conn, "a")
        schedule(conn, "b")
        conn.execute("SELECT jmsq.handle('q', 'work')")
    return database


def test_a_copy_runs_only_the_jobs_that_it_is_asked_for(connect, original, copy_of):
    conn = copy_of(original)
    conn.execute("SELECT jmsq.send('q', 'x')")
    schedule(conn, "new")
    schedule(conn, "a")
    wait_for_messages(conn, "new", 2)
    wait_for_another(conn, "a")
    assert sent_times(conn, "b") == [] and done(conn, 0) == []
    assert rows(conn, STATES) == [("a", "active"), ("b", "copied"), ("new", "active")]
    assert "from a template" in finding(conn, "jobs")

    for call in ("resume_schedule('b')", "handle('q', 'work')"):
        assert twice(conn, call) == [True, False]
    wait_for_another(conn, "b")
    assert done(conn, 1) == ["x"] and finding(conn, "jobs") == ""
    wait_for_another(connect(original), "b")


def test_a_copys_owner_switches_jobs_on_and_off(connect, original, copy_of):
    conn = copy_of(original)
    dbname = conn.info.dbname
    fresh = connect(dbname, user=conn.info.user)
    fresh.execute(f"ALTER DATABASE {dbname} SET jmsq.run_jobs = on")
    conn.execute("SELECT jmsq.send('q', 'x')")
    wait_for_another(conn, "a")
    assert done(conn, 1) == ["x"] and finding(conn, "jobs") == ""

    fresh.execute(f"ALTER DATABASE {dbname} SET jmsq.run_jobs = off")
    later = connect(dbname)
    wait_until(lambda: "run_jobs is off" in finding(later, "jobs"))
    let_the_worker_look(conn)
    before = sent_times(conn, "a")
    let_the_worker_look(conn)
    assert sent_times(conn, "a") == before


def test_a_restored_database_runs_its_jobs_but_a_copy_of_it_does_not(
    cluster, connect, original, make_database, copy_of
):
    restored = make_database(extension=False)
    dump = cluster.run("pg_dump", dbname=original).stdout
    cluster.run("psql", "-Xq1", "-vON_ERROR_STOP=1", input=dump, dbname=restored)
    with connect(restored) as conn:
        assert rows(conn, STATES) == [("a", "active"), ("b", "active")]
    assert rows(copy_of(restored), STATES) == [("a", "copied"), ("b", "copied")]


def test_an_error_that_can_quote_the_message_takes_browse(conn, connect, make_role):
    role = make_role()
    conn.execute("CREATE INDEX ON jmsq.stored_message ((body::int))")
    conn.execute("SELECT jmsq.grant('s', %s, 'send, receive, manage')", [role])
    schedule(conn, "s")
    assert '"tick"' in wait_until(lambda: view_column(conn, "s", "last_error"))
    other = connect(user=role)
    assert view_column(other, "s", "last_error").startswith("22P02: the text of the error takes")
    assert "22P02" in finding(other, "schedule s") and "tick" not in finding(other, "schedule s")
