"""Subscriptions across connections: who may consume, and when each kind ends."""

import threading

import pytest

from helpers.connection_endings import ENDINGS, close, transient_rows
from helpers.consumers import PROMPTLY, start_waiting
from helpers.support import (
    buffers_touched,
    column,
    execute_in_background,
    in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until,
    wait_until_blocked,
)

NAMES = "SELECT name FROM jmsq.subscriptions ORDER BY name"
UNSHARED = "SELECT jmsq.subscribe('t', 'sub', shared => false)"
FLEETING = "SELECT jmsq.subscribe('t', 'sub', durable => false)"
REMOVALS = [
    "SELECT jmsq.unsubscribe('sub')",
    "SELECT jmsq.subscribe('other', 'sub', replace => true)",
]


def drain(conn, name="sub"):
    return column(conn, "SELECT body FROM jmsq.receive(%s, max_messages => 10000)", [name])


def publish(conn, *bodies):
    conn.execute("SELECT jmsq.publish('t', b) FROM unnest(%s::text[]) b", [list(bodies)])


def start_and_let_block(observer, conn, statement):
    """Start a statement, and return once it has either ended or begun to wait."""
    future = execute_in_background(conn, statement)
    waits = "SELECT wait_event_type IN ('Lock', 'Extension') FROM pg_stat_activity WHERE pid = %s"
    wait_until(lambda: future.done() or scalar(observer, waits, [conn.info.backend_pid]))
    return future


@pytest.mark.parametrize("end", ENDINGS)
def test_non_durable_subscriptions_end_with_the_connection_and_leave_no_rows(conn, connect, end):
    subscriber = connect()
    subscriber.execute("SELECT jmsq.subscribe('t'), jmsq.subscribe('#', 'sub', durable => false)")
    subscriber.execute("SELECT jmsq.subscribe('t', 'durable', shared => false)")
    publish(conn, "a", "b")
    subscriber.execute("SELECT jmsq.receive('sub', ack_mode => 'client')")
    subscriber.execute("SELECT jmsq.receive('durable', ack_mode => 'client')")
    assert transient_rows(conn) > 0

    end(subscriber, conn)
    assert column(conn, NAMES) == ["durable"]
    publish(conn, "c")
    wait_until(lambda: transient_rows(conn) == 0, what="the rows to be removed")
    assert drain(conn, "durable") == ["a", "b", "c"]


def test_a_publish_that_outlasts_its_subscriber_leaves_no_rows(conn, connect):
    subscriber, publisher = connect(), connect()
    subscriber.execute("SELECT jmsq.subscribe('t')")
    with publisher.transaction():
        publish(publisher, "late")
        close(subscriber, conn)
        conn.execute("SELECT jmsq.maintain()")
    wait_until(lambda: transient_rows(conn) == 0, what="the rows to be removed")


def test_overlapping_publishers_do_not_keep_an_ended_subscription_stored(conn, connect):
    subscriber, publisher = connect(), connect()
    subscriber.execute(FLEETING)
    conn.execute("SELECT jmsq.subscribe('t', 'steady')")
    with connect().transaction() as earlier:
        publish(earlier.connection, "while alive")
        close(subscriber, conn)
        publisher.execute("BEGIN")
        publish(publisher, "after the end")
    wait_until(lambda: transient_rows(conn) == 0, what="the rows to be removed")
    publisher.execute("COMMIT")
    assert drain(conn, "steady") == ["while alive", "after the end"]


def test_a_subscriber_that_reconnects_holds_no_publisher_up(conn, connect):
    subscriber, publisher = connect(), connect()
    subscriber.execute(FLEETING)
    conn.execute("SET lock_timeout = '20s'")
    with publisher.transaction():
        publish(publisher, "for the old one")
        close(subscriber, conn)
        subscriber = connect()
        subscribed = start_and_let_block(conn, subscriber, FLEETING)
        publish(conn, "meanwhile")
    subscribed.result(60)
    publish(conn, "for the new one")
    assert [body for body in drain(subscriber) if body != "meanwhile"] == ["for the new one"]


