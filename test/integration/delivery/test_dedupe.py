"""Dedupe keys under concurrent senders, and their removal."""

import pytest

from helpers.support import buffers_touched, column, in_background, scalar, wait_until

KEYS = "SELECT dedupe_key FROM jmsq.dedupe UNION ALL SELECT dedupe_key FROM jmsq.dedupe_unlogged"


def test_racing_senders_store_each_key_once_and_agree_on_its_id(conn, connect):
    def send_all(conn):
        send = "SELECT jmsq.send('q', %(key)s::text, dedupe_key => %(key)s::text)"
        return [column(conn, send, {"key": str(key)})[0] for key in range(100)]

    senders = [in_background(send_all, connect()) for _ in range(4)]
    ids = [sender.result(120) for sender in senders]
    assert ids == [column(conn, "SELECT id FROM jmsq.browse('q') ORDER BY body::int")] * 4


def test_old_keys_are_removed_unasked_and_live_ones_stay(conn):
    conn.execute("SELECT jmsq.send('q', 'x', dedupe_key => 'live')")
    conn.execute("SELECT jmsq.configure('brief', dedupe_window_ms => 50)")
    conn.execute(
        "SELECT jmsq.send('brief', 'x', persistent => i % 2 = 0, dedupe_key => 'old' || i)"
        " FROM generate_series(1, 100) i"
    )
    wait_until(lambda: column(conn, KEYS) == ["live"], what="the old keys to be removed")


@pytest.mark.parametrize("times", [200, 2000])
def test_a_key_that_has_often_expired_costs_no_more_under_an_old_snapshot(conn, connect, times):
    send = "SELECT jmsq.send('q', 'x', dedupe_key => 'k')"
    conn.execute("SELECT jmsq.configure('q', dedupe_window_ms => 1)")
    connect().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    conn.execute(f"{send}; SELECT pg_sleep(0.002)")
    plain = buffers_touched(conn, send)

    conn.execute(f"{send}, pg_sleep(0.001) FROM generate_series(1, {times})")
    assert scalar(conn, "SELECT count(*) FROM jmsq.browse('q')") >= times

    # Nor does a longer window bring the old rows back.
    conn.execute("SELECT jmsq.configure('q', dedupe_window_ms => 3600000), jmsq.send('q', 'x')")
    assert buffers_touched(conn, send) <= max(3 * plain, 30)
    assert scalar(conn, send) == scalar(conn, "SELECT max(id) FROM jmsq.browse('q')")
