"""Whoever gets a message goes by the changes that committed with it, whatever it had cached."""

import pytest

from helpers.consumers import (
    HOUR_MS,
    PROMPTLY,
    browse,
    commit_giving_way,
    drain,
    send,
    start_waiting,
)
from helpers.handlers import RECORD, define, done, handler_pids, let_the_worker_look
from helpers.support import (
    buffers_touched,
    execute_in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until,
    wait_until_blocked,
)

# Most of these faults show in only some of the rounds.
QUEUES = "abcde"
ASLEEP = "SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = %s"
LAST_RUNNER = "SELECT pid FROM done ORDER BY at DESC LIMIT 1"


@pytest.fixture
def commit(connect):
    """commit(statements, sleeper) runs one transaction, whose commit wakes that process."""

    def run(statements, sleeper):
        sender = connect()
        sender.execute(f"BEGIN; {statements}")
        commit_giving_way(sender, sleeper)

    return run


@pytest.mark.parametrize(
    "change, undo",
    [
        ("pause('{}')", "resume('{}')"),
        ("configure('{}', max_in_flight => 1)", "configure('{}', max_in_flight => 0)"),
    ],
    ids=["pause", "limit"],
)
def test_a_waiter_obeys_new_settings(conn, connect, commit, change, undo):
    for queue in QUEUES:
        send(conn, "in flight", queue=queue)
        assert scalar(conn, f"SELECT id FROM jmsq.receive('{queue}', lease_ms => {HOUR_MS})")
        waiter = connect()
        receive = f"SELECT clock_timestamp() FROM jmsq.receive('{queue}', -1)"
        waiting = start_waiting(conn, waiter, receive)
        statements = f"SELECT jmsq.{change.format(queue)}, jmsq.send('{queue}', 'held back')"
        commit(statements, waiter.info.backend_pid)
        undone_at = scalar(conn, f"SELECT statement_timestamp() FROM jmsq.{undo.format(queue)}")
        assert waiting.result(PROMPTLY)[0][0] > undone_at


def test_a_waiter_that_is_already_looking_obeys_a_pause(make_cluster):
    cluster = make_cluster({"max_worker_processes": 0})
    with cluster.connect() as conn, cluster.connect() as waiter, cluster.connect() as sender:
        conn.execute("SELECT jmsq.create_queue('q')")
        waiting = start_waiting(conn, waiter, "SELECT clock_timestamp() FROM jmsq.receive('q', -1)")
        sender.execute("BEGIN; LOCK jmsq.stored_message")
        sender.execute("SELECT jmsq.pause('q'), jmsq.send('q', 'held back')")
        wait_until_blocked(conn, waiter.info.backend_pid, on="Lock")
        sender.execute("COMMIT")
        wait_until(lambda: waiting.done() or scalar(conn, ASLEEP, [waiter.info.backend_pid]))
        resumed_at = scalar(conn, "SELECT statement_timestamp() FROM jmsq.resume('q')")
        assert waiting.result(PROMPTLY)[0][0] > resumed_at


def test_a_waiter_gets_its_own_statements_delayed_message(conn):
    both = """SELECT body FROM jmsq.send('q', 'own', delay_ms => 50) AS id,
                               jmsq.receive('q', 60000 + 0 * id::int)"""
    assert scalar(conn, both) == "own"


def test_a_waiter_whose_right_is_revoked_gets_nothing(conn, connect, commit, make_role):
    role = make_role()
    let_the_worker_look(conn)  # without it the waiter polls, and might race with the commit
    for queue in QUEUES:
        right = f"'{queue}', '{role}', 'receive'"
        conn.execute(f"SELECT jmsq.create_queue('{queue}'), jmsq.grant({right})")
        waiter = connect(user=role)
        waiting = start_waiting(conn, waiter, f"SELECT body FROM jmsq.receive('{queue}', -1)")
        statements = f"SELECT jmsq.revoke({right}), jmsq.send('{queue}', 'secret')"
        commit(statements, waiter.info.backend_pid)
        with raises_sqlstate("42501"):
            waiting.result(PROMPTLY)


def test_a_dropped_queues_rate_holds_back_no_waiter(conn, connect, commit):
    for queue in QUEUES:
        conn.execute(f"SELECT jmsq.configure('{queue}', rate => 1, rate_period_ms => {HOUR_MS})")
        send(conn, "first", queue=queue)
        assert drain(conn, queue) == [("first", 1)]
        waiter = connect()
        waiting = start_waiting(conn, waiter, f"SELECT body FROM jmsq.receive('{queue}', -1)")
        statements = f"SELECT jmsq.drop('{queue}', true), jmsq.send('{queue}', 'new')"
        commit(statements, waiter.info.backend_pid)
        assert waiting.result(PROMPTLY) == [("new",)]