def test_an_unrelated_drop_holds_no_wide_publisher_up(conn, connect):
    fan_out = "SELECT jmsq.publish('t' || i, %s::text) FROM generate_series(1, 100) i"
    conn.execute("SELECT jmsq.subscribe('t' || i, 'sub' || i) FROM generate_series(1, 100) i")
    conn.execute("SELECT jmsq.create_queue('unrelated')")
    conn.execute("SET lock_timeout = '20s'")
    publisher = connect()
    with publisher.transaction():
        publisher.execute(fan_out, ["first"])
        dropped = start_and_let_block(conn, connect(), "SELECT jmsq.drop('unrelated')")
        conn.execute(fan_out, ["second"])
    assert dropped.result(60) == [(True,)]
    assert drain(conn, "sub100") == ["first", "second"]


def test_a_crash_keeps_only_what_is_durable(make_cluster):
    cluster = make_cluster()
    with cluster.connect() as conn:
        conn.execute("SELECT jmsq.subscribe('t'), jmsq.subscribe('t', 'fleeting', false)")
        conn.execute("SELECT jmsq.subscribe('t', 'shared', selector => 'JMSPriority = 4')")
        conn.execute(UNSHARED)
        temporary = scalar(conn, "SELECT jmsq.create_temporary_queue()")
        conn.execute("SELECT jmsq.send(%s, 'x')", [temporary])
        publish(conn, "before")
        cluster.crash()
    cluster.start()

    with cluster.connect() as conn:
        assert column(conn, NAMES) == ["shared", "sub"]
        assert transient_rows(conn) == 0
        assert scalar(conn, "SELECT jmsq.reply(%s, 'x')", [temporary]) is None
        conn.execute("SELECT jmsq.publish('t', 'after', priority => 0)")
        assert drain(conn, "shared") == ["before"]
        assert drain(conn, "sub") == ["before", "after"]


def test_a_clean_restart_ends_non_durable_subscriptions_too(make_cluster):
    cluster = make_cluster()
    with cluster.connect() as conn:
        conn.execute(FLEETING)
        publish(conn, "before")
        cluster.restart()

    with cluster.connect() as conn:
        assert column(conn, NAMES) == []
        wait_until(lambda: transient_rows(conn) == 0, what="the rows to be removed")


def test_an_unshared_non_durable_subscription_is_its_connections_alone(conn, connect):
    name = scalar(conn, "SELECT jmsq.subscribe('t')")
    publish(conn, "a")
    for call in ("receive", "unsubscribe"):
        with raises_sqlstate("JQ005"):
            connect().execute(f"SELECT jmsq.{call}(%s)", [name])
    assert drain(conn, name) == ["a"]


def test_a_shared_non_durable_subscription_ends_with_its_last_connection(conn, connect):
    first, second = connect(), connect()
    first.execute(FLEETING)
    second.execute(FLEETING)
    publish(conn, "a", "b", "c")
    assert scalar(first, "SELECT jmsq.receive_body('sub')") == "a"
    assert scalar(second, "SELECT jmsq.receive_body('sub', ack_mode => 'client')") == "b"

    close(second, conn)
    assert scalar(first, "SELECT jmsq.receive_body('sub')") == "b"
    first.execute("SELECT jmsq.detach('sub')")
    assert column(conn, NAMES) == []
    conn.execute(FLEETING)
    assert drain(conn) == []


def test_an_unshared_durable_subscription_has_one_connection_at_a_time(conn, connect):
    other = connect()
    conn.execute(UNSHARED)
    publish(conn, "a")
    for statement in (UNSHARED, "SELECT jmsq.receive('sub')"):
        with raises_sqlstate("JQ005"):
            other.execute(statement)

    conn.execute("SELECT jmsq.detach('sub')")
    assert drain(other) == ["a"]
    with raises_sqlstate("JQ005"):
        drain(conn)


def test_of_connections_that_race_for_an_unshared_subscription_one_wins(connect):
    racers = [connect() for _ in range(6)]
    outcomes = [execute_in_background(racer, UNSHARED) for racer in racers]
    errors = [outcome.exception(60) for outcome in outcomes]
    assert sorted(error.sqlstate if error else "won" for error in errors) == ["JQ005"] * 5 + ["won"]


@pytest.mark.parametrize(
    "subscribe, use",
    [
        (UNSHARED, "SELECT 1"),
        (FLEETING, "SELECT 1"),
        ("SELECT jmsq.subscribe('t', 'sub')", "SELECT jmsq.receive('sub', ack_mode => 'client')"),
        ("SELECT jmsq.subscribe('t', 'sub')", "BEGIN; SELECT jmsq.receive('sub')"),
    ],
    ids=["unshared", "non_durable", "holding", "in_transaction"],
)
def test_a_subscription_that_another_uses_cannot_be_removed(conn, connect, subscribe, use):
    user = connect()
    user.execute(subscribe)
    publish(conn, "a")
    user.execute(use)
    for removal in REMOVALS:
        with raises_sqlstate("JQ005", "in use"):
            conn.execute(removal)

    close(user, conn)
    conn.execute(REMOVALS[1])
    assert rows(conn, "SELECT name, topic FROM jmsq.subscriptions") == [("sub", "other")]


