"""A worker hands each message to its function, and acknowledges it only afterwards."""

import pytest

from helpers.support import scalar, wait_until
from helpers.workers import dead_letters, done, held, send, wait_until_empty, wait_until_waiting

pytestmark = pytest.mark.drivers


def test_a_function_gets_each_kind_of_body_and_the_headers(conn, start):
    conn.execute(
        r"""SELECT setval('jmsq.message_id', 9007199254740992);
            SELECT jmsq.send('q', '{"photo": [7, "é"]}'::jsonb, priority => 9, group_id => 'g',
                             properties => '{"n": 1.5}', correlation_id => 'c', type => 't');
            SELECT jmsq.send('q', '{"only": "text"}');
            SELECT jmsq.send('q', '');
            SELECT jmsq.send('q', '\x00ff'::bytea);
            SELECT jmsq.send('q', '[1, true]', body_type => 'stream');
            SELECT jmsq.send('q', NULL)"""
    )
    first, *others = start().wait_for("start", 6)

    assert first == {
        **{"event": "start", "queue": "q", "id": "9007199254740993", "count": 1},
        **{"body": {"photo": [7, "é"]}, "priority": 9, "properties": {"n": 1.5}},
        **{"group_id": "g", "correlation_id": "c", "type": "t", "trace_id": None},
    }
    bodies = ['{"only": "text"}', "", {"hex": "00ff"}, [1, True], None]
    assert [(event["body"], event["priority"]) for event in others] == [(b, 4) for b in bodies]
    wait_until_empty(conn)


def test_the_job_of_a_killed_worker_goes_to_another(conn, start, gate, transactional):
    message = send(conn, until=gate.path)
    first = start(lease_ms=1000, transactional=transactional)
    first.wait_for("start")
    assert held(conn, "id, delivery_count") == [(message, 1)]
    first.kill_all()

    gate.open()
    second = start(transactional=transactional)
    wait_until_empty(conn)
    assert [event["count"] for event in second.events("end")] == [2]
    assert done(conn) == [message] * transactional


def test_a_job_that_outlasts_its_lease_runs_once(conn, start, gate):
    consumers = [
        {"queue": "q", "lease_ms": 1500, "concurrency": 2},
        {"queue": "t", "lease_ms": 1500, "concurrency": 2, "transactional": True},
    ]
    worker = start(consumers)
    wait_until_waiting(conn)
    send(conn, until=gate.path)
    message = send(conn, "t", until=gate.path)
    worker.wait_for("start", 2)

    outlived = "clock_timestamp() > received_at + interval '2.5 s'"
    wait_until(lambda: held(conn, outlived) == [(True,)], what="the lease to be long over")
    gate.open()
    wait_until_empty(conn)
    wait_until_empty(conn, "t")
    assert [len(worker.events(kind)) for kind in ("start", "lost", "end")] == [2, 0, 2]
    assert done(conn) == [message]


def test_a_job_whose_lease_is_lost_is_told_and_cannot_settle_it(conn, start, gate):
    message = send(conn, until=gate.path, stubborn=True)
    worker = start(lease_ms=1000)
    worker.wait_for("start")
    conn.execute("SELECT jmsq.reclaim('q')")
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('q', lease_ms => 60000)")
    assert worker.wait_for("lost")[0]["id"] == str(message)

    gate.open()
    send(conn)
    worker.wait_for("end", 2)
    wait_until(lambda: held(conn) == [(message,)], what="the next message to be settled")
    assert scalar(conn, "SELECT jmsq.ack(%s)", [receipt])


def test_a_transactional_job_commits_its_writes_and_sends_with_the_ack(conn, start, gate):
    message = send(conn, forward="next", until=gate.path, fail="not yet", times=1)
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => 1), jmsq.create_queue('next')")
    worker = start(transactional=True)
    worker.wait_for("start")
    assert (done(conn), held(conn, queue="next")) == ([], [])

    gate.open()
    wait_until_empty(conn)
    assert len(worker.events("start")) == 2
    assert (done(conn), held(conn, "body", "next")) == ([message], [("forwarded",)])


