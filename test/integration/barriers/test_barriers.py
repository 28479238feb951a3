"""What a barrier counts, and what it sends where."""

import pytest

from helpers.barriers import (
    HOUR,
    close,
    counts,
    follow_ups,
    join,
    joining,
    reject,
    take,
    wait_for_finish,
)
from helpers.manual import blocks
from helpers.shifted_clock import ShiftedClock
from helpers.support import column, raises_sqlstate, rows, scalar, wait_until

IN_B = joining("b")
LEASED = f"FROM jmsq.receive('parts', lease_ms => {HOUR})"


def test_the_follow_up_is_sent_when_the_last_member_is_acknowledged(conn, connect, make_role):
    role = make_role()
    conn.execute("SELECT jmsq.grant('#', %s, 'send')", [role])
    app = connect(user=role)
    join(app, "b", 300)
    assert counts(conn, "b") == ("open", 300, 0, 0)
    body = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 9000) n)"
    app.execute(f"""SELECT jmsq.close_barrier('b', 'next', {body}, '{{"video": 7}}')""")
    take(conn, 299)
    conn.execute("SELECT jmsq.maintain()")
    assert counts(conn, "b") == ("closed", 1, 299, 0) and follow_ups(conn) == []

    [(label,)] = rows(conn, "SELECT properties FROM jmsq.receive('parts')")
    assert label == {"JMS_jmsq_barrier": "b"}
    got = rows(conn, f"SELECT body = {body}, user_id, properties FROM jmsq.receive('next', 60000)")
    added = {"JMS_jmsq_finished": "b", "JMS_jmsq_acknowledged": 300, "JMS_jmsq_failed": 0}
    assert got == [(True, role, {"video": 7, **added})]
    shown = "SELECT state, acknowledged, destination, finished_at > created_at FROM jmsq.barriers"
    assert rows(conn, shown) == [("succeeded", 300, "next", True)]
    with raises_sqlstate("JQ005", "has finished"):
        join(conn, "b")


def test_every_way_of_failing_counts_once(conn):
    conn.execute("SELECT jmsq.configure('parts', max_deliveries => 1, last_value_property => 'k')")
    conn.execute("SELECT jmsq.configure('kept', expiry_queue => 'late')")
    send = "SELECT jmsq.send(%s, 'x', ttl_ms => %s, properties => %s)"
    failures = [
        f"SELECT jmsq.reject(receipt) {LEASED}",
        f"SELECT jmsq.release(receipt) {LEASED}",
        "BEGIN; SELECT jmsq.receive('parts'); ROLLBACK",
        "SELECT jmsq.cancel('parts', id) FROM jmsq.browse('parts')",
        "SELECT jmsq.purge('parts')",
        """SELECT jmsq.send('parts', 'y', properties => '{"k": 1}'), jmsq.purge('parts')""",
        "SELECT jmsq.drop('parts', force => true)",
    ]
    for failed, failure in enumerate(failures, 1):
        conn.execute(send, ["parts", None, joining("b", k=1)])
        conn.execute(failure)
        conn.execute("SELECT jmsq.maintain()")
        assert counts(conn, "b") == ("open", 0, 0, failed), failure
    for queue in "parts", "kept":
        conn.execute(send, [queue, 1, joining("b")])
    wait_until(lambda: counts(conn, "b") == ("open", 0, 0, 9), what="the expiry")

    assert scalar(conn, "SELECT jmsq.redrive('parts.DLQ')") > 0
    conn.execute("SELECT jmsq.receive(q, max_messages => 9) FROM unnest('{parts,late}'::text[]) q")
    assert counts(conn, "b") == ("open", 0, 0, 9)


