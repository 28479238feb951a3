"""Consumers with different selectors on one queue do not get in each other's way."""

from helpers.consumers import PROMPTLY, start_waiting
from helpers.support import column, rows, scalar

SEND = "SELECT jmsq.send('q', %(kind)s::text, type => %(kind)s::text)"


def test_what_a_selector_skips_is_neither_locked_nor_counted(conn, connect):
    conn.execute("SELECT count(*) FROM jmsq.send_batch('q', array_fill('x'::text, ARRAY[5000]))")
    conn.execute(SEND, {"kind": "rare"})
    with conn.transaction():
        assert scalar(conn, "SELECT jmsq.receive_body('q', 0, $$JMSType = 'rare'$$)") == "rare"
        rest = "SELECT count(*), max(delivery_count) FROM jmsq.receive('q', max_messages => 9000)"
        assert rows(connect(), rest) == [(5000, 1)]


def test_a_message_reaches_the_waiter_that_wants_it_behind_those_that_do_not(conn, connect):
    waiting = {}
    for kind in "abcd":
        receive = f"SELECT jmsq.receive_body('q', -1, $$JMSType = '{kind}'$$)"
        waiting[kind] = start_waiting(conn, connect(), receive)

    conn.execute(SEND, {"kind": "unwanted"})
    for kind in "dcba":
        conn.execute(SEND, {"kind": kind})
        assert waiting[kind].result(PROMPTLY) == [(kind,)]
    assert column(conn, "SELECT body FROM jmsq.browse('q', state => 'all')") == ["unwanted"]


def test_a_match_that_commits_late_is_found_by_a_selector_that_has_gone_past(conn, connect):
    receive = "SELECT jmsq.receive_body('q', 0, $$JMSType = 'a'$$)"
    late = connect()
    with late.transaction():
        late.execute("SELECT jmsq.send('q', 'late', type => 'a')")
        for kind in "bab":
            conn.execute(SEND, {"kind": kind})
        assert [scalar(conn, receive) for _ in range(2)] == ["a", None]
    assert scalar(conn, receive) == "late"
