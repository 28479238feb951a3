"""Transactions that each publish and then replace a subscription do not deadlock."""

import pytest

from helpers.support import (
    column,
    execute_in_background,
    in_background,
    raises_sqlstate,
    scalar,
    wait_until_blocked,
)

REPLACE = "SELECT jmsq.subscribe('t', '{}', selector => 'TRUE', replace => true)"
RENEW = "SELECT jmsq.unsubscribe('{0}'); SELECT jmsq.subscribe('t', '{0}')"


def publish(conn, body, topic="t"):
    conn.execute("SELECT jmsq.publish(%s, %s::text)", [topic, body])


def backlog(conn, name):
    return column(conn, "SELECT body FROM jmsq.browse(%s, max_messages => 100000)", [name])


def both_publish(conn, connect):
    conn.execute("SELECT jmsq.subscribe('t', name) FROM unnest('{a, b, steady}'::text[]) name")
    publish(conn, "old")
    users = connect(), connect()
    for user, body in zip(users, ["first", "second"]):
        user.execute("SET lock_timeout = '30s'; BEGIN; SAVEPOINT publishing")
        publish(user, body)
        user.execute("SAVEPOINT replacing")
    return users


def start_waiting(conn, user, statement):
    waiting = execute_in_background(user, statement)
    wait_until_blocked(conn, user.info.backend_pid, "Lock")
    return waiting


@pytest.mark.parametrize("change", [REPLACE, RENEW], ids=["replace", "renew"])
def test_neither_subscription_gets_a_copy_for_the_old_one(conn, connect, change):
    first, second = both_publish(conn, connect)
    waiting = start_waiting(conn, first, change.format("a"))
    second.execute(change.format("b"))
    publish(second, "second again")
    second.execute("COMMIT")
    waiting.result(60)
    assert backlog(first, "b") == ["second again"]
    publish(first, "first again")
    first.execute("COMMIT")

    assert backlog(conn, "a") == ["first again"]
    assert backlog(conn, "b") == ["second again", "first again"]
    assert backlog(conn, "steady") == ["old", "first", "second", "second again", "first again"]
    assert scalar(conn, "SELECT count(*) FROM jmsq.stored_message") == 8


def test_the_same_replacement_is_made_once(conn, connect):
    first, second = both_publish(conn, connect)
    waiting = start_waiting(conn, first, REPLACE.format("a"))
    second.execute(REPLACE.format("a"))
    publish(second, "new")
    second.execute("COMMIT")
    waiting.result(60)
    first.execute("COMMIT")
    assert backlog(conn, "a") == ["new"]


def test_each_replaces_a_subscription_to_the_others_topic(conn, connect):
    conn.execute("SELECT jmsq.subscribe('t', 'a'), jmsq.subscribe('u', 'b')")
    first, second = connect(), connect()
    for user, topic in [(first, "u"), (second, "t")]:
        user.execute("BEGIN")
        publish(user, "x", topic)
    waiting = start_waiting(conn, first, REPLACE.format("a"))
    second.execute(REPLACE.format("b") + "; COMMIT")
    waiting.result(60)
    first.execute("COMMIT")
    assert scalar(conn, "SELECT count(*) FROM jmsq.stored_message") == 0


def test_each_replaces_the_same_two(conn, connect):
    conn.execute("SELECT jmsq.subscribe('u', 'quiet')")
    first, second = both_publish(conn, connect)
    quiet = "SELECT jmsq.subscribe('v', 'quiet', replace => true)"
    first.execute(quiet)
    waiting = start_waiting(conn, second, f"{quiet}; {REPLACE.format('a')}; COMMIT")
    first.execute(REPLACE.format("a") + "; COMMIT")
    waiting.result(60)
    assert backlog(conn, "a") == []
    assert backlog(conn, "b") == ["old", "first", "second"]


def test_an_unsubscribe_after_a_revoke_waits_for_no_publisher(conn, connect, make_role):
    role = make_role()
    conn.execute("SELECT jmsq.subscribe('t', 'a'), jmsq.grant('#', %s, 'all')", [role])
    user, admin = connect(user=role), connect()
    user.execute("BEGIN")
    publish(user, "x")
    admin.execute("BEGIN; SELECT jmsq.revoke('u', 'public', 'receive')")
    waiting = start_waiting(conn, user, "SELECT jmsq.subscribe('t', 'b'); COMMIT")
    admin.execute("SELECT jmsq.unsubscribe('a'); COMMIT")
    waiting.result(60)
    assert column(conn, "SELECT name FROM jmsq.subscriptions") == ["b"]


@pytest.mark.parametrize("undo", ["ROLLBACK", "ROLLBACK TO replacing; COMMIT"])
def test_a_replacement_that_rolls_back_costs_no_copy(conn, connect, undo):
    first, second = both_publish(conn, connect)
    waiting = start_waiting(conn, first, REPLACE.format("a"))
    second.execute(REPLACE.format("b"))
    second.execute(undo)
    second.execute("SELECT jmsq.set_selector('b', 'FALSE')")
    waiting.result(60)
    first.execute("COMMIT")
    assert backlog(conn, "b") == ["old", "first"] + ["second"] * ("COMMIT" in undo)


@pytest.mark.parametrize("change", [REPLACE, RENEW], ids=["replace", "renew"])
def test_its_own_replacement_that_rolls_back_costs_no_copy(conn, connect, change):
    conn.execute("SELECT jmsq.subscribe('t', 'a', selector => '1 = 1'), jmsq.subscribe('u', 'b')")
    conn.execute("SELECT jmsq.subscribe('t', 'a', replace => true)")
    user, other = connect(), connect()
    with other.transaction():
        publish(other, "in the way", "u")
        user.execute("BEGIN")
        publish(user, "kept")
        user.execute("SAVEPOINT replacing; " + change.format("a"))
        waiting = start_waiting(conn, user, REPLACE.format("b"))
    waiting.result(60)
    user.execute("ROLLBACK TO replacing; COMMIT")
    assert backlog(conn, "a") == ["kept"]