@pytest.mark.parametrize(
    "comes_back, acknowledged",
    [
        ("SELECT jmsq.ack(%(receipt)s)", 1),
        ("SELECT jmsq.release(%(receipt)s)", 0),
        ("SELECT jmsq.release(%(receipt)s, 1, 'busy')", 0),
        ("SELECT jmsq.reject(%(receipt)s), jmsq.redrive('parts.DLQ')", 0),
        ("SELECT jmsq.reclaim('parts')", 0),
    ],
)
def test_a_value_that_is_superseded_in_flight_counts_once(conn, comes_back, acknowledged):
    conn.execute("SELECT jmsq.configure('parts', last_value_property => 'k')")
    send = "SELECT jmsq.send('parts', 'x', properties => %s)"
    conn.execute(send, [joining("old", k=1)])
    close(conn, "old", on_failure="next")
    receipt = scalar(conn, f"SELECT receipt {LEASED}")
    conn.execute(send, [joining("new", k=1)])
    assert counts(conn, "old") == ("closed", 1, 0, 0)
    conn.execute(comes_back, {"receipt": receipt})
    wait_for_finish(conn, "old")
    assert follow_ups(conn) == [("old", acknowledged, 1 - acknowledged)]
    assert counts(conn, "new") == ("open", 1, 0, 0)


def test_a_value_that_is_superseded_in_its_batch_or_while_away_counts_once(conn):
    conn.execute("SELECT jmsq.configure('parts', last_value_property => 'k')")
    send = "SELECT jmsq.send_batch('parts', ARRAY[1, 2, 3], properties => %s)"
    conn.execute(send, [joining("b", k=1)])
    assert counts(conn, "b") == ("open", 1, 0, 2)
    conn.execute("SELECT jmsq.move('parts', 'aside')")
    conn.execute(send, [joining("b", k=1)])
    assert counts(conn, "b") == ("open", 2, 0, 4)
    conn.execute("SELECT jmsq.move('aside', 'parts')")
    assert counts(conn, "b") == ("open", 1, 0, 5)


def test_members_fail_with_their_subscription_or_topic(conn):
    conn.execute("SELECT jmsq.subscribe('t', unnest('{left,replaced,last}'::text[]))")
    join(conn, "b", 2, "t")
    conn.execute(f"SELECT jmsq.receive('last', lease_ms => {HOUR})")
    for pending, ending in [
        (4, "unsubscribe('left')"),
        (2, "subscribe('t', 'replaced', selector => 'n = 1', replace => true)"),
        (0, "drop('t', force => true)"),
    ]:
        conn.execute("SELECT jmsq." + ending)
        assert counts(conn, "b") == ("open", pending, 0, 6 - pending), ending


def test_a_copy_that_commits_after_its_subscription_has_gone_fails(conn, connect):
    conn.execute("SELECT jmsq.subscribe('t', 's')")
    publisher = connect()
    with publisher.transaction():
        join(publisher, "b", 1, "t")
        close(publisher, "b", on_failure="next")
        with conn.transaction():
            join(conn, "b", 1, "t")
            conn.execute("SELECT jmsq.unsubscribe('s')")
    wait_for_finish(conn, "b")
    assert follow_ups(conn) == [("b", 0, 2)]


def test_send_many_and_settle_count_each_message_in_its_own_barrier(conn):
    conn.execute(
        """SELECT jmsq.send_many(array_fill('parts'::text, '{5}'), '{1,2,3,4,5}',
                                 properties => %s::jsonb[])""",
        [[joining("a"), joining("a"), None, joining("b"), joining("a")]],
    )
    assert [counts(conn, name) for name in "ab"] == [("open", 3, 0, 0), ("open", 1, 0, 0)]
    conn.execute(
        f"""SELECT jmsq.settle(array_agg(receipt ORDER BY id), '{{ack,reject,ack,ack,return}}')
              FROM jmsq.receive('parts', lease_ms => {HOUR}, max_messages => 5)"""
    )
    assert [counts(conn, name) for name in "ab"] == [("open", 1, 1, 1), ("open", 0, 1, 0)]


