"""Handlers share a pool of processes, and run with no client, through restarts and crashes."""

import os
import random
import signal

import pytest

from helpers.handlers import (
    GATE,
    RECORD,
    define,
    done,
    finding,
    handler_pids,
    let_the_worker_look,
    wait_at_gate,
)
from helpers.lifecycle import worker_pids
from helpers.support import SOAK, column, rows, scalar, wait_until, wait_until_gone


def test_a_call_that_hangs_holds_up_no_other_queue(conn):
    define(conn)
    define(conn, GATE, "hang")
    conn.execute("SELECT pg_advisory_lock(1), jmsq.handle('slow', 'hang'), jmsq.send('slow', 'x')")
    wait_at_gate(conn)
    conn.execute("SELECT jmsq.handle('q', 'work'), jmsq.send('q', 'a')")
    assert done(conn, 1) == ["a"]


def test_a_process_that_ignores_its_timeout_is_ended(conn):
    define(conn, f"IF m.delivery_count = 1 THEN {GATE} END IF; {RECORD}")
    conn.execute("SELECT pg_advisory_lock(1), jmsq.handle('q', 'work', timeout_ms => 1500)")
    conn.execute("SELECT jmsq.send('q', 'a')")
    (pid,) = wait_at_gate(conn)
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: is_pending(pid, signal.SIGTERM), what="the worker to give up")
    finally:
        os.kill(pid, signal.SIGCONT)
    assert done(conn, 1, "attempt") == [2]
    assert "ignored its timeout" in scalar(conn, "SELECT last_error FROM jmsq.handlers")


def is_pending(pid, number):
    with open(f"/proc/{pid}/status") as status:
        (mask,) = (line.split()[1] for line in status if line.startswith("ShdPnd:"))
    return int(mask, 16) >> (number - 1) & 1


def test_handlers_take_turns_in_a_full_pool(conn, database):
    conn.execute(f"ALTER DATABASE {database} SET jmsq.max_handler_workers = 1")
    define(conn)
    define(
        conn,
        """IF NOT pg_try_advisory_xact_lock(2) THEN RAISE 'two at once'; END IF;
           PERFORM pg_sleep(0.02), jmsq.send(m.destination, m.body);"""
        + RECORD,
        "endless",
    )
    conn.execute("SELECT jmsq.handle('q', 'work'), jmsq.send('q', 'idle from now on')")
    done(conn, 1)
    for queue in "abc":
        conn.execute("SELECT jmsq.handle(%s, 'endless', 2), jmsq.send(%s, %s)", [queue] * 3)

    turns = "SELECT count(DISTINCT pid) FROM done WHERE body = ANY ('{a,b,c}') GROUP BY body"
    wait_until(lambda: [n >= 2 for n in column(conn, turns)] == [True] * 3, what="two turns each")
    assert column(conn, "SELECT DISTINCT last_error FROM jmsq.handlers") == [None]


def test_an_idle_process_sleeps_then_leaves_and_another_comes(conn):
    define(conn)
    conn.execute("SELECT jmsq.handle('q', 'work'), jmsq.send('q', 'a')")
    (pid,) = done(conn, 1, "pid")
    since = "SELECT state_change FROM pg_stat_activity WHERE pid = %s AND state = 'idle'"
    idle_since = wait_until(lambda: scalar(conn, since, [pid]))
    changes = {idle_since}
    wait_until(lambda: changes.add(scalar(conn, since, [pid])) or not handler_pids(conn))
    assert len(changes - {None}) <= 2
    assert scalar(conn, "SELECT running FROM jmsq.handlers") == 0

    conn.execute("SELECT jmsq.send('q', 'b')")
    assert done(conn, 2) == ["a", "b"]


def test_with_no_free_slot_no_attempt_is_spent_and_health_says_so(make_cluster):
    server = make_cluster({"max_worker_processes": 1, "max_logical_replication_workers": 0})
    with server.connect() as conn:
        define(conn)
        conn.execute("SELECT jmsq.handle('q', 'work'), jmsq.send('q', 'a')")
        assert "no background process" in wait_until(lambda: finding(conn, "handlers"))
    server.configure(max_worker_processes=2)
    server.restart()
    with server.connect() as conn:
        assert finding(conn, "handlers") == ""
        assert done(conn, 1, "attempt") == [1]


