"""Input as people type it works, or the error says what to do."""

from datetime import timedelta

from helpers.support import column, raises_sqlstate, rows, scalar


def warnings_of(conn, query):
    seen = []

    def note(notice):
        seen.append(f"{notice.message_primary} {notice.message_hint}")

    conn.add_notice_handler(note)
    conn.execute(query)
    conn.remove_notice_handler(note)
    return seen


def test_settling_a_null_receipt_says_that_the_message_is_gone(conn):
    for call in (
        *("release(NULL)", "reject(NULL)", "ack(NULL)", "ack(NULL, true)", "extend(NULL, 1000)"),
        "ack_batch(ARRAY[NULL])",
    ):
        for hint in ("already gone", "lease_ms"):
            with raises_sqlstate("22023", "receipt is NULL", hint):
                conn.execute(f"SELECT jmsq.{call}")


def test_keywords_may_be_written_with_spaces_or_hyphens(conn):
    conn.execute("SELECT jmsq.send('q', 'x'); SELECT jmsq.receive('q', lease_ms => 60000)")
    for state in ("in flight", "In-Flight", " inflight", "IN_FLIGHT"):
        assert column(conn, "SELECT body FROM jmsq.browse('q', state => %s)", [state]) == ["x"]
    conn.execute("SET jmsq.default_ack_mode = 'dups ok'")
    conn.execute("SELECT jmsq.receive('q', ack_mode => 'DUPS-OK')")
    with raises_sqlstate("22023"):
        conn.execute("SELECT jmsq.browse('q', state => 'in')")


def test_durations_in_settings_take_units_before_and_after_the_first_call(conn):
    for threshold, ttl, days in (("3s", "40d", 40), ("3000", " 24 h", 1)):
        conn.execute(f"SET jmsq.health_threshold_ms = '{threshold}'")
        conn.execute(f"SET jmsq.default_ttl_ms = '{ttl}'")
        conn.execute("SELECT jmsq.send('q', 'x'), jmsq.health()")
        assert scalar(conn, "SHOW jmsq.health_threshold_ms") == "3000"
        assert scalar(conn, "SHOW jmsq.default_ttl_ms") == str(days * 86400000)
        assert scalar(conn, "SELECT expires_at - sent_at FROM jmsq.receive('q')") == timedelta(days)
    with raises_sqlstate("22023", hint="units"):
        conn.execute("SET jmsq.default_ttl_ms = 'soon'")


def test_another_spelling_of_a_dead_letter_queue_is_pointed_out(conn):
    conn.execute("SELECT jmsq.create_queue('webhooks')")
    for call in ("browse('webhooks.dlq')", "history('webhooks.Dlq')", "redrive('webhooks_dlq')"):
        with raises_sqlstate("JQ001", hint='"webhooks.DLQ"'):
            conn.execute(f"SELECT jmsq.{call}")
    for call in ("receive('webhooks.dlq')", "browse('DLQ.webhooks')"):
        [warning] = warnings_of(conn, f"SELECT jmsq.{call}")
        assert '"webhooks.DLQ"' in warning

    conn.execute("SELECT jmsq.configure('mail', dead_letter_queue => 'mail.dlq')")
    assert warnings_of(conn, "SELECT jmsq.browse('mail.dlq'), jmsq.browse('other.dlq')") == []


def test_a_queue_where_a_topic_was_meant_comes_with_the_remedy(conn):
    conn.execute("SELECT jmsq.configure('news', retention_ms => 1000)")
    remedy = "jmsq.drop('news') and jmsq.create_topic('news')"
    for call in ("publish('news', 'x')", "subscribe('news', 's')", "create_topic('news')"):
        with raises_sqlstate("JQ001", "is a queue", remedy):
            conn.execute(f"SELECT jmsq.{call}")


def test_history_says_when_it_leaves_events_out(conn):
    conn.execute("SELECT jmsq.create_topic('t'), jmsq.configure('t', retention_ms => 3600000)")
    conn.execute("SELECT jmsq.send_batch('t', array_fill(1, ARRAY[1000]))")
    query = "SELECT count(*) FROM jmsq.history('t', since => '-infinity'{})"
    assert warnings_of(conn, query.format("")) == []
    conn.execute("SELECT jmsq.publish('t', 1)")
    for _ in range(2):
        [warning] = warnings_of(conn, query.format(""))
        assert "more than 1000" in warning and "max_rows" in warning
    assert scalar(conn, query.format("")) == 1000
    assert warnings_of(conn, query.format(", max_rows => 5")) == []


def test_no_bulk_call_acts_on_a_selector_that_purge_refuses(conn):
    conn.execute(
        """SELECT jmsq.configure('q', retention_ms => 60000, redelivery_delay_ms => 60000);
           SELECT jmsq.send_batch('q', ARRAY['a', 'b', 'c', 'd', 'e'], correlation_id => 'c-7');
           SELECT jmsq.reject(receipt) FROM jmsq.receive('q', lease_ms => 60000);
           SELECT jmsq.release(receipt) FROM jmsq.receive('q', lease_ms => 60000);
           SELECT jmsq.receive('q', lease_ms => 60000);
           SELECT jmsq.receive('q')"""
    )
    counts = "SELECT name, ready, delayed, in_flight FROM jmsq.stats ORDER BY 1"
    before = rows(conn, counts)
    for call in (
        *("move('q', 'other', %s)", "redrive('q.DLQ', %s)", "reclaim('q', %s)"),
        *("retry_now('q', %s)", "replay('q', 'other', '-infinity', NULL, %s)"),
    ):
        for selector in ("correlation_id IS NULL", "'region' <> 'EU'"):
            with raises_sqlstate("JQ002"):
                conn.execute(f"SELECT jmsq.{call}", [selector])
    assert rows(conn, counts) == before
    assert scalar(conn, "SELECT jmsq.move('q', 'other', '`correlation_id` IS NULL')") == 2