def test_a_waiting_consumer_keeps_its_subscription_and_wakes_on_a_publish(conn, connect):
    conn.execute("SELECT jmsq.subscribe('#', 'sub', selector => 'JMSPriority = 4')")
    received = start_waiting(conn, connect(), "SELECT jmsq.receive_body('sub', -1)")
    for removal in REMOVALS:
        with raises_sqlstate("JQ005", "in use"):
            conn.execute(removal)

    conn.execute("SELECT jmsq.publish('t', 'filtered', priority => 9)")
    publish(conn, "wanted")
    assert received.result(PROMPTLY) == [("wanted",)]


def test_no_local_leaves_out_what_the_consuming_connection_sent(conn, connect):
    other = connect()
    remote = scalar(conn, "SELECT jmsq.subscribe('t', no_local => true)")
    everything = scalar(conn, "SELECT jmsq.subscribe('t')")
    conn.execute("SELECT jmsq.subscribe('t', 'sub', shared => false, no_local => true)")
    publish(conn, "own")
    publish(other, "foreign")
    assert drain(conn, everything) == ["own", "foreign"]
    assert drain(conn, remote) == drain(conn, "sub") == ["foreign"]

    # On a durable subscription it follows the attachment.
    conn.execute("SELECT jmsq.detach('sub')")
    publish(conn, "detached")
    assert drain(other) == ["detached"]
    publish(other, "now own")
    publish(conn, "now foreign")
    assert drain(other) == ["now foreign"]


def test_churning_subscriptions_cost_a_steady_one_nothing_and_leave_no_rows(conn, connect):
    conn.execute("SELECT jmsq.subscribe('t', 'steady')")
    stop = threading.Event()

    def publisher(conn, prefix):
        sent = []
        while not stop.is_set() and len(sent) < 4000:
            sent.append(f"{prefix}{len(sent)}")
            publish(conn, sent[-1])
        return sent

    publishers = {p: in_background(publisher, connect(), p) for p in "ab"}
    try:
        for _ in range(30):
            conn.execute("SELECT jmsq.subscribe('t', 'sub')")
            conn.execute("SELECT jmsq.subscribe('#', 'sub', replace => true)")
            conn.execute("SELECT jmsq.subscribe('other', 'sub', replace => true)")
            assert drain(conn) == []
            conn.execute("SELECT jmsq.subscribe('*', 'sub', durable => false, replace => true)")
            conn.execute("SELECT jmsq.unsubscribe('sub')")
    finally:
        stop.set()

    sent = {prefix: future.result(60) for prefix, future in publishers.items()}
    received = drain(conn, "steady")
    assert {p: [body for body in received if body[0] == p] for p in sent} == sent
    assert scalar(conn, "SELECT count(*) FROM jmsq.stored_message") == 0
    assert transient_rows(conn) == 0


def test_a_subscription_gets_every_publish_that_starts_after_it_exists(conn, connect):
    publisher = connect()
    for i in range(20):
        publish(publisher, "before")
        name = scalar(conn, "SELECT jmsq.subscribe(%s)", [["t", "*", "t.#"][i % 3]])
        publish(publisher, "after")
        assert drain(conn, name) == ["after"]


def test_a_detached_subscription_refuses_its_former_consumer(conn):
    name = scalar(conn, "SELECT jmsq.subscribe('t')")
    conn.execute("SELECT jmsq.detach(%s)", [name])
    with raises_sqlstate("JQ001"):
        drain(conn, name)