@pytest.mark.parametrize("name", ["version{}", "work"], ids=["another function", "another body"])
def test_an_old_handler_does_not_get_the_message(conn, connect, name):
    runner = conn.info.backend_pid
    for version in range(6):
        sender = connect()
        sender.execute("BEGIN")
        define(sender, f"INSERT INTO done (body) VALUES ('{version}');", name.format(version))
        sender.execute("SELECT jmsq.handle('q', %s), jmsq.send('q', 'm')", [name.format(version)])
        if version > 0:
            wait_until(lambda: not handler_pids(conn, "state <> 'idle'"), what="it to sleep")
        commit_giving_way(sender, runner)
        assert done(conn, version + 1)[version] == str(version)
        runner = scalar(conn, LAST_RUNNER)


def test_a_handler_that_is_removed_passes_its_wake_up_on(conn, connect):
    define(conn)
    conn.execute("SELECT jmsq.handle('q', 'work'), jmsq.send('q', 'm')")
    done(conn, 1)
    wait_until(lambda: not handler_pids(conn, "state <> 'idle'"), what="it to sleep")
    waiting = start_waiting(conn, connect())
    conn.execute("SELECT jmsq.unhandle('q'), jmsq.send('q', 'mine')")
    assert waiting.result(PROMPTLY) == [("mine",)]


def test_a_handlers_reply_reaches_the_subscription_that_came_with_the_request(conn, commit):
    define(conn, f"PERFORM jmsq.publish('replies', m.body); {RECORD}")
    conn.execute("SELECT jmsq.create_topic('replies'), jmsq.handle('q', 'work')")
    for number, name in enumerate(QUEUES):
        send(conn, "earlier")
        done(conn, 2 * number + 1)
        statements = f"SELECT jmsq.subscribe('replies', '{name}'), jmsq.send('q', 'request')"
        commit(statements, scalar(conn, LAST_RUNNER))
        done(conn, 2 * number + 2)
        assert browse(conn, name) == ["request"]


def test_so_does_the_reply_of_a_consumer_that_polls(conn, connect):
    """COMMIT PREPARED deletes files after its rows are visible, and before it invalidates."""
    tables = [f"t{n}" for n in range(100)]
    conn.execute("".join(f"CREATE TABLE {table} (t text PRIMARY KEY);" for table in tables))
    conn.execute("SELECT jmsq.create_topic('replies'), jmsq.create_queue('q')")
    conn.execute("SELECT jmsq.publish('replies', 'earlier')")
    asker = connect()
    asker.execute(
        f"""BEGIN; DROP TABLE {", ".join(tables)};
            SELECT jmsq.subscribe('replies', 's'), jmsq.send('q', 'request');
            PREPARE TRANSACTION 'asking'"""
    )
    conn.execute("SELECT jmsq.publish('replies', 'earlier')")
    committing = execute_in_background(asker, "COMMIT PREPARED 'asking'")
    while not rows(conn, "SELECT jmsq.publish('replies', body) FROM jmsq.receive('q')"):
        assert not committing.done() or not committing.exception()
    committing.result(60)
    assert browse(conn, "s") == ["request"]


def test_subscriptions_that_are_rolled_back_cost_a_publisher_nothing(conn, connect):
    publish = "SELECT jmsq.publish('t', 'm')"
    conn.execute("SELECT jmsq.subscribe('t', 'real')")
    other = connect()
    with other.transaction(force_rollback=True):
        other.execute("SELECT jmsq.subscribe('t', 's' || n) FROM generate_series(1, 99) n")
        conn.execute(f"{publish}; {publish}")
    assert min(buffers_touched(conn, publish) for _ in range(3)) <= 30


def test_a_publisher_does_not_wait_for_subscriptions_that_are_moving_to_its_topic(conn, connect):
    many = "FROM generate_series(1, 70) n"  # more than keep their locks
    conn.execute(f"SELECT jmsq.create_topic('new'), jmsq.subscribe('old', 's' || n) {many}")
    connect().execute(f"BEGIN; SELECT jmsq.subscribe('new', 's' || n, replace => true) {many}")
    conn.execute("SET lock_timeout = '5s'")
    assert scalar(conn, "SELECT jmsq.publish('new', 'm')") > 0
