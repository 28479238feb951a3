"""A message is not lost to a time to live that nobody meant for it."""

from datetime import timedelta

import pytest

from helpers.support import raises_sqlstate, rows, scalar

LIFE = "SELECT expires_at - deliver_at FROM jmsq.browse('q', state => 'all')"


@pytest.mark.parametrize(
    "default",
    [
        "SELECT jmsq.configure('q', default_ttl_ms => 60000)",
        "SELECT jmsq.configure('t', default_ttl_ms => 60000)",
        "SET jmsq.default_ttl_ms = 60000",
    ],
)
@pytest.mark.parametrize("when", ["delay_ms => 3600000", "deliver_at => now() + '1 day'"])
def test_a_default_counts_from_when_the_message_is_due(conn, default, when):
    warnings = []
    conn.add_notice_handler(warnings.append)
    conn.execute("SELECT jmsq.subscribe('t', 'q')")
    conn.execute(default)
    conn.execute(f"SELECT jmsq.publish('t', 'm', {when})")
    assert scalar(conn, LIFE) == timedelta(minutes=1) and warnings == []


def test_a_time_in_the_past_does_not_shorten_a_default(conn):
    conn.execute("SELECT jmsq.configure('q', default_ttl_ms => 60000)")
    conn.execute("SELECT jmsq.send('q', 'm', deliver_at => now() - interval '1 day')")
    assert scalar(conn, "SELECT jmsq.receive_body('q')") == "m"


@pytest.mark.parametrize("name", ["q", "t"])
@pytest.mark.parametrize("when", ["delay_ms => 60001", "deliver_at => now() + '1 day'"])
def test_a_reschedule_past_the_expiry_is_refused(conn, name, when):
    conn.execute("SELECT jmsq.subscribe('t', 'lasting'), jmsq.subscribe('t', 'q')")
    conn.execute("SELECT jmsq.configure('q', default_ttl_ms => 60000)")
    id = scalar(conn, "SELECT jmsq.publish('t', 'm')")
    with raises_sqlstate("22023", "expires at", "earlier time"):
        conn.execute(f"SELECT jmsq.reschedule(%s, %s, {when})", [name, id])
    both = "SELECT jmsq.receive_body('q'), jmsq.receive_body('lasting')"
    assert rows(conn, both) == [("m", "m")]