def test_an_unsubscribe_that_waits_for_a_release_holds_up_no_publisher(conn, connect):
    conn.execute("SELECT jmsq.subscribe('t', 'leaving'), jmsq.subscribe('t', 'staying')")
    conn.execute("SELECT jmsq.publish('t', 'first')")
    consumer, admin = connect(), connect()
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('leaving', lease_ms => 3600000)")
    conn.execute("SET lock_timeout = '20s'")
    with consumer.transaction():
        consumer.execute("SELECT jmsq.release(%s, 3600000)", [receipt])
        leaving = execute_in_background(admin, "SELECT jmsq.unsubscribe('leaving')")
        wait_until_blocked(conn, admin.info.backend_pid, "Lock")
        conn.execute("SELECT jmsq.publish('t', 'second')")
        consumer.execute("SELECT jmsq.publish('t', 'third')")
    leaving.result(60)
    assert column(conn, "SELECT body FROM jmsq.stored_message ORDER BY id") == [
        "first", "second", "third"
    ]


STORED = """SELECT (SELECT count(*) FROM jmsq.stored_message)
                 + (SELECT count(*) FROM jmsq.stored_message_unlogged)"""


def publish_and_unsubscribe(conn, connect, durable=True):
    """Leave two transactions open that have each published, and then ended a subscription."""
    conn.execute("SELECT jmsq.subscribe('t', 'steady')")
    first, second = connect(), connect()
    for user, name in [(first, "a"), (second, "b")]:
        user.execute("SELECT jmsq.subscribe('t', %s, %s)", [name, durable])
    for user, name in [(first, "a"), (second, "b")]:
        user.execute("SET lock_timeout = '20s'; BEGIN")
        publish(user, f"from {name}")
    first.execute("SELECT jmsq.unsubscribe('a')")
    second.execute("SELECT jmsq.unsubscribe('b')")
    return first, second


@pytest.mark.parametrize("durable", [True, False])
def test_two_that_publish_and_unsubscribe_do_not_wait_and_leave_no_rows(conn, connect, durable):
    first, second = publish_and_unsubscribe(conn, connect, durable)
    publish(second, "again")
    first.execute("COMMIT")
    conn.execute("SELECT jmsq.maintain()")
    second.execute("COMMIT")

    assert column(conn, NAMES) == ["steady"]
    assert drain(conn, "steady") == ["from a", "from b", "again"]
    wait_until(lambda: scalar(conn, STORED) == 0, what="the copies to be removed")
    names = "SELECT name FROM jmsq.destination UNION SELECT name FROM jmsq.destination_unlogged"
    wait_until(lambda: set(column(conn, names)) == {"t", "steady"}, what="the names to be freed")


def test_an_unsubscribe_that_did_not_wait_misses_nothing_if_it_rolls_back(conn, connect):
    first, second = publish_and_unsubscribe(conn, connect)
    second.execute("COMMIT")
    publish(conn, "meanwhile")
    first.execute("SELECT jmsq.maintain(); ROLLBACK")
    assert drain(conn, "a") == ["from b", "meanwhile"]


@pytest.mark.parametrize("reuse", ["jmsq.subscribe('u', 'a')", "jmsq.create_queue('a')"])
@pytest.mark.parametrize("commit_first", ["", "COMMIT; BEGIN;"])
def test_whatever_next_has_the_name_gets_no_late_copy(conn, connect, reuse, commit_first):
    first, second = publish_and_unsubscribe(conn, connect)
    reused = execute_in_background(first, f"{commit_first} SELECT {reuse}; COMMIT")
    wait_until_blocked(conn, first.info.backend_pid, on="Lock")
    publish(second, "late")
    second.execute("COMMIT")
    reused.result(60)
    assert drain(conn, "a") == []
    assert "a" in column(conn, "SELECT name FROM jmsq.destinations")


def test_late_copies_are_removed_after_a_crash_too(make_cluster):
    cluster = make_cluster()
    with cluster.connect() as conn:
        first, second = publish_and_unsubscribe(conn, cluster.connect)
        first.execute("COMMIT")
        second.execute("PREPARE TRANSACTION 'late'")
        cluster.crash()
        first.close()
        second.close()
    cluster.start()
    with cluster.connect() as conn:
        conn.execute("SELECT jmsq.maintain()")
        conn.execute("COMMIT PREPARED 'late'")
        assert drain(conn, "steady") == ["from a", "from b"]
        wait_until(lambda: scalar(conn, STORED) == 0, what="the copies to be removed")


def test_racing_publishers_that_come_and_go_leave_no_rows(conn, connect):
    def come_and_go(user, name):
        for _ in range(40):
            user.execute("SELECT jmsq.subscribe('t', %s)", [name])
            with user.transaction():
                publish(user, "x")
                user.execute("SELECT jmsq.unsubscribe(%s)", [name])

    conn.execute("SELECT jmsq.subscribe('t', 'steady')")
    for user in [in_background(come_and_go, connect(), name) for name in "abc"]:
        user.result(120)
    assert len(drain(conn, "steady")) == 120
    wait_until(lambda: scalar(conn, STORED) == 0, what="the copies to be removed")