def test_handlers_and_schedules_take_part(conn):
    conn.execute("CREATE FUNCTION work(m jmsq.message) RETURNS int RETURN 1 / m.body::int")
    conn.execute("SELECT jmsq.configure('parts', max_deliveries => 2)")
    conn.execute("SELECT jmsq.send_batch('parts', ARRAY[0, 1, 2], properties => %s)", [IN_B])
    close(conn, "b", on_failure="next")
    conn.execute("SELECT jmsq.handle('parts', 'work')")
    wait_for_finish(conn, "b")
    assert follow_ups(conn) == [("b", 2, 1)]

    schedule = "SELECT jmsq.schedule('s', '@every 1 second', 'ticks', 'x', properties => %s)"
    conn.execute(schedule, [joining("ticks")])
    wait_until(lambda: counts(conn, "ticks"), what="a scheduled member")


def test_retries_edits_and_moves_keep_a_member_pending(conn):
    [id] = join(conn, "b")
    close(conn, "b")
    for change in [
        f"SELECT jmsq.release(receipt) {LEASED}",
        f"SELECT jmsq.release(receipt, {HOUR}, 'busy') {LEASED}",
        "SELECT jmsq.retry_now('parts')",
        f"""SELECT jmsq.amend('parts', {id}, 'new', '{{"a": 1}}')""",
        f"SELECT jmsq.reschedule('parts', {id}, priority => 9)",
        "SELECT jmsq.move('parts', 'other')",
    ]:
        assert rows(conn, change)
        conn.execute("SELECT jmsq.maintain()")
        assert counts(conn, "b") == ("closed", 1, 0, 0), change
    assert scalar(conn, "SELECT properties FROM jmsq.receive('other')")["JMS_jmsq_barrier"] == "b"
    wait_for_finish(conn, "b")
    assert follow_ups(conn) == [("b", 1, 0)]


@pytest.mark.parametrize("is_topic", [False, True])
def test_after_a_failure_the_follow_up_is_a_dead_letter_that_can_be_redriven(conn, is_topic):
    if is_topic:
        conn.execute("SELECT jmsq.subscribe('next', 'reader')")
    join(conn, "b", 2)
    close(conn, "b")
    take(conn)
    reject(conn)
    wait_for_finish(conn, "b")
    home = "reader" if is_topic else "next"
    assert counts(conn, "b") == ("failed", 0, 1, 1) and follow_ups(conn, home) == []
    assert follow_ups(conn, "next.DLQ") == [("b", 1, 1)]
    assert scalar(conn, "SELECT jmsq.redrive('next.DLQ')") == 1
    assert follow_ups(conn, home) == [("b", 1, 1)] and follow_ups(conn, "next.DLQ") == []


def test_on_failure_gets_the_follow_up_instead(conn):
    for barrier, settle in ("bad", reject), ("good", take):
        join(conn, barrier)
        close(conn, barrier, on_failure="undo")
        settle(conn)
    conn.execute("SELECT jmsq.maintain()")
    assert (follow_ups(conn), follow_ups(conn, "undo")) == ([("good", 1, 0)], [("bad", 0, 1)])


def test_each_copy_of_a_publish_is_a_member(conn, connect):
    conn.execute("SELECT jmsq.subscribe('t', 'all')")
    conn.execute("SELECT jmsq.subscribe('t', 'no', selector => 'n = 1')")
    passer_by = connect()
    temporary = scalar(passer_by, "SELECT jmsq.subscribe('t')")
    join(conn, "b", 2, "t")
    close(conn, "b", on_failure="next")
    assert counts(conn, "b") == ("closed", 4, 0, 0)
    take(conn, 2, "all")
    take(passer_by, 1, temporary)
    conn.execute("SELECT jmsq.maintain()")
    assert counts(conn, "b") == ("closed", 1, 3, 0)
    passer_by.close()
    wait_for_finish(conn, "b")
    assert follow_ups(conn) == [("b", 3, 1)]


def test_forwarding_replaying_and_repeating_join_nothing(conn):
    conn.execute("SELECT jmsq.configure('parts', retention_ms => %s)", [HOUR])
    once = "SELECT jmsq.send('parts', 'x', dedupe_key => 'k', properties => %s)"
    first = scalar(conn, once, [IN_B])
    conn.execute("SELECT jmsq.send('on', 'x', properties => properties) FROM jmsq.receive('parts')")
    assert scalar(conn, "SELECT jmsq.replay('parts', 'on', '-infinity')") == 1
    assert column(conn, "SELECT properties ? 'JMS_jmsq_barrier' FROM jmsq.browse('on')") == [0, 0]
    close(conn, "b")
    assert scalar(conn, once, [IN_B]) == first
    assert counts(conn, "b") == ("succeeded", 0, 1, 0)


