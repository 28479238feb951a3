"""Making, replacing and removing schedules, what they send, and who may do what."""

from datetime import timedelta

import pytest

from helpers.owners import lose_owner
from helpers.schedules import (
    assert_one_each_second,
    end_restore,
    schedule,
    sent_times,
    set_back,
    view_column,
    wait_for_another,
    wait_for_messages,
)
from helpers.support import (
    buffers_touched,
    column,
    in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until,
    wait_until_blocked,
)

HOURLY = "@every 1 hour"
STORED = "SELECT ctid FROM jmsq.stored_schedule"


@pytest.fixture
def make_sender(conn, connect, make_role):
    """make_sender(rights) gives a new role that has them on every name, and its connection."""

    def make(rights="send"):
        role = make_role()
        conn.execute("SELECT jmsq.grant('#', %s, %s)", [role, rights])
        return role, connect(user=role)

    return make


def findings(conn):
    return rows(conn, "SELECT subject, problem FROM jmsq.health() WHERE subject LIKE 'schedule %'")


def wait_for_error(conn, name):
    wait_until(lambda: view_column(conn, name, "last_error"), what=f"{name} to fail")
    return view_column(conn, name, "last_error")


def test_each_time_sends_one_message_as_the_owner(conn, make_sender):
    role, owner = make_sender()
    options = {"priority": 7, "ttl_ms": 600000, "type": "t", "group_id": "g"}
    first = schedule(owner, "ticks", properties='{"a": 1, "JMS_jmsq_schedule": "x"}', **options)
    assert_one_each_second(wait_for_messages(conn, "ticks", 2), first)
    assert view_column(conn, "ticks", "last_at") > first
    assert rows(
        conn,
        """SELECT body, priority, expires_at - sent_at, type, group_id, user_id, persistent,
                  properties - 'JMS_jmsq_scheduled_at', sent_at >= %s
             FROM jmsq.receive('ticks')""",
        [first],
    ) == [
        ("tick", 7, timedelta(minutes=10), "t", "g", role, True)
        + ({"a": 1, "JMS_jmsq_schedule": "ticks"}, True)
    ]


def test_a_body_arrives_as_a_send_would_give_it(conn):
    large = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 5000) n)"
    bodies = ["NULL::text", "'\\x00ff'::bytea", "'{\"a\": 1}'::jsonb", "ROW(1, 'b')", "4.50", large]
    for n, body in enumerate(bodies):
        conn.execute(f"SELECT jmsq.send('q{n}', {body})")
        conn.execute(f"SELECT jmsq.schedule('s{n}', %s, 'q{n}', {body})", [HOURLY])
    set_back(conn, "1 hour")
    for n in range(len(bodies)):
        wait_for_messages(conn, f"q{n}", 2)
        sent, scheduled = rows(conn, f"SELECT body, body_bytes, body_type FROM jmsq.browse('q{n}')")
        assert scheduled == sent


def test_a_schedule_publishes_to_a_topic_that_is_made_later(conn):
    schedule(conn, "news", HOURLY)
    conn.execute("SELECT jmsq.subscribe('news', 'reader')")
    set_back(conn, "1 hour")
    assert len(wait_for_messages(conn, "reader", 1)) == 1


def test_the_same_again_changes_nothing(conn, make_sender):
    role, owner = make_sender()
    first = schedule(owner, "s", HOURLY, timezone="Europe/Paris")
    stored = rows(conn, STORED)
    for caller in (owner, conn):
        assert schedule(caller, "s", "@EVERY 60m", timezone="europe/paris", missed=None) == first
    assert rows(conn, STORED) == stored
    assert rows(owner, "TABLE jmsq.schedules") == [
        ("s", HOURLY, "Europe/Paris", "s", role, first, None, None)
    ]


def test_other_arguments_replace_it(conn):
    first = schedule(conn, "s", HOURLY)
    assert schedule(conn, "s", HOURLY, destination="other") == first
    first = schedule(conn, "s", destination="other")
    assert_one_each_second(wait_for_messages(conn, "other", 1), first)
    assert column(conn, "SELECT jmsq.unschedule('s') FROM generate_series(1, 2)") == [True, False]
    assert rows(conn, STORED) == []


