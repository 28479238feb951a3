"""Databases and installations of the extension come and go, and never see each other's queues."""

from functools import partial

import psycopg
import pytest

from helpers.handlers import RECORD, define, done, handler_pids
from helpers.lifecycle import (
    Estate,
    assert_a_listener_wakes,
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


@pytest.fixture
def admin(cluster):
    """A connection to another database than the test's."""
    with cluster.connect() as admin:
        yield admin


def test_a_used_database_serves_as_a_template(cluster, database, make_database, make_role):
    connect_original = partial(cluster.connect, database)
    estate = Estate.build(connect_original, make_role())
    copy = make_database(f"TEMPLATE {database}", extension=False)

    estate.assert_lives_on(partial(cluster.connect, copy))
    estate.assert_lives_on(connect_original)


def test_the_worker_does_not_block_drop_database(admin, conn, database):
    conn.execute("SELECT jmsq.send('orders', 'later', delay_ms => 3600000)")
    wait_until(lambda: worker_pids(admin, database), what="the worker to start")
    conn.close()

    admin.execute(f"DROP DATABASE {database}")
    assert worker_pids(admin, database) == []


def test_a_forced_drop_ends_waiters_holders_and_the_worker(admin, conn, connect, database):
    conn.execute("SELECT jmsq.send('orders', 'held')")
    conn.execute("SELECT jmsq.receive('orders', ack_mode => 'client')")
    waiter = connect()
    pid = waiter.info.backend_pid
    waiting = execute_in_background(waiter, "SELECT jmsq.receive('mail', -1)")
    wait_until_blocked(admin, pid)
    wait_until(lambda: worker_pids(admin, database), what="the worker to start")

    admin.execute(f"DROP DATABASE {database} WITH (FORCE)")
    with pytest.raises(psycopg.OperationalError):
        waiting.result(30)
    assert worker_pids(admin, database) == []


@pytest.fixture
def owner(cluster, make_role):
    """A connection of a role that is no superuser, to another database than the test's."""
    with cluster.connect(user=make_role(options="CREATEDB")) as owner:
        yield owner


def keep_busy(conn):
    """Start a superuser's handler on a message whose first attempt never ends."""
    define(conn, f"PERFORM pg_sleep(3600) WHERE m.delivery_count = 1; {RECORD}")
    conn.execute("SELECT jmsq.handle('q', 'work', timeout_ms => 3600000), jmsq.send('q', 'a')")
    wait_until(lambda: handler_pids(conn, "wait_event = 'PgSleep'"), what="the handler's call")


@pytest.mark.parametrize("options", ["", "WITH (FORCE)"])
@pytest.mark.parametrize("work", ["just started", "schedule", "handler"])
def test_an_owner_who_is_no_superuser_can_drop_the_database(
    cluster, admin, owner, database, work, options
):
    with cluster.connect(database) as conn:
        pid = conn.info.backend_pid
        if work == "handler":
            keep_busy(conn)
        elif work == "schedule":
            conn.execute("SELECT jmsq.schedule('tick', '* * * * * *', 'q', 'tick')")
            assert scalar(conn, "SELECT jmsq.receive_body('q', 60000)") == "tick"
        else:
            conn.execute("SELECT jmsq.send('q', 'a')")
    wait_until_gone(admin, pid)

    admin.execute(f"ALTER DATABASE {database} OWNER TO {owner.info.user}")
    owner.execute(f"DROP DATABASE {database} {options}")
    assert rows(admin, "SELECT oid FROM pg_database WHERE datname = %s", [database]) == []


def test_handlers_make_way_for_a_copy_and_a_rename_and_then_go_on(cluster, admin, owner, database):
    admin.execute(f"ALTER DATABASE {database} OWNER TO {owner.info.user}")
    with cluster.connect(database) as conn:
        keep_busy(conn)
    owner.execute(f"CREATE DATABASE {database}_copy TEMPLATE {database}")
    owner.execute(f"DROP DATABASE {database}_copy")
    wait_until(lambda: worker_pids(admin, database), what="the worker to come back unasked")

    owner.execute(f"ALTER DATABASE {database} RENAME TO {database}_renamed")
    owner.execute(f"ALTER DATABASE {database}_renamed RENAME TO {database}")
    wait_until(lambda: worker_pids(admin, database), what="the worker to come back unasked")
    with cluster.connect(database) as conn:
        assert done(conn, 1) == ["a"]


def test_a_drop_that_is_refused_does_not_interrupt_a_handler(admin, conn, owner, database):
    keep_busy(conn)
    before = handler_pids(conn), worker_pids(admin, database)
    with raises_sqlstate("42501", "must be owner"):
        owner.execute(f"DROP DATABASE {database} WITH (FORCE)")
    assert (handler_pids(conn), worker_pids(admin, database)) == before


def test_a_database_that_reuses_an_oid_starts_afresh(admin, cluster, make_database):
    for body in ("first life", "second life"):
        database = make_database("OID 4000000000")
        with cluster.connect(database) as conn:
            conn.execute("SELECT jmsq.send('orders', %s)", [body])
            assert take_bodies(conn, "orders") == [body]
            assert scalar(conn, "SELECT sent FROM jmsq.stats") == 1
            assert_a_listener_wakes(partial(cluster.connect, database))
        admin.execute(f"DROP DATABASE {database} WITH (FORCE)")


def test_a_recreated_extension_starts_afresh(conn, connect):
    other = connect()
    other.execute("SELECT jmsq.send_batch('orders', ARRAY['a', 'b', 'c'])")
    receipt = lease(other, "orders")
    other.execute("SELECT jmsq.receive('orders', ack_mode => 'client')")
    temporary = scalar(other, "SELECT jmsq.create_temporary_queue()")
    other.execute("SELECT jmsq.pause('orders'), jmsq.listen('orders')")

    conn.execute("DROP EXTENSION jmsq")
    conn.execute("CREATE EXTENSION jmsq")

    assert rows(other, "SELECT * FROM jmsq.destinations") == []
    with notified(other, "orders"):
        conn.execute("SELECT jmsq.send_batch('orders', ARRAY['x', 'y', 'z'])")
    with raises_sqlstate("JQ004"):
        other.execute("SELECT jmsq.ack(%s)", [receipt])
    with raises_sqlstate("JQ001"):
        conn.execute("SELECT jmsq.send(%s, 'reply')", [temporary])
    assert scalar(other, "SELECT jmsq.acknowledge()") == 0
    assert rows(other, "SELECT ready, sent, delivered FROM jmsq.stats") == [(3, 3, 0)]
    assert take_bodies(other, "orders") == ["x", "y", "z"]


def test_a_drop_extension_that_rolls_back_changes_nothing(conn):
    conn.execute("SELECT jmsq.send_batch('orders', ARRAY['held', 'ready'])")
    conn.execute("SELECT jmsq.receive('orders', ack_mode => 'client')")
    with conn.transaction(force_rollback=True):
        conn.execute("DROP EXTENSION jmsq")
        conn.execute("CREATE EXTENSION jmsq")
        conn.execute("SELECT jmsq.send('orders', 'undone')")
        assert take_bodies(conn, "orders") == ["undone"]

    assert take_bodies(conn, "orders") == ["ready"]
    assert scalar(conn, "SELECT jmsq.acknowledge()") == 1


def test_a_transaction_can_use_the_extension_and_then_drop_it(conn):
    conn.execute("SELECT jmsq.send('orders', 'first')")
    with conn.transaction():
        lease(conn, "orders")
        conn.execute("SELECT jmsq.send('unheard of', 'second')")
        conn.execute("DROP EXTENSION jmsq")

    conn.execute("CREATE EXTENSION jmsq")
    assert rows(conn, "SELECT * FROM jmsq.destinations") == []


def test_a_waiting_receive_does_not_block_drop_extension(conn, connect):
    waiter = connect()
    pid = waiter.info.backend_pid
    waiting = execute_in_background(waiter, "SELECT body FROM jmsq.receive('orders', -1)")
    wait_until_blocked(conn, pid)

    with conn.transaction():
        conn.execute("DROP EXTENSION jmsq")
        conn.execute("CREATE EXTENSION jmsq")
    conn.execute("SELECT pg_cancel_backend(%s)", [pid])
    assert isinstance(waiting.exception(30), psycopg.Error)
    assert_a_listener_wakes(connect)


@pytest.mark.each_version
def test_making_the_extension_anew_does_not_deadlock_with_a_worker_that_waits_for_it(
    admin, conn, database
):
    conn.execute("SELECT jmsq.send('orders', 'soon', delay_ms => 300)")
    [worker] = wait_until(lambda: worker_pids(admin, database))
    with conn.transaction():
        conn.execute("DROP EXTENSION jmsq")
        conn.execute("CREATE EXTENSION jmsq")
        wait_until_blocked(admin, worker, "Lock")
    assert rows(conn, "SELECT * FROM jmsq.destinations") == []


def test_two_databases_share_nothing(admin, conn, connect, database, make_database):
    second = make_database()
    other = connect(second)
    other.execute("SELECT jmsq.listen('orders')")
    assert take_bodies(other, "orders") == []

    conn.execute("SELECT jmsq.send_batch('orders', ARRAY['a', 'b'])")
    with notified(other, "orders"):
        other.execute("SELECT jmsq.send('orders', 'x')")
    conn.execute("SELECT jmsq.send('orders', 'c')")
    receipt = lease(conn, "orders")
    assert take_bodies(conn, "orders") == ["b", "c"]
    conn.execute("SELECT jmsq.pause('orders')")

    with raises_sqlstate("JQ004"):
        other.execute("SELECT jmsq.ack(%s)", [receipt])
    assert take_bodies(other, "orders") == ["x"]
    assert [scalar(c, "SELECT sent FROM jmsq.stats") for c in (conn, other)] == [3, 1]
    wait_until(
        lambda: len(worker_pids(admin, database)) == len(worker_pids(admin, second)) == 1,
        what="one worker in each database",
    )


def test_a_latin1_database_takes_its_own_letters(connect, make_database):
    latin1 = partial(
        connect, make_database("ENCODING LATIN1 TEMPLATE template0"), client_encoding="UTF8"
    )
    conn = latin1()
    conn.execute("SELECT jmsq.subscribe('marché.*', 'reçus', selector => 'île LIKE ''R_''')")
    for island in ("Ré", "Rhé"):
        conn.execute(
            """SELECT jmsq.publish('marché.thé', %(island)s::text,
                                   properties => jsonb_build_object('île', %(island)s::text))""",
            {"island": island},
        )
    query = "SELECT destination, body, properties FROM jmsq.receive('reçus', max_messages => 9)"
    assert rows(conn, query) == [("marché.thé", "Ré", {"île": "Ré"})]

    assert_a_listener_wakes(latin1, "é" * 200)
    assert "é" * 200 in column(conn, "SELECT name FROM jmsq.stats")
    with raises_sqlstate("JQ001", "white space"):
        conn.execute("SELECT jmsq.create_queue(%s)", ["orders\N{NO-BREAK SPACE}"])


def test_a_procedure_that_rolls_back_is_not_harmed_by_the_library(make_cluster, monkeypatch):
    """The rollback frees the CALL's plan. With this setting of glibc, reading it then crashes."""
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "0")
    with make_cluster().connect() as conn:
        conn.execute("SELECT jmsq.channel('q')")
        conn.execute(
            "CREATE PROCEDURE echo(INOUT t text) LANGUAGE plpgsql AS $$ BEGIN ROLLBACK; END $$"
        )
        for length in (1, 500, 20_000, 200_000):
            assert scalar(conn, f"CALL echo(left(%s::text || '{'x' * length}', 1))", ["a"]) == "a"