def test_databases_take_turns_in_the_servers_last_slot(make_cluster):
    server = make_cluster({"max_worker_processes": 3, "max_logical_replication_workers": 0})
    server.sql("CREATE DATABASE other")
    server.sql("CREATE EXTENSION jmsq", "other")
    with server.connect() as busy, server.connect("other") as conn:
        define(conn)
        conn.execute("SELECT jmsq.handle('q', 'work')")
        let_the_worker_look(conn)
        signal_from_handler(busy)
        wait_for_beats(server, "postgres")

        conn.execute("SELECT jmsq.send('q', 'a')")
        assert done(conn, 1) == ["a"]
        wait_for_beats(server, "postgres")


def test_run_jobs_switches_a_running_database_off_and_on(conn, database):
    define(conn)
    conn.execute("SELECT jmsq.handle('q', 'work'), jmsq.send('q', 'a')")
    done(conn, 1)
    conn.execute(f"ALTER DATABASE {database} SET jmsq.run_jobs = off")
    assert "jmsq.run_jobs" in wait_until(lambda: finding(conn, "jobs"))
    wait_until(lambda: not handler_pids(conn), what="the process to leave")
    conn.execute("SELECT jmsq.send('q', 'b')")
    let_the_worker_look(conn)
    assert done(conn, 1) == ["a"]

    conn.execute(f"ALTER DATABASE {database} RESET jmsq.run_jobs")
    assert done(conn, 2) == ["a", "b"]
    assert finding(conn, "jobs") == ""


def signal_from_handler(conn):
    """Give a database a handler that logs a line every 100 ms, for ever."""
    define(conn, "RAISE LOG 'beat of %', m.body; PERFORM jmsq.send('q', m.body, delay_ms => 100);")
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 0), jmsq.handle('q', 'work')")
    conn.execute("SELECT jmsq.send('q', current_database()::text)")


def wait_for_beats(server, database, count=1):
    position = server.log_position()
    wait_until(lambda: server.log(position).count(f"LOG:  beat of {database}\n") >= count)


def test_handlers_run_with_no_client_and_outlive_their_worker(cluster, database):
    with cluster.connect(database) as conn:
        signal_from_handler(conn)
    with cluster.connect() as observer:
        (pid,) = wait_until(lambda: worker_pids(observer, database))
        wait_for_beats(cluster, database, 12)
        assert worker_pids(observer, database) == [pid]
        observer.execute("SELECT pg_terminate_backend(%s)", [pid])
        wait_until_gone(observer, pid)
    wait_for_beats(cluster, database)


def test_a_preloaded_library_starts_handlers_with_the_server(make_cluster):
    server = make_cluster({"shared_preload_libraries": "jmsq"})
    server.sql("CREATE DATABASE plain")
    server.sql("CREATE DATABASE app")
    with server.connect("app") as conn:
        conn.execute("CREATE EXTENSION jmsq")
        signal_from_handler(conn)
    server.restart()
    wait_for_beats(server, "app")

    with server.connect("plain") as observer:
        wait_until(lambda: not worker_pids(observer, "plain"), what="a needless worker to leave")
        server.kill_process(worker_pids(observer, "app")[0])
    wait_for_beats(server, "app")


def test_a_standby_runs_no_handler_until_it_is_promoted(make_cluster):
    primary = make_cluster({"jmsq.run_jobs": "off"})
    with primary.connect() as conn:
        define(conn)
        conn.execute("SELECT jmsq.handle('q', 'work'), jmsq.send('q', 'a')")
    standby = make_cluster({"jmsq.run_jobs": "on"}, standby_of=primary)
    with standby.connect() as conn:
        assert rows(conn, "SELECT destination, running FROM jmsq.handlers") == [("q", 0)]
        assert finding(conn, "q") == ""
        standby.promote()
        conn.execute("TABLE jmsq.handlers")
        assert done(conn, 1, "attempt") == [1]