@pytest.mark.parametrize(
    "options, sqlstate, message",
    [
        ({"name": None}, "22023", "name is NULL"),
        ({"name": ""}, "22023", "not valid"),
        ({"name": "nightly "}, "22023", "not valid"),
        ({"name": "nightly\N{NO-BREAK SPACE}"}, "22023", "not valid"),
        ({"name": "\N{BYTE ORDER MARK}nightly"}, "JQ001", "invisible character U+FEFF"),
        ({"name": "n" * 256}, "54000", "name is too long"),
        ({"cron": "0 25 * * *"}, "22023", "hour field"),
        ({"missed": "some"}, "22023", "missed"),
        ({"priority": 10}, "22023", "priority"),
        ({"ttl_ms": -1}, "22023", "ttl_ms"),
        ({"group_id": ""}, "22023", "group_id"),
        ({"properties": '{"a": []}'}, "JQ003", ""),
        ({"destination": "\N{BYTE ORDER MARK}q"}, "JQ001", "invisible character U+FEFF"),
        ({"destination": "reader"}, "JQ001", "is a subscription"),
        ({"destination": "jmsq.queue.1"}, "JQ001", ""),
    ],
)
def test_bad_arguments_are_refused_at_once(conn, options, sqlstate, message):
    conn.execute("SELECT jmsq.subscribe('news', 'reader')")
    with raises_sqlstate(sqlstate, message):
        schedule(conn, **{"name": "s", "destination": "q", **options})


def test_a_running_worker_follows_the_databases_auto_create(conn, database):
    schedule(conn, "s")
    wait_for_messages(conn, "s", 1)
    conn.execute(f"ALTER DATABASE {database} SET jmsq.auto_create = off")
    schedule(conn, "new")
    assert "JQ001" in wait_until(lambda: view_column(conn, "new", "last_error"))


def test_a_slip_is_told_to_whoever_schedules(conn):
    warnings = []
    conn.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    schedule(conn, "s", HOURLY, properties='{"deliverAfter": 5000}')
    assert len(warnings) == 1 and "deliverAfter" in warnings[0]


def test_it_takes_effect_at_commit_also_of_a_prepared_transaction(conn, connect):
    other = connect()
    with other.transaction(force_rollback=True):
        schedule(other, "undone")
    other.execute("BEGIN")
    first = schedule(other, "prepared", missed="all")
    other.execute("PREPARE TRANSACTION 'schedule'")
    schedule(conn, "witness")
    wait_for_messages(conn, "witness", 2)
    assert sent_times(conn, "prepared") == []
    other.execute("COMMIT PREPARED 'schedule'")
    assert_one_each_second(wait_for_messages(conn, "prepared", 2), first)
    assert sent_times(conn, "undone") == []


def test_an_open_change_holds_up_only_its_own_schedule(conn, connect):
    first = schedule(conn, "held", missed="all")
    schedule(conn, "witness")
    other = connect()
    with other.transaction(force_rollback=True):
        other.execute("SELECT jmsq.unschedule('held')")
        wait_for_another(conn, "witness")
        wait_for_another(conn, "witness")
    assert_one_each_second(wait_for_another(conn, "held"), first)


def test_two_that_schedule_one_name_at_once_make_one_schedule(conn, connect):
    one, two = connect(), connect()
    with one.transaction():
        first = schedule(one, "s", HOURLY)
        second = in_background(schedule, two, "s", HOURLY)
        wait_until_blocked(conn, two.info.backend_pid, "Lock")
    assert second.result(60) == first
    assert len(rows(conn, STORED)) == 1


def test_a_restore_on_top_of_a_schedule_does_not_double_it(conn):
    with conn.transaction():
        first = schedule(conn, "s", missed="all")
        conn.execute("CREATE TEMP TABLE twin AS TABLE jmsq.stored_schedule")
        conn.execute("UPDATE twin SET row_id = 1")
        conn.execute("INSERT INTO jmsq.stored_schedule TABLE twin")
    end_restore(conn)
    assert_one_each_second(wait_for_messages(conn, "s", 2), first)
    assert len(rows(conn, STORED)) == 1


def test_missed_times_follow_the_choice(conn):
    with conn.transaction():
        first = {way: schedule(conn, way, HOURLY, missed=way) for way in ("latest", "ALL", "none")}
        set_back(conn, "330 minutes")
    waiting = "SELECT count(*) = 0 FROM jmsq.schedules WHERE next_at < now()"
    wait_until(lambda: scalar(conn, waiting), what="the schedules to catch up")
    for way, minutes in {"latest": [90], "ALL": [330, 270, 210, 150, 90], "none": []}.items():
        expected = [(first[way] - timedelta(minutes=n)).timestamp() for n in minutes]
        assert sent_times(conn, way) == pytest.approx(expected, abs=1e-4, rel=0)
        assert view_column(conn, way, "next_at") == first[way] - timedelta(minutes=30)


