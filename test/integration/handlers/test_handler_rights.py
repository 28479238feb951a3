"""A handler runs as its owner, never becomes more, and leaves nothing for the next call."""

import pytest

from helpers.handlers import (
    GATE,
    RECORD,
    dead_letter,
    define,
    done,
    finding,
    handler_pids,
    wait_at_gate,
)
from helpers.owners import lose_owner
from helpers.schedules import end_restore
from helpers.support import column, raises_sqlstate, rows, scalar, wait_until


@pytest.fixture
def owner(conn, make_role):
    """A role with the rights to handle "q", which the function "work" does not belong to."""
    role = make_role()
    define(conn)
    conn.execute("SELECT jmsq.grant('q', %s, 'receive, manage')", [role])
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
    return role


def handle_as(conn, role):
    conn.execute(f"SET ROLE {role}; SELECT jmsq.handle('q', 'work'); RESET ROLE")


def test_handle_needs_receive_manage_and_execute(conn, connect, make_role):
    define(conn)
    role = make_role()
    app = connect(user=role)
    conn.execute("REVOKE EXECUTE ON FUNCTION work FROM PUBLIC")
    for missing in ("receive", "manage"):
        with raises_sqlstate("42501", f"no {missing} right"):
            app.execute("SELECT jmsq.handle('q', 'work')")
        conn.execute("SELECT jmsq.grant('q', %s, %s)", [role, missing])
    with raises_sqlstate("42501", "function work"):
        app.execute("SELECT jmsq.handle('q', 'work')")
    conn.execute(f"GRANT EXECUTE ON FUNCTION work TO {role}")
    assert scalar(app, "SELECT jmsq.handle('q', 'work')")

    stranger = connect(user=make_role())
    assert rows(stranger, "SELECT * FROM jmsq.handlers") == []
    with raises_sqlstate("42501"):
        stranger.execute("SELECT jmsq.unhandle('q')")


@pytest.mark.parametrize("login", ["LOGIN", "NOLOGIN"])
@pytest.mark.each_version
def test_a_handler_is_its_owner_and_cannot_become_another(conn, owner, make_role, login):
    friend = make_role()
    conn.execute(f"ALTER ROLE {owner} {login} NOINHERIT; GRANT {friend} TO {owner}")
    conn.execute(f"ALTER ROLE {owner} SET role = {friend}; ALTER ROLE {owner} SET work_mem = 777")
    conn.execute(f"ALTER ROLE postgres IN DATABASE {conn.info.dbname} SET app.key = 'secret'")
    conn.execute(f"ALTER ROLE postgres IN DATABASE {conn.info.dbname} SET work_mem = 555")
    conn.execute("CREATE TABLE secret ()")
    conn.execute(
        """CREATE FUNCTION mighty() RETURNS text PARALLEL SAFE LANGUAGE sql
               SET session_authorization = postgres AS 'SELECT session_user'"""
    )
    in_parallel = """SELECT set_config(name, 'on', true) FROM pg_settings
                      WHERE name IN ('force_parallel_mode', 'debug_parallel_query');"""
    define(conn, "EXECUTE m.body;")
    handle_as(conn, owner)

    for statement in [
        "SET ROLE postgres",
        f"SET ROLE {friend}",
        "RESET ROLE",
        "SET SESSION AUTHORIZATION postgres",
        "RESET SESSION AUTHORIZATION",
        "SELECT set_config('session_authorization', 'postgres', true)",
        "SET session_replication_role = replica",
        "SELECT mighty()",
        in_parallel + "SELECT mighty()",
        "RESET ALL; TABLE secret",
        "SELECT pg_read_file('postmaster.pid')",
        "SELECT jmsq.send('other', 'x')",
    ]:
        conn.execute("SELECT jmsq.send('q', %s)", [statement])
        assert dead_letter(conn)["JMS_jmsq_detail"].startswith("42501: "), statement

    report = """INSERT INTO done (body) SELECT concat_ws(' ', current_user, session_user,
                    current_setting('is_superuser'), current_setting('work_mem'),
                    nullif(current_setting('app.key', true), ''), usename)
                  FROM pg_stat_activity WHERE pid = pg_backend_pid()"""
    conn.execute("SELECT jmsq.send('q', %s)", [report])
    assert done(conn, 1) == [f"{owner} {owner} off 777kB {owner}"]


LITTER = """
    SET work_mem = 999; SET search_path = pg_catalog; SET default_transaction_read_only = on;
    PERFORM set_config('app.user', 'alice', false);
    CREATE TEMP TABLE litter (); EXECUTE 'PREPARE litter AS SELECT 1';
    EXECUTE 'DECLARE litter CURSOR WITH HOLD FOR SELECT 1';
    PERFORM pg_advisory_lock(7), nextval('public.numbers'), jmsq.create_temporary_queue();
    PERFORM jmsq.receive('side', ack_mode => 'client');
"""
TRACES = """
    INSERT INTO public.done (body) SELECT concat_ws(' ',
        (SELECT 'setting' FROM pg_settings WHERE source = 'session' LIMIT 1),
        nullif(current_setting('app.user', true), ''), to_regclass('pg_temp.litter'),
        (SELECT 'statement' FROM pg_prepared_statements), (SELECT 'cursor' FROM pg_cursors),
        (SELECT 'lock' FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND objsubid = 1),
        (SELECT 'queue' FROM jmsq.destinations WHERE temporary),
        (SELECT 'hold' FROM jmsq.browse('side', state => 'in_flight')));
    BEGIN PERFORM lastval(); RAISE 'lastval is set';
    EXCEPTION WHEN object_not_in_prerequisite_state THEN END;
"""