@pytest.mark.parametrize("mode", ["smart", "fast"])
def test_a_call_that_hangs_does_not_hold_up_a_shutdown(make_cluster, mode):
    server = make_cluster()
    with server.connect() as conn:
        define(conn, f"IF m.delivery_count = 1 THEN PERFORM pg_sleep(3600); END IF; {RECORD}")
        conn.execute("SELECT jmsq.handle('q', 'work', timeout_ms => 3600000), jmsq.send('q', 'a')")
        wait_until(lambda: handler_pids(conn, "wait_event = 'PgSleep'"))
    server.restart(mode)
    with server.connect() as conn:
        conn.execute("TABLE jmsq.handlers")
        assert done(conn, 1, "attempt") == [2]


def test_each_message_takes_effect_once_through_kills_and_crashes(make_cluster):
    server, choose = make_cluster(), random.Random(1).choice
    rounds = ["terminate", "crash", "terminate", "kill"] * (25 if SOAK else 1)
    with server.connect() as conn:
        define(conn, RECORD + "PERFORM jmsq.send('out', m.body), pg_sleep(0.001);")
        conn.execute("SELECT jmsq.configure('q', max_deliveries => 0), jmsq.handle('q', 'work', 3)")

    for number, fault in enumerate(rounds):
        with server.connect() as conn:
            conn.execute(
                "SELECT jmsq.send('q', n::text) FROM generate_series(%s::int, %s::int) n",
                [300 * number, 300 * number + 299],
            )
            done(conn, 300 * number + 20)
            pid = choose(wait_until(lambda: handler_pids(conn)))
            if fault == "terminate":
                conn.execute("SELECT pg_terminate_backend(%s)", [pid])
        if fault == "crash":
            server.restart("immediate")
        elif fault == "kill":
            server.kill_process(pid)

    expected = list(range(300 * len(rounds)))
    with server.connect() as conn:
        wait_until(lambda: not rows(conn, "SELECT id FROM jmsq.browse('q', NULL, 1, 'all')"))
        assert sorted(done(conn, len(expected), "body::int")) == expected
        assert column(conn, "SELECT body::int FROM jmsq.browse('out') ORDER BY 1") == expected


@pytest.mark.each_version
def test_a_setting_that_has_committed_applies_to_the_very_next_message(conn, make_role):
    """Every tenth call changes it, so the next message follows as closely as one can."""
    owner = make_role()
    define(
        conn,
        f"""INSERT INTO done (body) VALUES (current_setting('work_mem'));
            IF m.body::int % 10 = 0 THEN
                EXECUTE format('ALTER ROLE {owner} SET work_mem = %s', 100 + m.body::int);
            END IF;""",
    )
    conn.execute(f"ALTER ROLE {owner} SET work_mem = 100")
    conn.execute(f"ALTER ROLE {owner} SET synchronous_commit = off")
    conn.execute("SELECT jmsq.grant('q', %s, 'all')", [owner])
    conn.execute("SELECT jmsq.send('q', n::text) FROM generate_series(1, 100) n")
    conn.execute(f"SET ROLE {owner}; SELECT jmsq.handle('q', 'work')")
    assert done(conn, 100) == [f"{100 + n // 10 * 10}kB" for n in range(100)]


def test_a_busy_process_does_not_read_its_settings_for_each_message(conn):
    # The count runs on from call to call, until the process next reports it.
    scans = "pg_stat_get_xact_numscans('pg_db_role_setting_databaseid_rol_index'::regclass)"
    define(conn, f"INSERT INTO done (attempt) VALUES ({scans});")
    conn.execute("SELECT jmsq.send('q', 'x') FROM generate_series(1, 300)")
    conn.execute("SELECT jmsq.handle('q', 'work')")
    counts = done(conn, 300, "attempt")
    assert sum(after > before for before, after in zip(counts, counts[1:])) < 30