def test_a_late_subscribers_copy_is_no_member(conn):
    conn.execute("SELECT jmsq.subscribe('t', 'early')")
    conn.execute("SELECT jmsq.configure('t', retention_ms => %s)", [HOUR])
    join(conn, "b", 1, "t")
    conn.execute("SELECT jmsq.subscribe('t', 'late', since => '-infinity')")
    take(conn, 1, "late")
    assert counts(conn, "b") == ("open", 1, 0, 0)


def test_an_imported_copy_joins_only_if_it_asks_and_a_follow_up_keeps_its_counts(conn):
    join(conn, "b")
    close(conn, "empty", "parts")
    restore = """SELECT jmsq.restore('copies', array_agg(jsonb_populate_record(m, %s)))
                   FROM jmsq.browse('parts') m"""
    conn.execute(restore, ["{}"])
    assert counts(conn, "b") == ("open", 1, 0, 0)
    assert follow_ups(conn, "copies") == [("empty", 0, 0)]
    conn.execute(restore, [f'{{"properties": {IN_B}}}'])
    assert counts(conn, "b") == ("open", 3, 0, 0)


def test_closing_is_safe_to_repeat_even_after_the_finish(conn):
    join(conn, "b")
    assert close(conn, "b", parent="outer")
    for _ in range(2):
        assert not close(conn, "b", parent="outer")
        for other in {"parent": None}, {"on_failure": "x"}, {"destination": "x"}:
            with raises_sqlstate("JQ005", "other arguments"):
                close(conn, "b", **{"parent": "outer", **other})
        with raises_sqlstate("JQ005", "other arguments"):
            conn.execute("SELECT jmsq.close_barrier('b', 'next', 'c', %s)", [joining("outer")])
        conn.execute("SELECT jmsq.receive('parts'); SELECT jmsq.maintain()")
    assert counts(conn, "outer") == ("open", 1, 0, 0) and follow_ups(conn) == [("b", 1, 0)]


def test_with_no_members_it_finishes_as_the_close_commits(make_cluster):
    with make_cluster({"max_worker_processes": 0}).connect() as conn:
        close(conn, "empty")
        assert follow_ups(conn) == [("empty", 0, 0)]
        with conn.transaction():
            close(conn, "late")
            join(conn, "late")
        take(conn)
        assert counts(conn, "late") == ("closed", 0, 1, 0)
        conn.execute("SELECT jmsq.maintain()")
        assert counts(conn, "late") == ("succeeded", 0, 1, 0)


def test_a_cycle_is_refused_and_so_is_nesting_past_the_limit(conn):
    join(conn, "a")
    close(conn, "a", parent="b")
    close(conn, "b", parent="c")
    for barrier, parent in ("c", "a"), ("self", "self"):
        with raises_sqlstate("JQ005", "its own follow-up"):
            close(conn, barrier, parent=parent)
    chain = """SELECT jmsq.close_barrier('n' || n, 'next', 'x',
                                         jsonb_build_object('JMS_jmsq_join', 'n' || n + 1))
                 FROM generate_series(1, 1001) n"""
    with raises_sqlstate("54000"), conn.transaction():
        conn.execute(chain)
        close(conn, "n0", parent="n1")


def test_a_dropped_barrier_sends_nothing_and_leaves_ordinary_messages(conn):
    join(conn, "b", 2)
    close(conn, "b", parent="outer")
    assert rows(conn, "SELECT jmsq.drop_barrier('b'), jmsq.drop_barrier('b')") == [(True, False)]
    assert counts(conn, "b") is None and counts(conn, "outer") == ("open", 0, 0, 1)
    join(conn, "b", 1, "others")
    take(conn, 2)
    conn.execute("SELECT jmsq.maintain()")
    assert counts(conn, "b") == ("open", 1, 0, 0) and follow_ups(conn) == []
    conn.execute("SELECT jmsq.drop_barrier(name) FROM jmsq.barriers; SELECT jmsq.maintain()")
    assert scalar(conn, "SELECT count(*) FROM jmsq.tally") == 0