def test_a_redrive_leaves_the_dead_letters_of_a_subscription_that_is_gone(conn):
    conn.execute("SELECT jmsq.subscribe('t', 'sub')")
    publish(conn, "a", "b")
    conn.execute("SELECT jmsq.reject(receipt) FROM jmsq.receive('sub', 0, NULL, NULL, 60000, 2)")
    conn.execute("SELECT jmsq.unsubscribe('sub')")
    warnings = []
    conn.add_notice_handler(lambda notice: warnings.append(notice.message_primary))

    assert scalar(conn, "SELECT jmsq.redrive('sub.DLQ')") == 0
    assert warnings == [
        'dead letters from "sub" stay in "sub.DLQ": that subscription no longer exists'
    ]
    assert column(conn, "SELECT name FROM jmsq.destinations ORDER BY 1") == ["sub.DLQ", "t"]

    conn.execute("SELECT jmsq.subscribe('t', 'sub')")
    assert scalar(conn, "SELECT jmsq.redrive('sub.DLQ')") == 2
    assert drain(conn) == ["a", "b"]
    assert len(warnings) == 1


CHANGES_ELSEWHERE = [
    "SELECT jmsq.send('new', 'x')",
    "SELECT jmsq.configure('new', max_deliveries => 3)",
    "SELECT jmsq.pause('new')",
    "SELECT jmsq.drop('new', force => true)",
    "SELECT jmsq.create_topic('new')",
    "SELECT jmsq.drop(jmsq.create_temporary_queue())",
    "SELECT jmsq.subscribe('u'), jmsq.subscribe('u.#', 'other', shared => false)",
    "SELECT jmsq.detach('other'), jmsq.unsubscribe('other')",
    "SELECT jmsq.configure('s8', max_deliveries => 3)",
    "SELECT jmsq.configure('t', default_ttl_ms => 0, dedupe_window_ms => 1000)",
]


@pytest.mark.parametrize("count", [2000, 20000])
def test_a_selective_publish_costs_the_same_after_other_destinations_change(conn, connect, count):
    selected = """SELECT jmsq.publish('t', 'x', properties => '{"n": 7}')"""
    # A vacuum that changes the table's size does make connections read it again.
    for table in ("destination", "creator"):
        conn.execute(f"ALTER TABLE jmsq.{table} SET (autovacuum_enabled = off)")
    conn.execute(
        "SELECT count(jmsq.subscribe('t', 's' || n, selector => 'n = ' || n))"
        f" FROM generate_series(1, {count}) n"
    )
    admin = connect()
    conn.execute(f"{selected}; {selected}")
    plain = buffers_touched(conn, selected)
    for change in CHANGES_ELSEWHERE:
        admin.execute(change)
        assert buffers_touched(conn, selected) <= max(3 * plain, 30), change
    assert len(drain(conn, "s7")) == 3 + len(CHANGES_ELSEWHERE)


@pytest.mark.parametrize(
    "undo", ["ROLLBACK", "ROLLBACK TO s; COMMIT", "PREPARE TRANSACTION 'p'"], ids=str.lower
)
def test_a_connection_forgets_a_destination_whose_creation_it_gave_up(conn, undo):
    conn.execute("BEGIN; SAVEPOINT s; SELECT jmsq.send('t', 'x'), jmsq.send('t', 'y')")
    conn.execute(undo)
    if undo.startswith("PREPARE"):
        conn.execute("ROLLBACK PREPARED 'p'")
    assert scalar(conn, "SELECT jmsq.create_topic('t')")


def test_a_publishers_memory_is_level_while_subscriptions_come_and_go(conn):
    conn.execute(
        """DO $$ BEGIN FOR n IN 1..500 LOOP
               PERFORM jmsq.subscribe('t', 's' || n, selector => 'FALSE');
               PERFORM jmsq.publish('t', 'x'), jmsq.unsubscribe('s' || n);
               COMMIT;
           END LOOP; END $$"""
    )
    used = """SELECT sum(used_bytes) FROM pg_backend_memory_contexts
               WHERE 'jmsq destinations' IN (name, ident)"""
    assert 0 < scalar(conn, used) < 50_000
