"""A version of a last value is never delivered after a later one, whichever way it comes back."""

import json

import pytest

from helpers.consumers import PROMPTLY, browse, drain, lease, start_waiting
from helpers.support import (
    buffers_touched,
    column,
    in_background,
    scalar,
    wait_until,
    wait_until_blocked,
)

HOUR = 3_600_000


@pytest.fixture(autouse=True)
def queue(conn):
    conn.execute("SELECT jmsq.configure('q', last_value_property => 'doc')")


def send(conn, body, options="", to="q", doc="a"):
    query = f"SELECT jmsq.send(%s, %s::text, properties => %s {options})"
    return scalar(conn, query, [to, body, json.dumps({"doc": doc})])


def bodies(conn, queue="q"):
    return [body for body, _ in drain(conn, queue)]


def records(conn):
    conn.execute("SELECT jmsq.maintain()")
    both = "TABLE jmsq.retired_value UNION ALL TABLE jmsq.retired_value_unlogged"
    return scalar(conn, f"SELECT count(*) FROM ({both}) r")


def records_after(conn, minutes):
    query = """WITH old AS (DELETE FROM jmsq.retired_value RETURNING *)
               INSERT INTO jmsq.retired_value
               SELECT key, id, first_id, queue, keep_until - span, left_at - span, sent_at
                 FROM old, make_interval(mins => %s) span"""
    with conn.transaction():
        conn.execute(query, [minutes])
        return records(conn)


def away(conn, other, way):
    """Take the first version out of reach. Gives the statement that brings it back on `other`."""
    if way in ("purge", "receive"):
        other.execute(f"BEGIN; SELECT jmsq.{way}('q')")
        return "ROLLBACK"
    if way.startswith("keyed"):
        for name, key in ("aside", "doc"), ("further", "JMSXGroupID"), ("q.DLQ", "doc"):
            conn.execute("SELECT jmsq.configure(%s, last_value_property => %s)", [name, key])
        way = way.split()[1]
    if way == "move":
        conn.execute("SELECT jmsq.move('q', 'aside'), jmsq.move('aside', 'further')")
        return "SELECT jmsq.move('further', 'q')"
    receipt = lease(conn)
    if way == "redrive":
        conn.execute("SELECT jmsq.reject(%s)", [receipt])
    return {
        "release": f"SELECT jmsq.release('{receipt}')",
        "reason": f"SELECT jmsq.release('{receipt}', reason => 'failed')",
        "reclaim": "SELECT jmsq.reclaim('q')",
        "redrive": "SELECT jmsq.redrive('q.DLQ')",
    }[way]


