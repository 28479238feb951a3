"""A handler is a consumer like any other, whose work commits with the message's removal."""

import pytest

from helpers.handlers import (
    GATE,
    RECORD,
    dead_letter,
    define,
    done,
    finding,
    handler_pids,
    let_the_worker_look,
    wait_at_gate,
)
from helpers.lifecycle import lease, take_bodies
from helpers.support import column, in_background, raises_sqlstate, rows, scalar, wait_until


def test_a_handler_gets_the_backlog_and_what_follows_in_order(conn):
    define(conn, RECORD + "PERFORM jmsq.send('out', m.properties->>'k');")
    conn.execute("""SELECT jmsq.send_batch('q', ARRAY['a', 'b'], properties => '{"k": "v"}')""")
    conn.execute("""SELECT jmsq.send('q', 'urgent', 9, properties => '{"k": "u"}')""")
    assert scalar(conn, "SELECT jmsq.handle('q', 'work')")
    assert done(conn, 3) == ["urgent", "a", "b"]
    conn.execute("""SELECT jmsq.send('q', 'late', delay_ms => 50, properties => '{"k": "w"}')""")
    assert done(conn, 4)[3] == "late"

    assert take_bodies(conn, "out") == ["u", "v", "v", "w"]
    assert rows(conn, "SELECT * FROM jmsq.browse('q', state => 'all')") == []
    assert rows(conn, "SELECT * FROM jmsq.handlers") == [("q", "work", "postgres", 1, 1, None)]


def test_handle_and_unhandle_say_whether_they_changed_anything(conn):
    define(conn)
    with conn.transaction(force_rollback=True):
        assert scalar(conn, "SELECT jmsq.handle('q', 'work')")
    assert scalar(conn, "SELECT jmsq.handle('q', 'work')")
    assert not scalar(conn, "SELECT jmsq.handle('q', 'public.WORK', NULL, ' ', NULL)")
    assert scalar(conn, "SELECT jmsq.handle('q', 'work', selector => 'JMSPriority = 9')")
    assert not scalar(conn, "SELECT jmsq.handle('q', 'work', selector => '(JMSPriority=9)')")
    conn.execute("SELECT jmsq.send('q', 'left'), jmsq.send('q', 'chosen', 9)")
    assert done(conn, 1) == ["chosen"]

    assert scalar(conn, "SELECT jmsq.unhandle('q')")
    assert not scalar(conn, "SELECT jmsq.unhandle('q')")
    conn.execute("SELECT jmsq.send('q', 'afterwards', 9)")
    wait_until(lambda: not handler_pids(conn), what="the process to leave")
    assert take_bodies(conn, "q") == ["afterwards", "left"]


def test_a_handler_that_replaces_a_running_one_takes_over(conn):
    define(conn)
    define(conn, "INSERT INTO done (body) VALUES (upper(m.body));", "shout")
    conn.execute("SELECT jmsq.handle('q', 'work'), jmsq.send('q', 'old')")
    done(conn, 1)
    conn.execute("SELECT jmsq.handle('q', 'shout'), jmsq.send('q', 'new')")
    assert done(conn, 2) == ["old", "NEW"]


def test_a_handler_waits_for_room_under_a_limit(conn):
    define(conn)
    conn.execute("SELECT jmsq.configure('q', max_in_flight => 1, rate => 1, rate_period_ms => 50)")
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['leased', 'a', 'b', 'c'])")
    receipt = lease(conn, "q")
    conn.execute("SELECT jmsq.handle('q', 'work', workers => 2)")
    let_the_worker_look(conn)
    assert done(conn, 0) == []
    conn.execute("SELECT jmsq.ack(%s)", [receipt])
    assert done(conn, 3, "body || attempt") == ["a1", "b1", "c1"]


