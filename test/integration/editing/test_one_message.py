"""cancel, reschedule, amend and explain act on one message, found by its id."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from helpers.consumers import HOUR_MS, PROMPTLY, browse, drain, lease, start_waiting
from helpers.support import (
    SOAK,
    buffers_touched,
    column,
    execute_in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until,
    wait_until_blocked,
)

EDITS = ["cancel(%s, %s)", "reschedule(%s, %s, priority => 9)", "amend(%s, %s, 'new')"]
each_edit = pytest.mark.parametrize("call", EDITS, ids=lambda call: call.split("(")[0])


def send(conn, body="old", options="", queue="q"):
    return scalar(conn, f"SELECT jmsq.send(%s, %s::text {options})", [queue, body])


def edit(conn, call, id, queue="q"):
    return scalar(conn, f"SELECT jmsq.{call}", [queue, id])


def explain(conn, id):
    (row,) = rows(conn, "SELECT * FROM jmsq.explain('q', %s)", [id])
    return row


@each_edit
def test_a_waiting_message_can_be_edited_and_one_in_flight_or_gone_cannot(conn, connect, call):
    assert edit(conn, call, send(conn, options=", delay_ms => 60000")) is True
    assert edit(conn, call, send(conn, options=", persistent => false")) is True
    conn.execute("SELECT jmsq.purge('q')")

    id = send(conn)
    receipt = lease(conn)
    assert edit(conn, call, id) is False
    conn.execute("SELECT jmsq.release(%s)", [receipt])
    with connect().transaction() as receiver:
        assert drain(receiver.connection) == [("old", 2)]
        assert edit(conn, call, id) is False
    assert edit(conn, call, id) is False
    assert edit(conn, call, send(conn, queue="other")) is False
    assert browse(conn, "other") == ["old"]


@each_edit
def test_a_rollback_undoes_an_edit(conn, call):
    id = send(conn)
    before = rows(conn, "SELECT * FROM jmsq.browse('q')")
    with conn.transaction(force_rollback=True):
        assert edit(conn, call, id)
    assert rows(conn, "SELECT * FROM jmsq.browse('q')") == before
    assert drain(conn) == [("old", 1)]


@each_edit
def test_a_sender_edits_only_its_own_messages(conn, connect, make_role, call):
    sender, manager, reader = make_role(), make_role(), make_role()
    for role, rights in (sender, "send"), (manager, "manage"), (reader, "receive, browse"):
        conn.execute("SELECT jmsq.grant('q', %s, %s)", [role, rights])
    foreign = send(conn)
    for role in sender, reader:
        with raises_sqlstate("42501", hint="manage"):
            edit(connect(user=role), call, foreign)
    assert edit(connect(user=manager), call, foreign)
    as_sender = connect(user=sender)
    assert edit(as_sender, call, send(as_sender))
    with raises_sqlstate("42501"):
        explain(as_sender, foreign)


@each_edit
def test_an_edit_waits_for_another_and_then_finds_the_new_row(conn, connect, call):
    id = send(conn)
    second = connect()
    with connect().transaction() as first:
        edit(first.connection, "reschedule(%s, %s, delay_ms => 60000)", id)
        result = execute_in_background(second, f"SELECT jmsq.{call}", ["q", id])
        wait_until_blocked(conn, second.info.backend_pid, "Lock")
    assert result.result(PROMPTLY) == [(True,)]
    assert len(browse(conn)) == ("cancel" not in call)


@each_edit
def test_an_expired_message_is_gone(conn, call):
    id = send(conn, options=", ttl_ms => 1")
    wait_until(lambda: browse(conn) == [])
    assert edit(conn, call, id) is False
    assert rows(conn, "SELECT * FROM jmsq.explain('q', %s)", [id]) == []


def test_cancel_frees_the_dedupe_key_and_purge_does_not(conn):
    first = send(conn, options=", dedupe_key => 'k'")
    assert edit(conn, "cancel(%s, %s)", first)
    second = send(conn, "again", ", dedupe_key => 'k'")
    assert second != first and browse(conn) == ["again"]
    conn.execute("SELECT jmsq.purge('q')")
    assert send(conn, options=", dedupe_key => 'k'") == second


@pytest.mark.parametrize("place", ["q.DLQ", "elsewhere"])
@pytest.mark.parametrize("is_published", [True, False])
def test_cancelling_a_moved_message_frees_its_key_unless_it_is_one_copy(conn, place, is_published):
    sent_to = "t" if is_published else "q"
    if is_published:
        conn.execute("SELECT jmsq.subscribe('t', 'q'), jmsq.subscribe('t', 'other')")
    id = send(conn, options=", dedupe_key => 'k'", queue=sent_to)
    if place == "q.DLQ":
        conn.execute("SELECT jmsq.reject(%s)", [lease(conn)])
    else:
        conn.execute("SELECT jmsq.move('q', 'elsewhere')")
    assert edit(conn, "cancel(%s, %s)", id, place)
    assert (send(conn, options=", dedupe_key => 'k'", queue=sent_to) == id) == is_published


def test_cancelling_a_groups_front_lets_the_next_go(conn, connect):
    front = send(conn, "front", ", group_id => 'g', delay_ms => 3600000")
    send(conn, "next", ", group_id => 'g'")
    waiter = start_waiting(conn, connect())
    edit(conn, "cancel(%s, %s)", front)
    assert waiter.result(PROMPTLY) == [("next",)]


def test_retry_now_wakes_a_waiter_and_keeps_the_count(conn, connect):
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => %s)", [HOUR_MS])
    id = send(conn)
    with conn.transaction(force_rollback=True):
        drain(conn)
    query = "SELECT id, delivery_count FROM jmsq.receive('q', -1)"
    waiter = start_waiting(conn, connect(), query)
    assert edit(conn, "reschedule(%s, %s, delay_ms => 0)", id)
    assert waiter.result(PROMPTLY) == [(id, 2)]


def test_reschedule_changes_only_what_it_names(conn):
    send(conn, "first")
    id = send(conn, "late", ", delay_ms => 60000, ttl_ms => 9000000, type => 't'")
    query = "SELECT to_jsonb(m) FROM jmsq.browse('q', state => 'delayed') m"
    before = scalar(conn, query)
    edit(conn, "reschedule(%s, %s, priority => 9)", id)
    assert scalar(conn, query) == before | {"priority": 9}

    edit(conn, "reschedule(%s, %s, deliver_at => now() + interval '2 h')", id)
    after = scalar(conn, query)
    assert after["deliver_at"] > before["deliver_at"]
    assert after == before | {"priority": 9, "deliver_at": after["deliver_at"]}

    edit(conn, "reschedule(%s, %s, deliver_at => '2001-01-01')", id)
    assert drain(conn) == [("late", 1), ("first", 1)]


@pytest.mark.parametrize("body", ["'text'", "'bytes'::bytea", "'[1]'::jsonb"])
def test_an_amend_can_name_the_properties_alone(conn, body):
    id = scalar(conn, f"SELECT jmsq.send('q', {body})")
    look = "SELECT body, body_bytes, body_type, properties FROM jmsq.browse('q')"
    [before] = rows(conn, look)
    assert edit(conn, """amend(%s, %s, properties => '{"a": 1}')""", id)
    assert rows(conn, look) == [(*before[:3], {"a": 1})]


def test_an_amended_dead_letter_keeps_its_way_home(conn):
    id = send(conn, "twelve", """, properties => '{"a": 1, "b": 2}'""")
    conn.execute("SELECT jmsq.reject(%s, 'not a number')", [lease(conn)])
    assert edit(conn, """amend(%s, %s, 12, '{"a": 3, "JMS_jmsq_reason": "x"}')""", id, "q.DLQ")
    properties = scalar(conn, "SELECT properties FROM jmsq.browse('q.DLQ')")
    assert properties["JMS_jmsq_reason"] == "rejected"
    assert scalar(conn, "SELECT jmsq.redrive('q.DLQ')") == 1
    received = rows(conn, "SELECT id, body, properties FROM jmsq.receive('q')")
    assert received == [(id, "12", {"a": 3})]


@pytest.mark.parametrize(
    "sent, amendment, expected",
    [
        ("'a'", "'b'::bytea", (None, b"b", "bytes")),
        ("'a'", "'[1]'::jsonb", ("[1]", None, "object")),
        ("'{}'::jsonb", "'plain'", ("plain", None, "text")),
        ("'{}'::jsonb, body_type => 'map'", """'{"a": 1}'::jsonb""", ('{"a": 1}', None, "map")),
        ("'{}'::jsonb", "'[1]'", ("[1]", None, "object")),
        ("'[]', body_type => 'stream'", "'[1]'", ("[1]", None, "stream")),
        ("'[]', body_type => 'stream'", "'[1'", ("[1", None, "text")),
        ("'a'", "'[1]'", ("[1]", None, "text")),
        ("'kept'", "NULL, '{}'", ("kept", None, "text")),
    ],
)
def test_an_amended_body_has_the_type_that_fits(conn, sent, amendment, expected):
    id = scalar(conn, f"SELECT jmsq.send('q', {sent})")
    edit(conn, f"amend(%s, %s, {amendment})", id)
    assert rows(conn, "SELECT body, body_bytes, body_type FROM jmsq.receive('q')") == [expected]


def test_explain_says_that_a_message_will_expire_first(conn):
    id = send(conn, options=f", ttl_ms => {HOUR_MS}")
    conn.execute("SELECT jmsq.release(%s, %s)", [lease(conn), 2 * HOUR_MS])
    _, obstacle, _, detail = explain(conn, id)
    assert obstacle == "retry" and "expires before that" in detail
    edit(conn, "reschedule(%s, %s, delay_ms => 600000)", id)
    assert "expires" not in explain(conn, id)[3]


def test_explain_sees_past_an_old_snapshot(conn, connect):
    id = send(conn)
    conn.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    assert drain(connect()) == [("old", 1)]
    assert rows(conn, "SELECT * FROM jmsq.explain('q', %s)", [id]) == []
    conn.execute("ROLLBACK")


def test_on_a_topic_an_edit_reaches_every_waiting_copy(conn):
    for name in "qbc":
        conn.execute("SELECT jmsq.subscribe('t', %s)", [name])
    id = send(conn, options=", dedupe_key => 'k'", queue="t")
    receipt = lease(conn)
    assert edit(conn, "amend(%s, %s, 'new')", id, "t")
    assert [browse(conn, name) for name in "qbc"] == [["old"], ["new"], ["new"]]
    obstacles = column(conn, "SELECT obstacle FROM jmsq.explain('t', %s) ORDER BY 1", [id])
    assert obstacles == ["holder", None, None]

    assert edit(conn, "cancel(%s, %s)", id, "b")
    assert send(conn, options=", dedupe_key => 'k'", queue="t") == id
    assert edit(conn, "cancel(%s, %s)", id, "t")
    assert [browse(conn, name) for name in "qbc"] == [["old"], [], []]
    assert scalar(conn, "SELECT jmsq.ack(%s)", [receipt])
    assert send(conn, options=", dedupe_key => 'k'", queue="t") != id


@pytest.mark.parametrize(
    "call, sqlstate",
    [
        ("cancel('q', NULL)", "22023"),
        ("cancel('unknown', 1)", "JQ001"),
        ("reschedule('q', 1)", "22023"),
        ("reschedule('q', 1, delay_ms => -1)", "22023"),
        ("reschedule('q', 1, 5, now())", "22023"),
        ("reschedule('q', 1, deliver_at => 'infinity')", "22023"),
        ("reschedule('q', 1, priority => 10)", "22023"),
        ("amend('q', 1, 'x', '[]')", "JQ003"),
        ("explain('a*', 1)", "JQ001"),
    ],
)
def test_a_bad_argument_changes_nothing(conn, call, sqlstate):
    assert send(conn) == 1
    with raises_sqlstate(sqlstate):
        conn.execute(f"SELECT jmsq.{call}")
    assert drain(conn) == [("old", 1)]


def test_explain_names_each_obstacle(conn, connect):
    now = scalar(conn, "SELECT clock_timestamp()")
    state, obstacle, until, _ = explain(conn, send(conn, options=", delay_ms => 600000"))
    assert (state, obstacle) == ("delayed", "delay") and until >= now + timedelta(minutes=10)

    front, behind = (send(conn, options=", group_id => 'g'") for _ in range(2))
    assert explain(conn, front)[:3] == ("ready", None, None)
    assert explain(conn, behind)[:3] == ("ready", "group", None)
    assert f"message {front}" in explain(conn, behind)[3]

    holder = connect()
    with holder.transaction(force_rollback=True):
        holder.execute("SELECT jmsq.receive('q')")
        assert explain(conn, front)[:3] == ("in_flight", "holder", None)
        assert str(holder.info.backend_pid) in explain(conn, front)[3]

    query = "SELECT receipt, lease_expires_at FROM jmsq.receive('q', lease_ms => 600000)"
    ((receipt, end),) = rows(holder, query)
    assert explain(conn, front)[:3] == ("in_flight", "holder", end)
    assert explain(conn, behind)[:3] == ("ready", "group", end)

    conn.execute("SELECT jmsq.release(%s, 600000, 'the bank is down')", [receipt])
    state, obstacle, until, detail = explain(conn, front)
    assert (state, obstacle) == ("delayed", "retry") and "the bank is down" in detail
    assert explain(conn, behind)[1:3] == ("group", until)

    plain = send(conn)
    conn.execute("SELECT jmsq.pause('q')")
    assert explain(conn, plain)[:3] == ("ready", "paused", None)


def test_against_receives_and_other_edits_exactly_one_side_wins(conn, connect):
    ids = column(conn, "SELECT jmsq.send_batch('q', array_fill('m'::text, ARRAY[400]))")

    def receive(client):
        taken = []
        while found := rows(client, "SELECT id, receipt FROM jmsq.receive('q', lease_ms => 99999)"):
            assert scalar(client, "SELECT jmsq.ack(%s)", [found[0][1]])
            taken.append(found[0][0])
        return taken

    def cancel(client):
        return [id for id in ids if random.random() < 0.5 and edit(client, EDITS[0], id)]

    def rewrite(client):
        for id in ids:
            edit(client, random.choice(EDITS[1:]), id)
        return []

    with ThreadPoolExecutor(6) as pool:
        runs = [pool.submit(job, connect()) for job in (receive, cancel, rewrite) * 2]
        ended = [id for run in runs for id in run.result()]
    assert sorted(ended + receive(conn)) == ids


def test_finding_a_message_by_id_costs_little_at_any_depth(conn):
    depth = 1_000_000 if SOAK else 100_000
    fill = f"SELECT count(*) FROM jmsq.send_batch('q', array_fill('m'::text, ARRAY[{depth}]))"
    conn.execute(fill)
    selector = "$$JMSMessageID = 'ID:{}'$$"
    calls = [
        "jmsq.explain('q', {})",
        f"jmsq.browse('q', {selector})",
        f"jmsq.receive('q', 0, {selector})",
        f"jmsq.purge('q', {selector})",
        *(f"jmsq.{call}".replace("%s, %s", "'q', {}") for call in EDITS),
    ]
    for number, call in enumerate(calls):
        first = depth // 2 + 100 * number
        costs = [buffers_touched(conn, "SELECT * FROM " + call.format(first + n)) for n in range(5)]
        print(call, costs)
        assert 0 < sorted(costs)[2] <= 30
    assert scalar(conn, "SELECT ready FROM jmsq.stats") == depth - 15


def test_ms_turns_an_interval_into_milliseconds(conn):
    query = "SELECT jmsq.ms('5 min'), jmsq.ms('1 day 0.25 s'), jmsq.ms(NULL)"
    assert rows(conn, query) == [(300_000, 86_400_250, None)]


def test_the_settings_view_has_every_argument_of_configure(conn, connect, make_role):
    given = {"rate": 5, "redelivery_delay_ms": 7, "redelivery_jitter": 0.2, "tenant_property": "'"}
    arguments = ", ".join(f"{name} => %({name})s" for name in given)
    conn.execute(f"SELECT jmsq.configure('q', {arguments})", given)
    shown = dict(rows(conn, "SELECT setting, value FROM jmsq.settings WHERE destination = 'q'"))
    names = scalar(conn, "SELECT proargnames FROM pg_proc WHERE oid = 'jmsq.configure'::regproc")
    assert list(shown) == names[1:]
    assert [shown[name] for name in given] == list(map(str, given.values()))
    assert (shown["max_deliveries"], shown["rate_period_ms"]) == ("10", "1000")
    assert rows(connect(user=make_role()), "SELECT * FROM jmsq.settings") == []