WAYS = ["release", "reason", "reclaim", "purge", "receive", "redrive", "move"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("later", ["", ", persistent => false"], ids=["logged", "unlogged"])
def test_it_stays_away_after_the_later_one_was_consumed(conn, connect, way, later):
    other = connect()
    send(conn, "v1")
    bring_back = away(conn, other, way)
    send(conn, "v2", later)
    assert bodies(conn) == ["v2"] and records(conn) == 1
    other.execute(bring_back)
    assert browse(conn) == bodies(conn) == []
    assert records(conn) == 0
    assert scalar(conn, "SELECT count(*) FROM jmsq.stored_message") == 0


@pytest.mark.parametrize("way", ["keyed move", "keyed redrive"])
def test_it_stays_away_after_it_has_been_a_version_in_another_queue(conn, way):
    send(conn, "v1", ", group_id => 'g'")
    bring_back = away(conn, None, way)
    send(conn, "v2")
    assert bodies(conn) == ["v2"] and records(conn) > 0
    assert scalar(conn, bring_back) == 0 and bodies(conn) == []
    assert records(conn) == 0


@pytest.mark.parametrize("way", ["release", "purge", "redrive"])
@pytest.mark.parametrize("count", [1, 12])
def test_it_stays_away_however_many_pass_it_under_an_old_snapshot(conn, connect, way, count):
    connect().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    other = connect()
    send(conn, "v1")
    bring_back = away(conn, other, way)
    for _ in range(count):
        send(conn, "later")
        assert bodies(conn) == ["later"]
    other.execute(bring_back)
    assert bodies(conn) == []


@pytest.mark.parametrize("call", ["redrive('q.DLQ'", "move('q.DLQ', 'q'"])
def test_only_what_was_sent_back_is_counted(conn, call):
    for doc in "abcd":
        send(conn, f"old {doc}", doc=doc)
        conn.execute("SELECT jmsq.reject(%s)", [lease(conn)])
    for doc in "ac":
        send(conn, f"new {doc}", doc=doc)

    # A loop that ends at 0 must not stop at one that is superseded.
    assert scalar(conn, f"SELECT jmsq.{call}, max_messages => 1)") == 1
    assert scalar(conn, f"SELECT jmsq.{call})") == 1
    assert bodies(conn) == ["new a", "new c", "old b", "old d"]
    assert browse(conn, "q.DLQ") == []


@pytest.mark.parametrize("way", [*WAYS, "keyed move", "keyed redrive"])
def test_the_latest_does_come_back(conn, connect, way):
    other = connect()
    send(conn, "v1")
    assert bodies(conn) == ["v1"]
    send(conn, "v2")
    other.execute(away(conn, other, way))
    assert bodies(conn) == ["v2"]


@pytest.mark.parametrize(
    "ending",
    [
        "jmsq.cancel('q', 2)",
        "jmsq.purge('q')",
        "jmsq.move('q', 'aside')",
        """jmsq.amend('q', 2, NULL::text, '{"doc": "b"}'), jmsq.purge('q')""",
        "jmsq.reject(receipt) FROM jmsq.receive('q', lease_ms => 60000)",
    ],
)
def test_it_does_not_matter_how_the_later_one_went(conn, ending):
    send(conn, "v1")
    receipt = lease(conn)
    send(conn, "v2")
    conn.execute(f"SELECT {ending}")
    conn.execute("SELECT jmsq.release(%s)", [receipt])
    assert bodies(conn) == []


def test_its_release_with_a_delay_does_not_hold_up_its_group(conn, connect):
    send(conn, "v1", ", group_id => 'g'")
    receipt = lease(conn)
    send(conn, "v2", ", group_id => 'g'")
    waiter = start_waiting(conn, connect(), "SELECT jmsq.receive_body('q', -1)")
    conn.execute("SELECT jmsq.release(%s, %s)", [receipt, HOUR])
    assert waiter.result(PROMPTLY) == [("v2",)]


def test_many_values_pass_it_under_an_old_snapshot_at_a_level_cost(conn, connect):
    connect().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    send(conn, "v1")
    receipt = lease(conn)
    costs = []
    for count in 30, 300:
        for _ in range(count):
            send(conn, "later")
            assert bodies(conn) == ["later"]
        send(conn, "later")
        costs.append(buffers_touched(conn, "SELECT * FROM jmsq.receive('q')"))
    assert costs[1] <= costs[0] + 10 and records(conn) == 1
    conn.execute("SELECT jmsq.release(%s)", [receipt])
    assert bodies(conn) == []


def test_a_crash_and_a_dump_keep_it_superseded(make_cluster):
    server = make_cluster()
    with server.connect() as conn:
        conn.execute("SELECT jmsq.configure('q', last_value_property => 'doc')")
        send(conn, "v1")
        conn.execute("SELECT jmsq.reject(%s)", [lease(conn)])
        send(conn, "v2", ", persistent => false")
        assert bodies(conn) == ["v2"]
    server.restart("immediate")
    server.sql("CREATE DATABASE copy")
    server.run("psql", input=server.run("pg_dump").stdout, dbname="copy")
    for name in "postgres", "copy":
        with server.connect(name) as conn:
            conn.execute("SELECT jmsq.maintain(), jmsq.redrive('q.DLQ')")
            assert bodies(conn) == []


def test_values_that_nothing_can_follow_leave_no_record_and_the_worker_clears_the_rest(conn):
    for doc in range(20):
        send(conn, "only", doc=doc)
    assert len(bodies(conn)) == 20
    assert scalar(conn, "SELECT count(*) FROM jmsq.retired_value") == 0

    conn.execute("SELECT jmsq.configure('q', retention_ms => 200)")
    with conn.transaction():
        send(conn, "kept")
        bodies(conn)
        assert scalar(conn, "SELECT count(*) FROM jmsq.retired_value") == 1
    wait_until(lambda: scalar(conn, "SELECT count(*) = 0 FROM jmsq.retired_value"), timeout=90)


def replay(conn, selector="TRUE", source="q"):
    query = "SELECT jmsq.replay(%s, 'q', '-infinity', selector => %s)"
    return scalar(conn, query, [source, selector])


@pytest.fixture
def consumed(conn):
    conn.execute("SELECT jmsq.configure('q', retention_ms => %s)", [HOUR])
    send(conn, "v1")
    assert bodies(conn) == ["v1"]


def test_a_replay_leaves_a_newer_value_alone(conn, consumed):
    send(conn, "v2")
    assert replay(conn) == 0 and bodies(conn) == ["v2"]
    assert replay(conn, "JMSMessageID = 'ID:1'") == 0

    for _ in range(2):
        assert replay(conn, "JMS_jmsq_replay_of IS NULL") == 1
        query = "SELECT body || (properties -> 'JMS_jmsq_replay_of') FROM jmsq.receive('q')"
        assert column(conn, query) == ["v22"]

    conn.execute("SELECT jmsq.drop('q')")
    assert records(conn) == 0


def test_it_stays_superseded_for_as_long_as_it_can_be_replayed(conn):
    send(conn, "v1")
    receipt = lease(conn)
    send(conn, "v2")
    assert bodies(conn) == ["v2"]
    conn.execute("SELECT jmsq.configure('q', retention_ms => %s)", [HOUR])
    conn.execute("SELECT jmsq.ack(%s)", [receipt])
    assert records(conn) > 0 and records_after(conn, 2) == 1
    assert replay(conn) == 0 and bodies(conn) == []


@pytest.mark.parametrize("source, queue_name", [("q", "q"), ("t", "s")])
def test_it_stays_superseded_when_the_retention_is_raised(conn, source, queue_name):
    conn.execute("SELECT jmsq.subscribe('t', 's')")
    conn.execute("SELECT jmsq.configure('s', last_value_property => 'doc')")
    conn.execute("SELECT jmsq.configure(%s, retention_ms => 500)", [source])
    for body in "v1", "v2":
        send(conn, body, to=source)
        assert bodies(conn, queue_name) == [body]
    conn.execute("SELECT jmsq.configure(%s, retention_ms => %s)", [source, HOUR])
    conn.execute("SELECT pg_sleep(0.5)")
    conn.execute("SELECT jmsq.maintain()")
    query = "SELECT jmsq.replay(%s, %s, '-infinity', selector => $$JMSMessageID = 'ID:1'$$)"
    assert scalar(conn, query, [source, queue_name]) == 0

    conn.execute("SELECT jmsq.configure(%s, retention_ms => 1)", [source])
    assert records_after(conn, 1) == 0


def test_a_replay_gives_way_to_a_racing_send(conn, connect, consumed):
    replayer = connect()
    with conn.transaction():
        send(conn, "v2")
        replaying = in_background(replay, replayer)
        wait_until_blocked(connect(), replayer.info.backend_pid, "Lock")
    assert replaying.result(PROMPTLY) == 0 and bodies(conn) == ["v2"]


def test_a_replay_into_a_new_queue_ends_with_the_latest_of_each_value(conn):
    conn.execute("SELECT jmsq.configure('log', retention_ms => %s)", [HOUR])
    for body in "a1", "b1", "a2", "a3":
        send(conn, body, to="log", doc=body[0])
    drain(conn, "log")
    conn.execute("SELECT jmsq.replay('log', 'log', '-infinity', selector => $$doc = 'a'$$)")
    conn.execute("SELECT jmsq.receive('log'), jmsq.purge('log')")  # a1 again, with a high id
    replay(conn, source="log")
    assert bodies(conn) == ["b1", "a3"]


@pytest.mark.parametrize("retention", [0, 1])
@pytest.mark.parametrize("source", ["log", "t"])
def test_a_replay_of_another_history_leaves_out_what_has_been_passed(conn, source, retention):
    conn.execute("SELECT jmsq.create_topic('t')")
    conn.execute("SELECT jmsq.configure(%s, retention_ms => %s)", [source, HOUR])
    conn.execute("SELECT jmsq.configure('q', retention_ms => %s)", [retention])
    send(conn, "a1", to=source), send(conn, "a2")
    send(conn, "b1", doc="b"), send(conn, "b2", to=source, doc="b")
    assert bodies(conn) == ["a2", "b1"]
    drain(conn, "log")
    conn.execute("SELECT jmsq.maintain()")
    assert replay(conn, source=source) == 1 and bodies(conn) == ["b2"]


def test_each_value_keeps_one_record_until_the_longest_retention_has_passed(conn):
    conn.execute("SELECT jmsq.configure('log', retention_ms => %s)", [HOUR])
    for doc in "aaab":
        send(conn, doc, doc=doc)
        assert bodies(conn) == [doc]
    assert records_after(conn, 2) == 2
    assert scalar(conn, "SELECT bool_and(keep_until > now()) FROM jmsq.retired_value")
    assert [records_after(conn, 50), records_after(conn, 9)] == [2, 0]


@pytest.mark.parametrize("key", ["", "doc"])
def test_the_retention_counts_from_when_the_last_earlier_version_is_settled(conn, key):
    query = "SELECT jmsq.configure('aside', retention_ms => %s, last_value_property => %s)"
    conn.execute(query, [HOUR, key])
    send(conn, "v1")
    conn.execute("SELECT jmsq.move('q', 'aside')")
    send(conn, "v2")
    assert bodies(conn) == ["v2"]
    records_after(conn, 120)
    assert bodies(conn, "aside") == ["v1"]
    for minutes in 0, 2, 50:
        records_after(conn, minutes)
        assert replay(conn, source="aside") == 0
    assert records_after(conn, 61) == 0


@pytest.mark.bulky
@pytest.mark.parametrize("has_old_snapshot", [False, True])
@pytest.mark.parametrize("doc", ["1", "n"], ids=["one value", "many"])
def test_records_for_a_history_cost_the_same_each_and_are_deleted(
    make_cluster, doc, has_old_snapshot
):
    server = make_cluster({"max_worker_processes": 0, "autovacuum": "off"})
    with server.connect() as conn, server.connect() as old:
        conn.execute("SELECT jmsq.configure('q', last_value_property => 'doc')")
        conn.execute("SELECT jmsq.configure('log', retention_ms => %s)", [HOUR])
        if has_old_snapshot:
            old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        costs = []
        for first, last in (1, 1000), (1001, 10_000):
            conn.execute(
                f"""DO $$ BEGIN FOR n IN {first}..{last} LOOP
                      PERFORM jmsq.send('q', 'm', properties => jsonb_build_object('doc', {doc}));
                      COMMIT;
                      PERFORM jmsq.receive('q');
                      SET LOCAL synchronous_commit = off;
                      COMMIT;
                    END LOOP; END $$"""
            )
            send(conn, "m", doc=1)
            size = scalar(conn, "SELECT pg_total_relation_size('jmsq.retired_value')")
            costs.append((buffers_touched(conn, "SELECT * FROM jmsq.receive('q')"), size / last))
        assert costs[1][0] <= min(costs[0][0] + 10, 60) and costs[1][1] <= min(costs[0][1], 250)
        old.execute("ROLLBACK")
        assert records_after(conn, 2) == (1 if doc == "1" else 10_000)
        assert records_after(conn, 61) == 0


def test_a_replay_of_a_topic_leaves_out_what_a_subscription_has_passed(conn):
    conn.execute("SELECT jmsq.subscribe('t', 's'), jmsq.configure('t', retention_ms => %s)", [HOUR])
    conn.execute("SELECT jmsq.configure('s', last_value_property => 'doc')")
    send(conn, "v1", to="t"), send(conn, "v2", to="t")
    assert bodies(conn, "s") == ["v2"] and records(conn) == 1
    assert scalar(conn, "SELECT jmsq.replay('t', 's', '-infinity')") == 1
    assert bodies(conn, "s") == ["v2"]


def test_a_message_that_lost_its_value_while_the_setting_was_off_is_not_replaced(conn):
    first = send(conn, "at first about a")
    conn.execute("SELECT jmsq.configure('q', last_value_property => '')")
    conn.execute("""SELECT jmsq.amend('q', %s, 'about b'::text, '{"doc": "b"}')""", [first])
    conn.execute("SELECT jmsq.configure('q', last_value_property => 'doc')")
    send(conn, "about a")
    assert bodies(conn) == ["about b", "about a"]


@pytest.mark.parametrize("first_id", [10**12, 2**63 - 1])
def test_a_replay_from_a_server_with_higher_ids_is_superseded_too(conn, first_id):
    copy = {"body": "v1", "properties": {"doc": "a", "JMS_jmsq_replay_of": first_id}}
    conn.execute(
        "SELECT jmsq.restore('q', ARRAY[jsonb_populate_record(NULL::jmsq.message, %s)])",
        [json.dumps(copy)],
    )
    receipt = lease(conn)
    send(conn, "v2")
    conn.execute("SELECT jmsq.release(%s)", [receipt])
    assert bodies(conn) == ["v2"]
