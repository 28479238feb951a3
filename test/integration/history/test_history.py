"""jmsq.history shows what became of messages, for as long as the retention says and no longer."""

import pytest

from helpers.support import buffers_touched, column, raises_sqlstate, rows, scalar, wait_until

HOUR = 3_600_000
LARGE = "SELECT string_agg(md5(n::text), '') FROM generate_series(1, 9000) n"
STORED = "SELECT (SELECT count(*) FROM jmsq.event) + (SELECT count(*) FROM jmsq.event_unlogged)"


def keep(conn, name="q", ms=HOUR):
    conn.execute("SELECT jmsq.configure(%s, retention_ms => %s)", [name, ms])


def consume(conn, count, name="q"):
    """Send and acknowledge the bodies 1 to count."""
    bodies = [str(n + 1) for n in range(count)]
    conn.execute("SELECT jmsq.send_batch(%s, %s::text[])", [name, bodies])
    for _ in range(0, count, 1000):
        conn.execute("SELECT count(*) FROM jmsq.receive(%s, max_messages => 1000)", [name])


def lease(conn):
    return scalar(conn, "SELECT receipt FROM jmsq.receive('q', lease_ms => 60000)")


def bodies(conn, arguments="'q'"):
    return column(conn, f"SELECT body FROM jmsq.history({arguments})")


def story(conn, name="q"):
    return rows(conn, "SELECT event, body, delivery_count, detail FROM jmsq.history(%s)", [name])


def test_each_outcome_is_an_event(conn):
    keep(conn)
    conn.execute("SELECT jmsq.send('q', 'retried')")
    conn.execute("SELECT jmsq.release(%s)", [lease(conn)])
    conn.execute("SELECT jmsq.release(%s, reason => 'timed out')", [lease(conn)])
    receipt = lease(conn)
    conn.execute("SELECT jmsq.extend(%s, 60000)", [receipt])
    conn.execute("SELECT jmsq.ack(%s)", [receipt])
    conn.execute("SELECT jmsq.send('q', 'bad')")
    conn.execute("SELECT jmsq.reject(%s, 'no such account')", [lease(conn)])
    conn.execute("SELECT jmsq.send('q', 'unwanted'), jmsq.purge('q')")
    conn.execute("SELECT jmsq.send('q', 'misplaced'), jmsq.move('q', 'other')")
    conn.execute("SELECT jmsq.send('q', 'late', ttl_ms => 1)")
    wait_until(lambda: len(story(conn)) == 7, what="the expiry")
    assert [event[:3] for event in story(conn)] == [
        ("released", "retried", 1),
        ("released", "retried", 2),
        ("acknowledged", "retried", 3),
        ("dead_lettered", "bad", 1),
        ("purged", "unwanted", 0),
        ("moved", "misplaced", 0),
        ("expired", "late", 0),
    ]
    details = [event[3] for event in story(conn)]
    assert (details[1], details[3], details[5]) == ("timed out", "no such account", "other")


def test_a_dead_letter_says_why_and_keeps_its_large_body(conn):
    keep(conn)
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
    large = scalar(conn, LARGE)
    conn.execute("SELECT jmsq.send('q', %s::text)", [large])
    conn.execute("SELECT jmsq.receive('q', lease_ms => 1)")
    wait_until(lambda: story(conn), what="the dead letter")
    conn.execute("SELECT jmsq.purge('q.DLQ')")
    conn.execute("VACUUM")
    [(event, body, count, detail)] = story(conn)
    assert (event, body, count) == ("dead_lettered", large, 1) and "lease" in detail


def test_a_cancel_and_a_replacement_are_events_and_a_mending_is_none(conn):
    keep(conn)
    conn.execute("SELECT jmsq.configure('q', last_value_property => 'k')")
    send = """SELECT jmsq.send('q', %s::text, properties => '{"k": 1}')"""
    conn.execute(send, ["first"])
    last = scalar(conn, send, ["second"])
    conn.execute("SELECT jmsq.amend('q', %s, 'mended'::text)", [last])
    conn.execute("SELECT jmsq.reschedule('q', %s, delay_ms => 60000)", [last])
    conn.execute("SELECT jmsq.cancel('q', %s)", [last])
    assert [event[:2] for event in story(conn)] == [("replaced", "first"), ("cancelled", "mended")]