def test_a_follow_up_waits_for_room_and_holds_up_no_other(conn):
    conn.execute("SELECT jmsq.configure('full', max_length => 1), jmsq.send('full', 'x')")
    close(conn, "stuck", "full")
    join(conn, "b")
    close(conn, "b")
    conn.execute("SELECT jmsq.drop('next')")
    take(conn)
    conn.execute("SELECT jmsq.maintain()")
    assert follow_ups(conn) == [("b", 1, 0)]
    [(severity, problem)] = rows(conn, "SELECT severity, problem FROM jmsq.health()"
                                       " WHERE subject = 'barrier stuck'")
    assert severity == "error" and "is full" in problem
    take(conn, 1, "full")
    wait_for_finish(conn, "stuck")
    assert follow_ups(conn, "full") == [("stuck", 0, 0)]


def test_health_names_a_barrier_that_stays_open(conn):
    subjects = "SELECT subject FROM jmsq.health() WHERE subject LIKE 'barrier %'"
    join(conn, "b")
    assert column(conn, subjects) == []
    conn.execute("SET jmsq.health_threshold_ms = 0")
    assert column(conn, subjects) == ["barrier b"]
    close(conn, "b")
    assert column(conn, subjects) == []


def test_a_finished_barrier_keeps_its_name_for_a_day(make_cluster, monkeypatch):
    server = make_cluster(start=False)
    clock = ShiftedClock(server, monkeypatch)
    server.start()
    server.sql("CREATE EXTENSION jmsq")
    with server.connect() as conn:
        clock.set("2100-01-01 12:00")
        close(conn, "b")
        clock.set("2100-01-02 11:50")
        conn.execute("SELECT jmsq.maintain()")
        assert counts(conn, "b") == ("succeeded", 0, 0, 0)
        clock.set("2100-01-02 12:10")
        assert counts(conn, "b") is None
        join(conn, "b")
        conn.execute("SELECT jmsq.maintain()")
        assert counts(conn, "b") == ("open", 1, 0, 0)
        assert scalar(conn, "SELECT count(*) FROM jmsq.stored_barrier") == 1


def test_bad_input_is_refused(conn):
    [id] = join(conn, "7")
    conn.execute("SELECT jmsq.subscribe('t', 's')")
    send = "send('parts', 'x', properties => '{}')".format
    for call, sqlstate in [
        (f"send('parts', 'x', persistent => false, properties => '{joining('b')}')", "22023"),
        *((send(joining(name)), "JQ001") for name in ("", " b", "a*", "jmsq.b", "x" * 201)),
        (send('{"JMS_jmsq_join": true}'), "JQ003"),
        (send('{"JMS_JMSQ_JOIN": "b"}'), "JQ003"),
        (f"amend('parts', {id}, NULL, '{joining('b')}')", "22023"),
        ("close_barrier(NULL, 'next', 'x')", "22023"),
        ("close_barrier('b', NULL, 'x')", "22023"),
        ("close_barrier('b', 's', 'x')", "JQ001"),
        ("close_barrier('b', 'next', 'x', on_failure => '#')", "JQ001"),
        ("drop_barrier('a#')", "JQ001"),
    ]:
        with raises_sqlstate(sqlstate):
            conn.execute("SELECT jmsq." + call)
    for value in "7", "null":
        conn.execute("SELECT jmsq." + send(f'{{"JMS_jmsq_join": {value}}}'))
    assert rows(conn, "SELECT name, pending FROM jmsq.barriers") == [("7", 2)]
    labels = column(conn, "SELECT properties FROM jmsq.browse('parts')")
    assert labels == [{"JMS_jmsq_barrier": "7"}, {"JMS_jmsq_barrier": "7"}, {}]