def test_a_replacement_that_is_not_durable_leaves_no_old_copy(conn, connect):
    first, second = both_publish(conn, connect)
    waiting = start_waiting(conn, first, REPLACE.format("a"))
    second.execute("SELECT jmsq.subscribe('t', 'b', durable => false, replace => true); COMMIT")
    waiting.result(60)
    first.execute("COMMIT")
    assert scalar(conn, "SELECT count(*) FROM jmsq.stored_message") == len(backlog(conn, "steady"))


@pytest.mark.parametrize(
    "use, result",
    [
        ("SELECT body FROM jmsq.receive('b')", []),
        ("SELECT jmsq.amend('t', max(id), 'amended'::text) FROM jmsq.browse('steady')", [True]),
    ],
    ids=["receive", "amend"],
)
def test_an_old_copy_cannot_be_used_after_a_savepoint(conn, connect, use, result):
    first, second = both_publish(conn, connect)
    publish(first, "last")
    first.execute("SAVEPOINT replacing")
    waiting = start_waiting(conn, first, REPLACE.format("a"))
    second.execute(REPLACE.format("b") + "; COMMIT")
    waiting.result(60)
    first.execute("ROLLBACK TO replacing")
    assert column(first, use) == result
    first.execute("COMMIT")
    assert backlog(conn, "b") == []


@pytest.mark.parametrize("end", ["COMMIT", "PREPARE TRANSACTION 'p'"])
@pytest.mark.parametrize("is_cancelled", [True, False])
@pytest.mark.parametrize("later", [[], ["new"]], ids=["at_once", "after_a_publish"])
def test_a_savepoint_brings_no_old_copy_back(conn, connect, later, is_cancelled, end):
    first, second = both_publish(conn, connect)
    waiting = start_waiting(conn, first, REPLACE.format("a"))
    second.execute(REPLACE.format("b"))
    if is_cancelled:
        conn.execute("SELECT pg_cancel_backend(%s)", [first.info.backend_pid])
        with raises_sqlstate("57014"):
            waiting.result(60)
    second.execute("COMMIT")
    waiting.exception(60)
    first.execute("ROLLBACK TO replacing")
    for body in later:
        publish(first, body)
    first.execute(end)
    if end != "COMMIT":
        conn.execute("COMMIT PREPARED 'p'")
    assert backlog(conn, "a") == ["old", "first", "second", *later]
    assert backlog(conn, "b") == later


@pytest.mark.parametrize("outcome, kept", [("COMMIT", []), ("ROLLBACK", ["old", "first"])])
def test_one_that_was_overtaken_commits_after_the_outcome(conn, connect, outcome, kept):
    first, second = both_publish(conn, connect)
    waiting = start_waiting(conn, first, REPLACE.format("a"))
    second.execute(REPLACE.format("b") + "; PREPARE TRANSACTION 'p'")
    conn.execute("SELECT pg_cancel_backend(%s)", [first.info.backend_pid])
    with raises_sqlstate("57014"):
        waiting.result(60)
    committing = start_waiting(conn, first, "ROLLBACK TO replacing; COMMIT")
    conn.execute(f"{outcome} PREPARED 'p'")
    committing.result(60)
    assert backlog(conn, "b") == kept


def test_a_crash_leaves_no_old_copy(make_cluster):
    cluster = make_cluster()
    with cluster.connect() as conn:
        first, second = both_publish(conn, cluster.connect)
        waiting = start_waiting(conn, first, REPLACE.format("a"))
        second.execute(REPLACE.format("b") + "; PREPARE TRANSACTION 'p'")
        cluster.crash()
        assert waiting.exception(60)
        first.close()
        second.close()
    cluster.start()
    with cluster.connect() as conn:
        conn.execute("COMMIT PREPARED 'p'")
        publish(conn, "new")
        assert backlog(conn, "a") == ["old", "second", "new"]
        assert backlog(conn, "b") == ["new"]


@pytest.mark.parametrize("names", ["abcd", "aabb"])
def test_racing_replacers_keep_only_what_the_last_selector_matches(conn, connect, names):
    """Each selector is new, and passes only what is published under it."""
    subscribe = "SELECT jmsq.subscribe('t', %s, selector => %s, replace => true)"
    selectors = "SELECT jsonb_object_agg(name, selector) FROM jmsq.subscriptions WHERE name < 's'"
    stale = """SELECT count(*) FROM jmsq.subscriptions s, jmsq.browse(s.name) m
                WHERE s.name = %s AND s.selector <> m.properties ->> s.name"""

    def run(user, name, number):
        for n in range(30):
            with user.transaction():
                user.execute(f"SELECT jmsq.publish('t', 'x', properties => ({selectors}))")
                tag = f"{number}-{n}"
                user.execute(subscribe, [name, f"{name} LIKE '%{tag}!%'"])
                assert scalar(user, stale, [name]) == 0

    conn.execute("SELECT jmsq.subscribe('t', 'steady')")
    for name in names:
        conn.execute(subscribe, [name, "TRUE"])
    for user in [in_background(run, connect(), name, n) for n, name in enumerate(names)]:
        user.result(120)
    assert len(backlog(conn, "steady")) == 120
    assert [scalar(conn, stale, [name]) for name in names] == [0] * 4
