"""A failure is paced, costs the same each time, and spends no attempt if it is the server's."""

import pytest

from helpers.disk import limit_file_size
from helpers.handlers import GATE, RECORD, dead_letter, define, done, finding, wait_at_gate
from helpers.memory import MB, cap_process_memory
from helpers.support import SOAK, column, rows, scalar, wait_until

END_PROCESS = "PERFORM pg_terminate_backend(pg_backend_pid());"
LAST_ERROR = "SELECT last_error FROM jmsq.handlers"


@pytest.mark.parametrize("login", ["LOGIN", "NOLOGIN"])
@pytest.mark.each_version
def test_a_message_that_ends_the_process_is_paced_and_the_next_goes_on(conn, make_role, login):
    owner = make_role()
    define(conn, f"{RECORD} IF m.body = 'bad' THEN BEGIN {END_PROCESS} "
                 "EXCEPTION WHEN OTHERS THEN END; END IF;")
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 0, redelivery_delay_ms => 0)")
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['bad', 'next'])")
    conn.execute("SELECT jmsq.grant('q', %s, 'all')", [owner])
    conn.execute(f"ALTER ROLE {owner} {login}; SET ROLE {owner}; SELECT jmsq.handle('q', 'work')")
    assert done(conn, 1) == ["next"]
    delayed = "SELECT properties->>'JMS_jmsq_detail' FROM jmsq.browse('q', state => 'delayed')"
    assert "process ended" in wait_until(lambda: scalar(conn, delayed))
    assert "Nearly all" in wait_until(lambda: finding(conn, "q"))


def test_health_names_a_handler_whose_deliveries_nearly_all_fail(conn):
    define(conn, "PERFORM m.body::int;" + RECORD)
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1), jmsq.handle('q', 'work')")
    conn.execute("SELECT jmsq.send('q', 'x') FROM generate_series(1, 30)")
    assert "Nearly all" in wait_until(lambda: finding(conn, "q"))
    conn.execute("SELECT jmsq.send('q', '1') FROM generate_series(1, 30)")
    wait_until(lambda: not finding(conn, "q"), what="the finding to go")


WIDE_ROWS = "SELECT repeat('x', 1900 + n % 2) FROM generate_series(1, 100000) n"

# Each needs about 200 MB, unless it is stopped first.
NEEDS = {
    "table": f"CREATE UNLOGGED TABLE big AS {WIDE_ROWS};",
    "temporary file": f"PERFORM (WITH w AS MATERIALIZED ({WIDE_ROWS}) SELECT count(*) FROM w);",
    "memory": "PERFORM repeat('x', 200000000 + m.delivery_count);",
}


@pytest.fixture
def run_short(conn, installation, inapplicable):
    """run_short(need, limit) has a process with that limit meet a greedy message, and another."""

    def run(need, limit, group=None):
        if need == "memory" and installation.sanitized:
            inapplicable("AddressSanitizer aborts when it gets no memory")
        define(conn, f"{GATE} IF m.body = 'greedy' THEN {NEEDS[need]} END IF; {RECORD}")
        conn.execute("SELECT pg_advisory_lock(1), jmsq.configure('q', max_deliveries => 1)")
        for body in ("greedy", "small"):
            conn.execute("SELECT jmsq.send('q', %s, group_id => %s)", [body, group])
        conn.execute("SELECT jmsq.handle('q', 'work')")
        (pid,) = wait_at_gate(conn)
        (cap_process_memory if need == "memory" else limit_file_size)(pid, limit)
        conn.execute("SELECT pg_advisory_unlock(1)")

    return run


@pytest.mark.parametrize("need", NEEDS)
@pytest.mark.each_version
def test_the_servers_failure_spends_no_attempt_and_holds_up_no_other(
    conn, connect, make_role, run_short, need
):
    run_short(need, 20 * MB)  # a segment of WAL must still fit
    assert done(conn, 1) == ["small"]
    error = "out of memory" if need == "memory" else "could not"
    wait_until(lambda: error in finding(conn, "q"), what="health() to give the error")
    monitor = connect(user=make_role(options="IN ROLE pg_monitor"))
    problem = wait_until(lambda: finding(monitor, "q"))
    assert "disk space or memory" in problem and error not in problem
    define(conn)
    assert done(conn, 2, "body || attempt") == ["small1", "greedy1"]


@pytest.mark.parametrize("need", NEEDS)
@pytest.mark.each_version
def test_a_message_that_needs_more_than_a_sound_server_has_is_a_dead_letter(conn, run_short, need):
    run_short(need, 90 * MB, group="g")
    error = "out of memory" if need == "memory" else "could not"
    assert error in dead_letter(conn)["JMS_jmsq_detail"]
    assert done(conn, 1) == ["small"]


@pytest.mark.parametrize("sqlstate", ["53000", "53100", "53200", "53400", "58030"])
def test_a_lack_that_the_function_only_reports_does_spend_the_attempt(conn, sqlstate):
    define(conn, f"IF m.body = 'bad' THEN RAISE USING ERRCODE = '{sqlstate}'; END IF; {RECORD}")
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 2), jmsq.handle('q', 'work')")
    conn.execute("SELECT jmsq.send('q', b, group_id => 'g') FROM unnest('{bad, next}'::text[]) b")
    assert dead_letter(conn)["JMS_jmsq_detail"].startswith(sqlstate)
    assert done(conn, 1) == ["next"]