@pytest.mark.parametrize("ending", ["", "RAISE 'failed';"], ids=["success", "failure"])
def test_a_call_leaves_nothing_in_the_session(conn, ending):
    define(conn, f"IF m.body = 'litter' THEN {LITTER} {ending} ELSE {TRACES} END IF;")
    conn.execute("CREATE SEQUENCE numbers; SELECT jmsq.configure('q', max_deliveries => 1)")
    conn.execute("SELECT jmsq.send('side', 'x')")
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['look', 'litter', 'look'])")
    conn.execute("SELECT jmsq.handle('q', 'work')")
    assert done(conn, 2) == ["", ""]
    assert len(set(column(conn, "SELECT pid FROM done"))) == 1
    assert scalar(conn, "SELECT last_error FROM jmsq.handlers") == (
        "P0001: failed" if ending else None
    )


def test_a_handler_cannot_listen(conn, owner):
    define(conn, "EXECUTE m.body;")
    handle_as(conn, owner)
    for statement in ("LISTEN news", "SELECT jmsq.listen('q')"):
        conn.execute("SELECT jmsq.send('q', %s)", [statement])
        assert dead_letter(conn)["JMS_jmsq_detail"].startswith("0A000: ")


def test_a_replaced_function_takes_over_at_once(conn, owner):
    handle_as(conn, owner)
    conn.execute("SELECT jmsq.send('q', 'old')")
    done(conn, 1)
    define(conn, "INSERT INTO done (body) VALUES (upper(m.body));")
    conn.execute("SELECT jmsq.send('q', 'new')")
    assert done(conn, 2) == ["old", "NEW"]


LOSSES = {
    "function": ("ALTER FUNCTION work RENAME TO gone", "ALTER FUNCTION gone RENAME TO work"),
    "execute": ("REVOKE ALL ON FUNCTION work FROM PUBLIC", "GRANT ALL ON FUNCTION work TO {}"),
    "receive": ("SELECT jmsq.revoke('q', '{}', 'receive')", "SELECT jmsq.grant('q', '{}', 'all')"),
    "manage": ("SELECT jmsq.revoke('q', '{}', 'manage')", "SELECT jmsq.grant('q', '{}', 'all')"),
}


def assert_it_stops(conn, cause):
    """The handler has a process, which a message wakes and which then leaves it alone."""
    conn.execute("SELECT jmsq.send('q', 'waits')")
    wait_until(lambda: not handler_pids(conn), what="the process to leave")
    assert rows(conn, "SELECT body, delivery_count FROM jmsq.browse('q')") == [("waits", 0)]
    assert cause in finding(conn, "q")
    assert cause in scalar(conn, "SELECT last_error FROM jmsq.handlers")


@pytest.fixture
def running(conn, owner):
    handle_as(conn, owner)
    conn.execute("SELECT jmsq.send('q', 'first')")
    done(conn, 1)


@pytest.mark.parametrize("loss", LOSSES)
def test_handling_stops_with_a_loss_and_goes_on_when_it_is_mended(conn, owner, running, loss):
    lose, mend = LOSSES[loss]
    conn.execute(lose.format(owner))
    assert_it_stops(conn, loss)
    conn.execute(mend.format(owner))
    assert done(conn, 2, "body || attempt") == ["first1", "waits1"]
    assert finding(conn, "q") == ""


def test_a_functions_renamed_owner_is_trusted_and_a_new_role_of_its_name_is_not(
    conn, owner, make_role
):
    author = make_role()
    conn.execute(f"ALTER FUNCTION work OWNER TO {author}")
    handle_as(conn, owner)
    newcomer = make_role()
    conn.execute(f"ALTER ROLE {author} RENAME TO {author}_old")
    conn.execute("SELECT jmsq.send('q', 'first')")
    assert done(conn, 1) == ["first"]

    conn.execute(f"ALTER ROLE {newcomer} RENAME TO {author}; ALTER FUNCTION work OWNER TO {author}")
    assert_it_stops(conn, "belongs to another role")
    conn.execute(f"ALTER ROLE {author} RENAME TO {newcomer}")
    conn.execute(f"ALTER ROLE {author}_old RENAME TO {author}")


def test_handling_stops_when_the_owner_is_missing(conn, running):
    lose_owner(conn, "handler")
    end_restore(conn)
    assert_it_stops(conn, "role that owned it no longer exists")


def test_another_roles_function_of_the_same_name_is_not_run(conn, connect, make_role, running):
    conn.execute("DROP FUNCTION work")
    other = make_role()
    define(connect(user=other))
    assert_it_stops(conn, f'belongs to another role, "{other}" and not "postgres"')


def test_health_tells_of_a_handler_that_cannot_receive(conn, owner):
    conn.execute(f"ALTER ROLE {owner} SET default_transaction_read_only = on")
    handle_as(conn, owner)
    conn.execute("SELECT jmsq.send('q', 'a')")
    assert "before it gets a message. 25006" in wait_until(lambda: finding(conn, "q"))
    conn.execute(f"ALTER ROLE {owner} RESET default_transaction_read_only")
    assert done(conn, 1, "attempt") == [1]
    assert finding(conn, "q") == ""


def test_a_right_that_goes_during_a_call_costs_no_attempt(conn, owner):
    define(conn, GATE + RECORD)
    handle_as(conn, owner)
    conn.execute("SELECT pg_advisory_lock(1), jmsq.send('q', 'a')")
    wait_at_gate(conn)
    conn.execute("SELECT jmsq.revoke('q', %s, 'receive')", [owner])
    conn.execute("SELECT pg_advisory_unlock(1)")
    wait_until(lambda: not handler_pids(conn), what="the process to leave")
    assert rows(conn, "SELECT body, delivery_count FROM jmsq.browse('q')") == [("a", 0)]
    assert done(conn, 0) == []