def test_all_sends_the_last_thousand_of_ten_years(conn):
    first = schedule(conn, "s", HOURLY, missed="all")
    set_back(conn, "87600 hours")
    wait_until(lambda: view_column(conn, "s", "next_at") == first, what="it to catch up")
    expected = [first.timestamp() - 3600 * n for n in range(1000, 0, -1)]
    assert sent_times(conn, "s") == pytest.approx(expected, abs=1e-4, rel=0)


def test_who_may_make_see_and_change_a_schedule(conn, connect, make_role, make_sender):
    (_, owner), (_, rival), (chief_role, chief) = make_sender(), make_sender(), make_sender("all")
    stranger = connect(user=make_role())
    monitor = connect(user=make_role(options="IN ROLE pg_monitor"))
    with raises_sqlstate("42501", "no send right"):
        schedule(stranger, "s", HOURLY)
    schedule(owner, "s", HOURLY)
    for caller, count in [(owner, 1), (rival, 1), (monitor, 1), (stranger, 0)]:
        assert len(rows(caller, "TABLE jmsq.schedules")) == count
    for cron in (HOURLY, "@daily"):
        with raises_sqlstate("42501", "belongs to another role"):
            schedule(rival, "s", cron)
    with raises_sqlstate("42501", "belongs to another role"):
        rival.execute("SELECT jmsq.unschedule('s')")
    schedule(chief, "s", "@daily")
    assert view_column(conn, "s", "owner") == chief_role


def test_a_revoked_right_stops_one_schedule_until_it_is_back(conn, make_sender):
    role, owner = make_sender()
    first = schedule(owner, "s", missed="all")
    schedule(conn, "witness")
    conn.execute("SELECT jmsq.revoke('#', %s, 'send')", [role])
    assert wait_for_error(owner, "s").startswith("42501: permission denied")
    [(subject, problem)] = findings(conn)
    assert subject == "schedule s" and "no send right" in problem
    before = sent_times(conn, "s")
    wait_for_another(conn, "witness")
    assert sent_times(conn, "s") == before

    conn.execute("SELECT jmsq.grant('#', %s, 'send')", [role])
    assert_one_each_second(wait_for_messages(conn, "s", len(before) + 2), first)
    assert view_column(conn, "s", "last_error") is None
    assert findings(conn) == []


def test_a_full_queue_takes_what_is_owed_as_room_is_made(conn):
    conn.execute("SELECT jmsq.configure('s', max_length => 2)")
    schedule(conn, "s", HOURLY, missed="all")
    set_back(conn, "5 hours")
    assert wait_for_error(conn, "s").startswith("JQ006")
    assert len(sent_times(conn, "s")) == 2
    conn.execute("SELECT jmsq.configure('s', max_length => 0)")
    schedule(conn, "s", HOURLY, missed="all", type="tried again at once")
    assert len(set(wait_for_messages(conn, "s", 5))) == 5


def test_a_locked_destination_holds_up_no_other_and_loses_no_time(conn, connect):
    conn.execute("SELECT jmsq.create_queue('locked')")
    other = connect()
    with other.transaction(force_rollback=True):
        other.execute("SELECT jmsq.drop('locked')")
        first = schedule(conn, "locked", missed="all")
        schedule(conn, "witness")
        wait_for_messages(conn, "witness", 2)
    assert_one_each_second(wait_for_messages(conn, "locked", 2), first)


def test_a_schedule_of_a_missing_role_is_reported_and_can_be_succeeded(conn):
    with conn.transaction():
        schedule(conn, "orphan")
        lose_owner(conn, "stored_schedule")
    end_restore(conn)
    assert "no longer exists" in wait_for_error(conn, "orphan")
    assert "no longer exists" in findings(conn)[0][1]
    schedule(conn, "orphan")
    wait_for_another(conn, "orphan")


def test_ten_thousand_schedules_are_not_read_to_send_or_change_one(conn):
    schedule(conn, "ticks")
    wait_for_another(conn, "ticks")
    conn.execute(
        "SELECT count(jmsq.schedule('s' || n, '@every 1 year', 'q', n))"
        "  FROM generate_series(1, 10000) n"
    )
    schedule(conn, "s4", "@yearly")
    assert buffers_touched(conn, "SELECT jmsq.schedule('s5', '@yearly', 'q', 5)") < 100
    wait_for_messages(conn, "ticks", len(sent_times(conn, "ticks")) + 3)
    fetched = """SELECT sum(idx_tup_read) FROM pg_stat_all_indexes
                  WHERE relname = 'stored_schedule'"""
    assert scalar(conn, fetched) < 1000