def test_an_event_has_the_message_and_the_role(conn, connect, make_role):
    role = make_role()
    conn.execute("SELECT jmsq.grant('q', %s, 'receive')", [role])
    keep(conn)
    conn.execute(
        """SELECT jmsq.send('q', '\\x00ff'::bytea, properties => '{"n": 1}', correlation_id => 'c',
                            type => 't', group_id => 'g')"""
    )
    columns = "body, body_bytes, body_type, properties, correlation_id, type, group_id, sent_at"
    [message] = rows(connect(user=role), f"SELECT id, {columns} FROM jmsq.receive('q')")
    events = rows(conn, f"SELECT actor, at > sent_at, message_id, {columns} FROM jmsq.history('q')")
    assert events == [(role, True, *message)]


def test_a_topic_records_each_publish_once_and_a_subscription_its_own_copy(conn):
    conn.execute("SELECT jmsq.subscribe('t', name) FROM unnest('{a, b}'::text[]) name")
    keep(conn, "t")
    keep(conn, "a")
    large = scalar(conn, LARGE)
    for _ in range(2):
        conn.execute("SELECT jmsq.publish('t', %s::text, dedupe_key => 'k')", [large])
    conn.execute("SELECT FROM jmsq.receive('a') a, jmsq.receive('b') b")
    conn.execute("SELECT jmsq.maintain()")
    conn.execute("VACUUM")
    assert story(conn, "t") == [("published", large, 0, None)]
    assert story(conn, "a") == [("acknowledged", large, 1, None)]
    assert story(conn, "b") == []


def test_an_event_rolls_back_with_what_it_records(conn, connect):
    keep(conn)
    conn.execute("SELECT jmsq.send('q', 'x')")
    with conn.transaction():
        with conn.transaction(force_rollback=True):
            conn.execute("SELECT jmsq.receive('q')")
            assert bodies(conn) == ["x"]
        assert bodies(conn) == []
        conn.execute("SELECT jmsq.receive('q')")
        assert bodies(connect()) == []
    assert story(conn) == [("acknowledged", "x", 2, None)]


def test_the_arguments_choose_among_events_of_either_durability(conn):
    keep(conn)
    ids = column(
        conn,
        """SELECT jmsq.send('q', n, persistent => n % 2 = 0,
                            properties => jsonb_build_object('n', n))
             FROM generate_series(1, 300) n""",
    )
    conn.execute("SELECT jmsq.receive('q', max_messages => 300)")
    assert bodies(conn) == [str(n) for n in range(1, 301)]
    assert bodies(conn, "'q', max_rows => 3") == ["298", "299", "300"]
    assert bodies(conn, "'q', selector => 'n < 9', max_rows => 3") == ["6", "7", "8"]
    assert bodies(conn, f"'q', {ids[4]}") == ["5"]
    assert bodies(conn, f"'q', {ids[4]}, 'n = 6'") == []
    assert bodies(conn, f"'q', selector => $$JMSMessageID = 'ID:{ids[5]}'$$") == ["6"]
    since = f"(SELECT at FROM jmsq.history('q', {ids[298]}))"
    assert bodies(conn, f"'q', since => {since}") == ["299", "300"]
    assert bodies(conn, f"'q', {ids[4]}, since => {since}") == []
    assert bodies(conn, "'q', since => 'infinity'") == []
    assert len(bodies(conn, "'q', NULL, NULL, NULL, NULL")) == 300


def test_a_lookup_costs_the_same_however_long_the_history_is(conn):
    keep(conn)
    first = scalar(conn, "SELECT jmsq.send('q', 'first')")
    conn.execute("SELECT jmsq.receive('q')")
    queries = [
        f"SELECT * FROM jmsq.history('q', {first})",
        f"SELECT * FROM jmsq.history('q', selector => $$JMSMessageID = 'ID:{first}'$$)",
        "SELECT * FROM jmsq.history('q', max_rows => 10)",
        "SELECT * FROM jmsq.history('q', since => now())",
    ]
    consume(conn, 50_000)
    for query in queries:
        conn.execute(query)
        assert buffers_touched(conn, query) <= 20, query


def test_a_queue_without_retention_records_nothing_and_says_so(conn):
    warnings = []
    conn.add_notice_handler(lambda notice: warnings.append(notice.message_hint))
    consume(conn, 3)
    assert scalar(conn, "SELECT pg_relation_size('jmsq.event')") == 0
    assert bodies(conn) == bodies(conn) == bodies(conn, "'unknown'") == []
    assert len(warnings) == 1 and "retention_ms" in warnings[0]


def test_old_events_are_never_shown_again_even_before_they_are_deleted(conn):
    keep(conn)
    consume(conn, 3)
    with conn.transaction():
        keep(conn, ms=1)
        wait_until(lambda: bodies(conn) == [], what="the events to age")
        keep(conn, ms=8_000_000_000_000_000)
        assert bodies(conn) == []
        consume(conn, 1)
    assert bodies(conn) == ["1"]
    wait_until(lambda: scalar(conn, STORED) == 1, what="the worker to delete the old events")
    assert bodies(conn) == ["1"]


