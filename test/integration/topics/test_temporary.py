"""Temporary queues and topics, request and reply, and DISCARD ALL."""

import pytest

from helpers.connection_endings import ENDINGS, discard_all, transient_rows
from helpers.support import column, execute_in_background, raises_sqlstate, rows, scalar, wait_until

NEW_QUEUE = "SELECT jmsq.create_temporary_queue()"
NEW_TOPIC = "SELECT jmsq.create_temporary_topic()"


def test_a_request_gets_its_reply(conn, connect):
    served = execute_in_background(
        connect(),
        """SELECT jmsq.reply(reply_to, upper(body), 'ID:' || id, '{"status": 200}')
             FROM jmsq.receive('requests', -1)""",
    )
    inbox = scalar(conn, NEW_QUEUE)
    conn.execute("SELECT jmsq.reply(%s, 'stray', 'ID:0')", [inbox])
    request = scalar(conn, "SELECT jmsq.send('requests', 'ping', reply_to => %s)", [inbox])
    replies = rows(
        conn,
        "SELECT id, body, properties FROM jmsq.receive(%s, 60000, %s)",
        [inbox, f"JMSCorrelationID = 'ID:{request}'"],
    )
    assert replies == [(served.result(60)[0][0], "PING", {"status": 200})]


def test_temporary_destinations_have_unique_names_and_create_no_tables(conn):
    relations = scalar(conn, "SELECT count(*) FROM pg_class")
    names = column(conn, f"{NEW_QUEUE} FROM generate_series(1, 100) UNION ALL {NEW_TOPIC}")
    assert len(set(names)) == 101
    assert all(name.startswith("jmsq.") for name in names)
    assert scalar(conn, "SELECT count(*) FROM jmsq.destinations WHERE temporary") == 101
    assert scalar(conn, "SELECT count(*) FROM pg_class") == relations


def test_anyone_may_send_and_only_the_owner_receives(conn, connect, make_role):
    owner, stranger = connect(user=make_role()), connect(user=make_role())
    queue, topic = scalar(owner, NEW_QUEUE), scalar(owner, NEW_TOPIC)
    subscription = scalar(owner, "SELECT jmsq.subscribe(%s)", [topic])
    conn.execute("SELECT jmsq.subscribe('#', 'everything')")
    stranger.execute("SELECT jmsq.send(%s, 'sent'), jmsq.publish(%s, 'published')", [queue, topic])

    for other in (stranger, conn):
        with raises_sqlstate("JQ005"):
            other.execute("SELECT jmsq.receive(%s)", [queue])
        with raises_sqlstate("JQ005"):
            other.execute("SELECT jmsq.subscribe(%s)", [topic])
    assert column(stranger, "SELECT name FROM jmsq.destinations") == []
    assert column(conn, "SELECT body FROM jmsq.browse('everything')") == []
    assert scalar(owner, "SELECT jmsq.receive_body(%s)", [queue]) == "sent"
    assert scalar(owner, "SELECT jmsq.receive_body(%s)", [subscription]) == "published"


@pytest.mark.parametrize("end", ENDINGS)
def test_temporary_destinations_end_with_the_connection_and_leave_no_rows(conn, connect, end):
    owner = connect()
    names = [scalar(owner, NEW_QUEUE), scalar(owner, NEW_TOPIC)]
    owner.execute("SELECT jmsq.subscribe(%s)", [names[1]])
    for name in names:
        conn.execute("SELECT jmsq.send(%s, 'unread', dedupe_key => 'k')", [name])

    end(owner, conn)
    for name in names:
        with raises_sqlstate("JQ001"):
            conn.execute("SELECT jmsq.send(%s, 'late')", [name])
        assert scalar(conn, "SELECT jmsq.reply(%s, 'late')", [name]) is None
    assert column(conn, "SELECT name FROM jmsq.destinations") == []
    wait_until(lambda: transient_rows(conn) == 0, what="the rows to be removed")
    assert scalar(conn, "SELECT count(*) FROM jmsq.stored_message") == 0


def test_a_temporary_queue_goes_with_a_rollback_or_a_drop(conn):
    with conn.transaction(force_rollback=True):
        undone = scalar(conn, NEW_QUEUE)
    dropped = scalar(conn, NEW_QUEUE)
    assert scalar(conn, "SELECT jmsq.drop(%s)", [dropped])
    for name in (undone, dropped):
        with raises_sqlstate("JQ001"):
            conn.execute("SELECT jmsq.send(%s, 'x')", [name])


def test_a_temporary_topic_takes_no_durable_subscription_and_outlasts_its_consumers(conn):
    topic = scalar(conn, NEW_TOPIC)
    with raises_sqlstate("JQ005"):
        conn.execute("SELECT jmsq.subscribe(%s, 'durable')", [topic])
    subscription = scalar(conn, "SELECT jmsq.subscribe(%s)", [topic])
    with raises_sqlstate("JQ005"):
        conn.execute("SELECT jmsq.drop(%s)", [topic])
    conn.execute("SELECT jmsq.unsubscribe(%s)", [subscription])
    assert scalar(conn, "SELECT jmsq.drop(%s)", [topic])


def test_a_temporary_queue_drops_its_dead_letters(conn):
    queue = scalar(conn, NEW_QUEUE)
    conn.execute("SELECT jmsq.send(%s, 'poison')", [queue])
    conn.execute("SELECT jmsq.reject(receipt) FROM jmsq.receive(%s, lease_ms => 60000)", [queue])
    assert rows(conn, "SELECT name, ready, in_flight FROM jmsq.stats") == [(queue, 0, 0)]


def test_a_reply_to_a_named_queue_is_a_send(conn):
    conn.execute("SELECT jmsq.reply('replies', 'pong', 'c')")
    assert rows(conn, "SELECT body, correlation_id FROM jmsq.receive('replies')") == [("pong", "c")]


def test_discard_all_frees_holds_keeps_leases_and_starts_a_new_connection(conn, connect):
    user = connect(prepare_threshold=None)
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['held', 'leased'])")
    user.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    receipt = scalar(user, "SELECT receipt FROM jmsq.receive('q', lease_ms => 3600000)")
    old = scalar(user, NEW_QUEUE)
    with raises_sqlstate("25001"), user.transaction():
        discard_all(user, conn)
    assert column(conn, "SELECT body FROM jmsq.browse('q')") == []

    discard_all(user, conn)
    assert scalar(user, "SELECT jmsq.acknowledge()") == 0
    receive_all = "SELECT body, delivery_count FROM jmsq.receive('q', max_messages => 9)"
    assert rows(conn, receive_all) == [("held", 2)]
    assert scalar(user, "SELECT jmsq.ack(%s)", [receipt])
    with raises_sqlstate("JQ001"):
        user.execute("SELECT jmsq.receive(%s)", [old])

    new = scalar(user, NEW_QUEUE)
    conn.execute("SELECT jmsq.send(%s, 'afresh'), jmsq.maintain()", [new])
    assert scalar(user, "SELECT jmsq.receive_body(%s)", [new]) == "afresh"