@pytest.mark.parametrize("login", ["LOGIN", "NOLOGIN"])
def test_the_owners_statement_timeout_applies_to_a_running_handler_too(conn, make_role, login):
    owner = make_role()
    define(conn, "PERFORM pg_sleep(m.body::int);" + RECORD)
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
    conn.execute("SELECT jmsq.grant('q', %s, 'all'), jmsq.send('q', '0')", [owner])
    conn.execute(f"ALTER ROLE {owner} {login}; SET ROLE {owner}")
    conn.execute("SELECT jmsq.handle('q', 'work', timeout_ms => 3600000); RESET ROLE")
    done(conn, 1)
    conn.execute(f"ALTER ROLE {owner} SET statement_timeout = '100ms'")
    conn.execute("SELECT jmsq.send('q', '3600')")
    detail = dead_letter(conn)["JMS_jmsq_detail"]
    assert detail == "57014: canceling handler due to statement timeout of 100 ms"


def test_a_failure_costs_the_same_each_time_under_an_old_snapshot(conn, connect):
    failures = 10000 if SOAK else 2000
    fetched = """SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
                  WHERE relnamespace = 'jmsq'::regnamespace"""
    conn.execute("CREATE SEQUENCE calls; CREATE SEQUENCE early; CREATE SEQUENCE late")

    # The counts run on from call to call, until the process next reports them.
    define(
        conn,
        f"""call := nextval('calls');
            cost := ({fetched}) - pg_sequence_last_value('so_far');
            PERFORM setval('so_far', ({fetched})::bigint);
            IF cost > 0 AND call BETWEEN 100 AND 199 THEN
                PERFORM setval('early', nextval('early') + cost);
            ELSIF cost > 0 AND call > {failures - 100} THEN
                PERFORM setval('late', nextval('late') + cost);
            END IF;
            RAISE 'no';""",
        declare="call int; cost bigint;",
    )
    conn.execute("CREATE SEQUENCE so_far MINVALUE 0; SELECT nextval('so_far')")
    connect().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 2), jmsq.handle('q', 'work')")
    conn.execute("SELECT jmsq.send('q', 'x') FROM generate_series(1, %s)", [failures // 2])
    wait_until(lambda: scalar(conn, "SELECT last_value FROM calls") == failures)
    wait_until(lambda: not rows(conn, "SELECT FROM jmsq.browse('q', NULL, 1, 'all')"))
    early, late = column(conn, "SELECT last_value FROM early UNION ALL SELECT last_value FROM late")
    assert 1000 < early and late < 1.5 * early


@pytest.mark.parametrize("rights", ["send", "receive", "manage", "send, receive, manage"])
def test_the_text_of_an_error_takes_browse(conn, connect, make_role, rights):
    role = make_role()
    define(conn, "PERFORM m.body::int;")
    conn.execute("SELECT jmsq.grant('q', %s, %s), jmsq.handle('q', 'work')", [role, rights])
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1), jmsq.send('q', 'secret')")
    dead_letter(conn)
    other = connect(user=role)
    assert scalar(other, LAST_ERROR) == "22P02: the text of the error takes the browse right"
    assert "secret" not in str(rows(other, "SELECT * FROM jmsq._handlers()"))
    conn.execute("SELECT jmsq.grant('q', %s, 'browse')", [role])
    assert "secret" in scalar(other, LAST_ERROR)


def fail_once(conn, body, selector=None):
    define(conn, "RAISE 'cannot take %', m.body;")
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
    conn.execute("SELECT jmsq.handle('q', 'work', selector => %s)", [selector])
    conn.execute("SELECT jmsq.send('q', %s)", [body])
    return dead_letter(conn)["JMS_jmsq_detail"]


@pytest.mark.each_version
def test_the_last_error_outlasts_a_crash_and_a_restart_but_not_its_handler(make_cluster):
    server = make_cluster()
    long_selector = " AND ".join(f"JMSPriority <> {n * 7919}" for n in range(1, 300))
    with server.connect() as conn:
        error = fail_once(conn, "é" * 2000, long_selector)
        conn.execute("VACUUM FULL jmsq.handler")
        assert scalar(conn, LAST_ERROR) == error
        error = fail_once(conn, "short", long_selector)
    for mode in ("immediate", "fast"):
        server.restart(mode)
        assert server.sql(LAST_ERROR) == error == "P0001: cannot take short"
    with server.connect() as conn:
        conn.execute("SELECT jmsq.handle('q', 'work')")
        assert scalar(conn, LAST_ERROR) is None


def test_a_restore_in_another_encoding_shows_what_it_can_of_the_last_error(
    cluster, connect, make_database
):
    source = make_database("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    fail_once(connect(source, client_encoding="UTF8"), "café au lait")
    target = make_database(extension=False)
    dump = cluster.run("pg_dump", "--encoding=UTF8", dbname=source).stdout
    cluster.run("psql", "-Xq1", "-vON_ERROR_STOP=1", input=dump, dbname=target)
    conn = connect(target)
    assert scalar(conn, LAST_ERROR) == "P0001: cannot take caf"
    dead_letter_again = fail_once(conn, "thé")
    assert scalar(conn, LAST_ERROR) == dead_letter_again == "P0001: cannot take thé"