def test_bad_arguments_are_refused(conn):
    define(conn)
    conn.execute(
        """CREATE FUNCTION wrong(text) RETURNS int RETURN 1;
           CREATE FUNCTION many(jmsq.message) RETURNS SETOF int LANGUAGE sql AS 'SELECT 1';
           CREATE PROCEDURE act(jmsq.message) LANGUAGE sql AS 'SELECT 1';
           CREATE FUNCTION pg_temp.fleeting(jmsq.message) RETURNS int RETURN 1;
           SELECT jmsq.subscribe('topic', 'unshared', shared => false)"""
    )
    for arguments, sqlstate, message in [
        ("'q', 'wrong'", "22023", "cannot be a handler"),
        ("'q', 'many'", "22023", "cannot be a handler"),
        ("'q', 'act'", "22023", "cannot be a handler"),
        ("'q', 'pg_temp.fleeting'", "22023", "temporary"),
        ("'q', 0", "42883", "does not exist"),
        ("'q', NULL", "22023", "handler"),
        ("'q', 'work', 0", "22023", "workers"),
        ("'q', 'work', timeout_ms => 0", "22023", "timeout_ms"),
        ("'q', 'work', selector => 'a ='", "JQ002", ""),
        ("'topic', 'work'", "JQ001", "is a topic"),
        ("jmsq.create_temporary_queue(), 'work'", "JQ001", "ends with its connections"),
        ("'unshared', 'work', 2", "22023", "not shared"),
    ]:
        with raises_sqlstate(sqlstate, message):
            conn.execute(f"SELECT jmsq.handle({arguments})")
    assert rows(conn, "SELECT * FROM jmsq.handlers") == []


FAILURES = {
    "error": ("RAISE 'no stock' USING ERRCODE = 'AB123';", "AB123: no stock"),
    "deferred constraint": ("INSERT INTO once VALUES (1), (1);", "23505: duplicate key"),
    "commit": ("COMMIT;", "2D000: "),
    "time-out": ("PERFORM pg_sleep(3600);", "57014: canceling handler due to its timeout"),
    "trapped time-out": (
        """LOOP BEGIN LOOP BEGIN PERFORM pg_sleep(3600);
           EXCEPTION WHEN query_canceled THEN END; END LOOP;
           EXCEPTION WHEN query_canceled THEN END; END LOOP;""",
        "57014: canceling handler due to its timeout",
    ),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_rolls_back_spends_an_attempt_and_is_recorded(conn, failure):
    statement, detail = FAILURES[failure]
    define(conn, f"{RECORD} PERFORM jmsq.send('out', 'x'); {statement}")
    conn.execute("CREATE TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 2, redelivery_delay_ms => 30)")
    timeout_ms = 100 if "time-out" in failure else None
    conn.execute("SELECT jmsq.handle('q', 'work', timeout_ms => %s)", [timeout_ms])
    conn.execute("SELECT jmsq.send('q', 'a')")

    properties = dead_letter(conn)
    assert properties["JMS_jmsq_detail"].startswith(detail)
    assert properties["JMS_jmsq_delivery_count"] == 2
    assert scalar(conn, "SELECT last_error FROM jmsq.handlers").startswith(detail)
    assert done(conn, 0) == take_bodies(conn, "out") == []


def test_a_handler_that_ends_its_process_spends_only_that_messages_attempts(conn):
    define(conn, RECORD + "PERFORM pg_terminate_backend(pg_backend_pid()) WHERE m.body = 'bad';")
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 2)")
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['a', 'bad', 'b']), jmsq.handle('q', 'work')")
    assert dead_letter(conn)["JMS_jmsq_delivery_count"] == 2
    assert done(conn, 2, "body || attempt") == ["a1", "b1"]
    assert "process ended" in scalar(conn, "SELECT last_error FROM jmsq.handlers")


def test_a_commit_that_fails_spends_an_attempt(conn, connect, database):
    conn.execute(f"ALTER DATABASE {database} SET default_transaction_isolation = serializable")
    define(conn, f"PERFORM count(*) FROM done; {RECORD} {GATE}")
    conn.execute("SELECT pg_advisory_lock(1), jmsq.send('q', 'a'), jmsq.handle('q', 'work')")
    wait_at_gate(conn)
    connect().execute("INSERT INTO done (body) SELECT count(*) FROM done")
    conn.execute("SELECT pg_advisory_unlock(1)")
    assert done(conn, 2, "attempt") == [None, 2]
    assert scalar(conn, "SELECT last_error FROM jmsq.handlers").startswith("40001: ")


def test_attempts_without_a_limit_or_a_delay_slow_down(conn):
    define(conn, "RAISE 'no';")
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 0, redelivery_delay_ms => 0)")
    conn.execute("SELECT jmsq.handle('q', 'work'), jmsq.send('q', 'a')")
    delayed = "SELECT delivery_count FROM jmsq.browse('q', state => 'delayed')"
    assert wait_until(lambda: column(conn, delayed))[0] >= 10


