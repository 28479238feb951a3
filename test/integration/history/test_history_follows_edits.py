"""What is cancelled, amended or rescheduled on a topic is so for a replay and for `since` too."""

import pytest

from helpers.consumers import PROMPTLY, drain
from helpers.support import (
    column,
    execute_in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until_blocked,
)


@pytest.fixture(autouse=True)
def topic(conn):
    conn.execute("SELECT jmsq.create_topic('t'), jmsq.configure('t', retention_ms => 3600000)")


@pytest.fixture(params=["subscribed", "unrouted"])
def subscription(request, conn):
    if request.param == "subscribed":
        conn.execute("SELECT jmsq.subscribe('t', 'q')")


def publish(conn, body, options=""):
    return scalar(conn, f"SELECT jmsq.publish('t', %s::text {options})", [body])


def delivered_later(conn):
    """The bodies that a replay gives, which a new subscription must get too."""
    count = scalar(conn, "SELECT jmsq.replay('t', 'again', '-infinity')")
    conn.execute("SELECT jmsq.subscribe('t', 'late', since => '-infinity')")
    replayed = [body for body, _ in drain(conn, "again")]
    assert replayed == [body for body, _ in drain(conn, "late")] and count == len(replayed)
    return replayed


@pytest.mark.parametrize("options", ["", ", persistent => false"], ids=["logged", "unlogged"])
def test_a_cancelled_message_is_shown_and_not_sent_again(conn, subscription, options):
    publish(conn, "kept")
    id = publish(conn, "payment", options)
    assert scalar(conn, "SELECT jmsq.cancel('t', %s)", [id]) is True
    assert scalar(conn, "SELECT jmsq.cancel('t', %s)", [id]) is False
    assert scalar(conn, "SELECT jmsq.amend('t', %s, 'revived')", [id]) is False
    events = column(conn, "SELECT event FROM jmsq.history('t', %s)", [id])
    assert delivered_later(conn) == ["kept"]
    assert events == ["published", "cancelled"]


def test_the_body_before_a_redaction_is_gone(conn, subscription):
    id = publish(conn, "card 4111" * 500, """, properties => '{"pin": 1234}'""")
    assert scalar(conn, """SELECT jmsq.amend('t', %s, 'card ****', '{"pin": null}')""", [id])
    assert rows(conn, "SELECT event, body, properties FROM jmsq.history('t')") == [
        ("published", "card ****", {"pin": None})
    ]
    assert delivered_later(conn) == ["card ****"]


@pytest.mark.parametrize("others", [0, 2])
def test_a_redrive_brings_back_nothing_that_was_cancelled_or_redacted(conn, others):
    conn.execute("SELECT jmsq.subscribe('t', 'q' || n) FROM generate_series(0, %s) n", [others])
    payment, card = publish(conn, "payment"), publish(conn, "card 4111" * 500)
    conn.execute(
        "SELECT jmsq.reject(receipt) FROM jmsq.receive('q0', lease_ms => 60000, max_messages => 2)"
    )
    redacted = "card ****" * 500
    assert scalar(conn, "SELECT jmsq.reschedule('t', %s, 0)", [payment]) is (others > 0)
    assert scalar(conn, "SELECT jmsq.cancel('t', %s)", [payment]) is True
    assert scalar(conn, "SELECT jmsq.amend('t', %s, %s::text)", [card, redacted]) is True
    conn.execute("SELECT jmsq.maintain()")
    assert scalar(conn, "SELECT jmsq.redrive('q0.DLQ')") == 1
    assert [body for body, _ in drain(conn, "q0")] == delivered_later(conn) == [redacted]


def test_a_new_subscription_gets_the_new_time_and_priority(conn, subscription):
    id = publish(conn, "m")
    assert scalar(conn, "SELECT jmsq.reschedule('t', %s, 3600000, priority => 9)", [id])
    conn.execute("SELECT jmsq.subscribe('t', 'late', since => '-infinity')")
    late = rows(conn, "SELECT state, priority FROM jmsq.browse('late', state => 'all')")
    assert late == [("delayed", 9)]


def test_an_edit_that_is_undone_too_late_or_for_one_copy_leaves_history_alone(conn):
    conn.execute("SELECT jmsq.subscribe('t', 'q')")
    consumed = publish(conn, "consumed")
    drain(conn)
    assert scalar(conn, "SELECT jmsq.cancel('t', %s)", [consumed]) is False
    id = publish(conn, "one copy")
    with conn.transaction(force_rollback=True):
        assert scalar(conn, "SELECT jmsq.cancel('t', %s)", [id])
    assert scalar(conn, "SELECT jmsq.cancel('q', %s)", [id])
    assert delivered_later(conn) == ["consumed", "one copy"]


@pytest.mark.parametrize("cancels_first", [True, False])
def test_a_cancel_that_races_a_new_subscription_leaves_it_nothing(
    conn, connect, subscription, cancels_first
):
    calls = [
        f"SELECT jmsq.cancel('t', {publish(conn, 'payment')})",
        "SELECT jmsq.subscribe('t', 'late', since => '-infinity')",
    ]
    first, second = calls if cancels_first else reversed(calls)
    other = connect()
    with conn.transaction():
        conn.execute(first)
        waiting = execute_in_background(other, second)
        wait_until_blocked(connect(), other.info.backend_pid, "Lock")
    waiting.result(PROMPTLY)
    assert drain(conn, "late") == []


def test_two_edits_of_what_only_history_has_take_turns(conn, connect):
    id, other = publish(conn, "first"), connect()
    with conn.transaction():
        conn.execute("SELECT jmsq.amend('t', %s, 'second')", [id])
        waiting = execute_in_background(other, "SELECT jmsq.amend('t', %s, 'third')", [id])
        wait_until_blocked(connect(), other.info.backend_pid, "Lock")
    assert waiting.result(PROMPTLY) == [(True,)]
    assert delivered_later(conn) == ["third"]


def test_another_sender_cannot_edit_history(conn, connect, make_role):
    id, role = publish(conn, "mine"), make_role()
    conn.execute("SELECT jmsq.grant('t', %s, 'send')", [role])
    with raises_sqlstate("42501"):
        connect(user=role).execute("SELECT jmsq.cancel('t', %s)", [id])
    assert delivered_later(conn) == ["mine"]