def test_a_transaction_that_cannot_commit_is_a_failure(conn, start):
    conn.execute(
        """SELECT jmsq.configure('q', max_deliveries => 2, redelivery_delay_ms => 1);
           CREATE TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)"""
    )
    send(conn, sql="SELECT 1 / 0", swallow=True)
    send(conn, sql="INSERT INTO once VALUES (1), (1)")
    send(conn, sql="SELECT pg_terminate_backend(pg_backend_pid())")
    sound = send(conn)
    start(transactional=True, lease_ms=2000)

    letters = dead_letters(conn, 3)
    assert [count for _, count, _ in letters] == [2, 2, 2]
    assert any("once_n_key" in detail for _, _, detail in letters)
    wait_until_empty(conn)
    assert done(conn) == [sound]


def test_a_job_that_ends_the_transaction_itself_fails_and_leaves_no_writes(conn, start):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 2, redelivery_delay_ms => 1)")
    for statement in "COMMIT", "BEGIN; COMMIT", "ROLLBACK":
        send(conn, sql=statement)
    sound = send(conn)
    start(transactional=True)

    letters = dead_letters(conn, 3)
    assert sum("leave COMMIT to the worker" in detail for _, _, detail in letters) == 2
    wait_until_empty(conn)
    assert done(conn) == [sound]


@pytest.mark.parametrize("is_pooled", [False, True], ids=["direct", "pooled"])
def test_a_job_writes_nothing_after_it_has_ended_the_transaction(conn, start, request, is_pooled):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 2, redelivery_delay_ms => 1)")
    for statement in "COMMIT", "ROLLBACK":
        send(conn, sql=statement, swallow=True, then_sql="INSERT INTO done (id) VALUES (0)")
    sound = send(conn, sql="SAVEPOINT mine", then_sql="ROLLBACK TO mine")
    start(transactional=True, env=request.getfixturevalue("pooler") if is_pooled else None)

    for _, count, detail in dead_letters(conn, 2):
        assert count == 2 and "leave COMMIT and ROLLBACK to the worker" in detail
    wait_until_empty(conn)
    assert done(conn) == [sound]


def test_nothing_runs_after_a_commit_or_rollback_in_the_same_string(conn, start):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
    ends = [
        "COMMIT",
        "ROLLBACK",
        "SELECT '--', E'\\''; /* ' */ abort work",
        "SELECT $a$ $$ $a$; -- '\n Rollback And Chain",
    ]
    for end in ends:
        send(conn, sql=f"{end}; INSERT INTO done (id) VALUES (0); COMMIT", swallow=True)
    harmless = [
        "SAVEPOINT mine; ROLLBACK TO mine; ROLLBACK WORK TO SAVEPOINT mine; RELEASE mine",
        """SELECT '; rollback', E'\\'; rollback', $a$; abort$a$ "; abort", 1 AS abort -- ; abort""",
    ]
    sound = [send(conn, sql=sql) for sql in harmless]
    start(transactional=True)

    dead_letters(conn, len(ends))
    wait_until_empty(conn)
    assert sorted(done(conn)) == sound


def test_a_trace_goes_from_the_sender_through_the_job_to_what_it_sends(conn, start):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    parent = f"00-{trace}-00f067aa0ba902b7-01"
    conn.execute(
        """SELECT jmsq.send('q', '{"forward": "next"}'::jsonb,
                            properties => jsonb_build_object('traceparent', %s::text))""",
        [parent],
    )
    conn.execute("""SELECT jmsq.send('next', 'x', properties => '{"traceparent": 7}')""")
    worker = start([{"queue": "q", "transactional": True}, {"queue": "next"}], tracing=True)

    worker.wait_for("end", 3)
    traced = [event for event in worker.events("start") if event["trace_id"] == trace]
    assert [event["queue"] for event in traced] == ["q", "next"]
    assert traced[1]["properties"]["traceparent"].startswith(f"00-{trace}-")
    assert traced[1]["properties"]["traceparent"] != parent