@pytest.mark.parametrize("ending", ["jmsq.drop('q')", "jmsq.configure('q', retention_ms => 0)"])
def test_history_starts_afresh_and_its_space_is_freed(conn, ending):
    keep(conn)
    consume(conn, 3)
    with conn.transaction(force_rollback=True):
        conn.execute(f"SELECT {ending}")
    assert bodies(conn) == ["1", "2", "3"]
    with conn.transaction():
        conn.execute(f"SELECT {ending}")
        keep(conn)
        assert bodies(conn) == []
    consume(conn, 12_000)
    conn.execute(f"SELECT {ending}")
    wait_until(lambda: scalar(conn, STORED) == 0, what="the worker to delete all events")


def test_the_history_of_a_temporary_queue_ends_with_it(conn, connect):
    with connect() as owner:
        name = scalar(owner, "SELECT jmsq.create_temporary_queue()")
        keep(owner, name)
        consume(owner, 2, name)
        assert len(story(owner, name)) == 2
        assert scalar(conn, "SELECT count(*) FROM jmsq.event") == 0
    wait_until(lambda: scalar(conn, STORED) == 0, what="the worker to delete all events")


def test_events_that_a_restore_loads_before_their_queue_are_kept(conn):
    keep(conn)
    consume(conn, 2)
    conn.execute("CREATE TABLE later AS TABLE jmsq.destination; DELETE FROM jmsq.destination")
    conn.execute("SELECT jmsq.maintain()")
    conn.execute("INSERT INTO jmsq.destination TABLE later")
    assert bodies(conn) == ["1", "2"]


def test_space_is_level_over_many_retention_periods(conn):
    keep(conn, ms=1)
    sizes = []
    for _ in range(8):
        consume(conn, 3000)
        wait_until(lambda: conn.execute("SELECT jmsq.maintain()") and scalar(conn, STORED) == 0)
        conn.execute("VACUUM jmsq.event")
        sizes.append(scalar(conn, "SELECT pg_total_relation_size('jmsq.event')"))
    assert sizes[-1] <= 1.5 * sizes[2], sizes


def test_recording_takes_no_predicate_lock(conn):
    conn.execute("SELECT jmsq.subscribe('t', 'q')")
    keep(conn, "t")
    keep(conn)
    conn.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    conn.execute("SELECT jmsq.publish('t', 'x')")
    assert column(conn, "SELECT body FROM jmsq.receive('q')") == ["x"]
    locks = "SELECT relation FROM pg_locks WHERE mode = 'SIReadLock' AND pid = pg_backend_pid()"
    assert column(conn, locks) == []
    conn.execute("COMMIT")


def test_history_takes_the_right_to_browse(conn, connect, make_role):
    role = make_role()
    keep(conn)
    consume(conn, 1)
    conn.execute("SELECT jmsq.grant('q', %s, 'send, receive, manage')", [role])
    other = connect(user=role)
    for query in ("SELECT jmsq.history('q')", "TABLE jmsq.event", "TABLE jmsq.event_unlogged"):
        with raises_sqlstate("42501"):
            other.execute(query)
    conn.execute("SELECT jmsq.grant('q', %s, 'browse')", [role])
    assert bodies(other) == ["1"]


def test_bad_arguments_are_refused(conn):
    with raises_sqlstate("22023", "destination", "required"):
        bodies(conn, "NULL")
    with raises_sqlstate("22023", "max_rows", "1 or more"):
        bodies(conn, "'q', max_rows => 0")
    with raises_sqlstate("JQ002"):
        bodies(conn, "'q', selector => 'a ='")


def test_history_outlasts_a_crash_and_is_on_a_standby_and_in_a_dump(make_cluster):
    primary = make_cluster()
    with primary.connect() as conn:
        keep(conn)
        consume(conn, 3)
        conn.execute("SELECT jmsq.drop('q')")
        keep(conn)
        conn.execute("SELECT jmsq.send('q', 'fleeting', persistent => false), jmsq.purge('q')")
        consume(conn, 2)
        kept = rows(conn, "SELECT * FROM jmsq.history('q')")[1:]
    assert len(kept) == 2
    primary.crash()
    primary.start()
    primary.sql("CREATE DATABASE restored")
    primary.run("psql", "-vON_ERROR_STOP=1", input=primary.run("pg_dump").stdout, dbname="restored")
    standby = make_cluster(standby_of=primary)
    for cluster, name in (primary, "postgres"), (primary, "restored"), (standby, "postgres"):
        with cluster.connect(name) as conn:
            assert rows(conn, "SELECT * FROM jmsq.history('q')") == kept