def test_it_takes_send_on_the_barrier_and_all_that_the_follow_up_touches(conn, connect, make_role):
    role = make_role()
    conn.execute("SELECT jmsq.grant('my.#', %s, 'send')", [role])
    join(conn, "secret")
    app = connect(user=role)
    for call in [
        lambda: join(app, "secret", 1, "my.parts"),
        lambda: close(app, "secret", "my.next"),
        lambda: close(app, "my.b", "next"),
        lambda: close(app, "my.b", "my.next", on_failure="undo"),
        lambda: close(app, "my.b", "my.next", parent="secret"),
        lambda: app.execute("SELECT jmsq.drop_barrier('secret')"),
    ]:
        with raises_sqlstate("42501"):
            call()
    close(app, "my.b", "my.next")
    assert column(app, "SELECT name FROM jmsq.barriers") == ["my.b"]


def test_the_video_pipeline_in_the_manual_ends_as_it_says(conn):
    checked = 0
    for block in blocks("docs/barriers.md"):
        statements, *shown = block.code.split("\n--  ")
        result = conn.execute(statements)
        while result.nextset():
            pass
        if shown:
            found = [[str(value) for value in row] for row in result.fetchall()]
            assert found == [[cell.strip() for cell in line.split("|")] for line in shown]
            checked += 1
    assert checked >= 3


def test_a_member_that_sql_deletes_has_failed(conn):
    ids = join(conn, "b", 3)
    close(conn, "b", on_failure="sorry")
    with conn.transaction(force_rollback=True):
        conn.execute("DELETE FROM jmsq.stored_message")
    conn.execute("DELETE FROM jmsq.stored_message WHERE id = ANY (%s)", [ids[1:]])
    assert counts(conn, "b") == ("closed", 1, 0, 2)
    take(conn)
    wait_for_finish(conn, "b")
    assert follow_ups(conn, "sorry") == [("b", 1, 2)]


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_members_that_sql_truncates_have_failed(conn, connect, isolation):
    temporary = scalar(conn, "SELECT jmsq.create_temporary_queue()")
    join(conn, "b", 2, temporary)
    join(conn, "b", 3)
    close(conn, "child", parent="b")
    wait_for_finish(conn, "child")
    join(conn, "slow", 1, temporary)
    close(conn, "slow", "parts", parent="b")
    take(conn)
    with conn.transaction(force_rollback=True):
        conn.execute("TRUNCATE jmsq.stored_message, jmsq.stored_message_unlogged")
    assert counts(conn, "b") == ("open", 6, 1, 0)

    with conn.transaction():
        conn.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
        conn.execute("SELECT 1")
        join(connect(), "b", 4)
        join(conn, "b")
        conn.execute("TRUNCATE jmsq.stored_message")
    assert counts(conn, "b") == ("open", 3, 1, 8)

    close(conn, "b", on_failure="sorry")
    conn.execute("TRUNCATE jmsq.stored_message_unlogged")
    wait_for_finish(conn, "b")
    assert follow_ups(conn, "sorry") == [("b", 1, 11)]


def test_a_truncate_counts_the_members_of_thousands_of_barriers(conn):
    conn.execute(
        """SELECT jmsq.send('parts', n, properties => jsonb_build_object('JMS_jmsq_join', name))
             FROM generate_series(1, 3000) n, concat('b', n % 1500) name"""
    )
    conn.execute("TRUNCATE jmsq.stored_message")
    totals = "SELECT pending, failed, count(*) FROM jmsq.barriers GROUP BY 1, 2"
    assert rows(conn, totals) == [(0, 2, 1500)]


def test_truncating_every_table_at_once_leaves_no_barrier(conn):
    join(conn, "b", 3)
    close(conn, "b", on_failure="sorry")
    tables = column(conn, "SELECT 'jmsq.' || tablename FROM pg_tables WHERE schemaname = 'jmsq'")
    conn.execute(f"TRUNCATE {', '.join(tables)}")
    conn.execute("SELECT jmsq.maintain()")
    assert counts(conn, "b") is None and follow_ups(conn, "sorry") == []
    join(conn, "b")
    assert counts(conn, "b") == ("open", 1, 0, 0)