def test_a_handler_can_reject_its_message_but_not_recover_it(conn):
    define(
        conn,
        RECORD + """PERFORM jmsq.recover();
                    IF m.body = 'bad' THEN PERFORM jmsq.reject(m.receipt, 'unreadable'); END IF;""",
    )
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['good', 'bad']), jmsq.handle('q', 'work')")
    assert dead_letter(conn)["JMS_jmsq_detail"] == "unreadable"
    assert done(conn, 2) == ["good", "bad"]


def test_workers_run_side_by_side_and_keep_each_groups_order(conn):
    define(conn, GATE + RECORD)
    conn.execute("SELECT pg_advisory_lock(1), jmsq.handle('q', 'work', workers => 3)")
    conn.execute(
        "SELECT jmsq.send('q', n::text, group_id => (n % 5)::text) FROM generate_series(1, 200) n"
    )
    wait_at_gate(conn, 3)
    assert scalar(conn, "SELECT running FROM jmsq.handlers") == 3
    conn.execute("SELECT pg_advisory_unlock(1)")
    handled = done(conn, 200, "body::int")
    for group in range(5):
        assert [n for n in handled if n % 5 == group] == list(range(group or 5, 201, 5))
    assert len(set(column(conn, "SELECT pid FROM done"))) == 3


def test_a_paused_queue_is_not_handled_until_it_is_resumed(conn):
    define(conn)
    conn.execute("SELECT jmsq.handle('q', 'work'), jmsq.handle('other', 'work'), jmsq.pause('q')")
    conn.execute("SELECT jmsq.send('q', 'paused'), jmsq.send('other', 'free')")
    assert done(conn, 1) == ["free"]
    conn.execute("SELECT jmsq.resume('q')")
    assert done(conn, 2) == ["free", "paused"]


def test_an_unshared_subscription_is_handled_once_its_consumer_lets_go(conn):
    define(conn)
    conn.execute("SELECT jmsq.subscribe('prices', 'audit', shared => false), jmsq.receive('audit')")
    conn.execute("SELECT jmsq.handle('audit', 'work'), jmsq.publish('prices', 'a')")
    assert "another connection" in scalar(conn, "SELECT last_error FROM jmsq.handlers")
    conn.execute("SELECT jmsq.detach('audit'), jmsq.publish('prices', 'b')")
    assert done(conn, 2) == ["a", "b"]


def test_a_dump_carries_handlers_by_name(cluster, conn, database, make_database):
    define(conn)
    conn.execute("SELECT jmsq.handle('q', 'work', 2), jmsq.pause('q'), jmsq.send('q', 'a')")
    copy = make_database(extension=False)
    script = cluster.run("pg_dump", dbname=database).stdout
    cluster.run("psql", "-Xq", "--set=ON_ERROR_STOP=1", dbname=copy, input=script)

    with cluster.connect(copy) as restored:
        query = "SELECT destination, handler, workers, last_error FROM jmsq.handlers"
        assert rows(restored, query) == [("q", "work", 2, None)]
        restored.execute("SELECT jmsq.resume('q')")
        assert done(restored, 1) == ["a"]


@pytest.mark.parametrize("options", [[], ["--disable-triggers"]], ids=["plain", "no_triggers"])
def test_no_job_runs_until_its_restore_has_ended(
    cluster, conn, database, connect, make_database, options
):
    conn.execute(f"ALTER DATABASE {database} SET jmsq.run_jobs = off")
    define(conn)
    conn.execute("SELECT jmsq.handle('q', 'work'), jmsq.send('q', 'a')")
    conn.execute("SELECT jmsq.schedule('s', '* * * * * *', 'ticks', 'tick'::text)")
    dump = cluster.run("pg_dump", "--data-only", *options, dbname=database).stdout
    copy = make_database()
    observer = connect(copy)
    define(observer)
    observer.execute("SELECT pg_advisory_lock(2), jmsq.create_queue('starts the worker')")

    script = dump + "SELECT pg_catalog.pg_advisory_lock(2);"
    restoring = in_background(lambda: cluster.run("psql", "-Xq", dbname=copy, input=script))
    assert "restored them" in wait_until(lambda: finding(observer, "jobs"))
    let_the_worker_look(observer)
    assert rows(observer, "TABLE done") == [] and take_bodies(observer, "ticks") == []

    observer.execute("SELECT pg_advisory_unlock(2)")
    assert restoring.result(60).stderr == ""
    assert done(observer, 1, "body || attempt") == ["a1"]
    assert scalar(observer, "SELECT jmsq.receive_body('ticks', 60000)") == "tick"
    assert finding(observer, "jobs") == ""
