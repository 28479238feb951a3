"""A worker says at once why it cannot work, and stops without losing anything."""

import signal

import pytest

from helpers.support import wait_until
from helpers.workers import done, held, send, send_many, wait_until_empty, wait_until_waiting

pytestmark = pytest.mark.drivers


def assert_refuses(worker, *texts):
    assert worker.wait(60) == 1
    assert [text for text in texts if text not in worker.log.read_text()] == []


def test_a_missing_extension_or_update_is_an_error_with_its_remedy(start, make_database, connect):
    bare = make_database(extension=False)
    assert_refuses(start(env={"PGDATABASE": bare}), "CREATE EXTENSION jmsq")
    connect(bare).execute("CREATE EXTENSION jmsq VERSION '1.1'")
    assert_refuses(start(env={"PGDATABASE": bare}), "ALTER EXTENSION jmsq UPDATE")


def test_a_missing_right_is_an_error_before_any_job_starts(conn, start, make_role):
    role = make_role()
    conn.execute("SELECT jmsq.grant('q', %s, 'receive')", [role])
    send(conn)
    consumers = [{"queue": "q"}, {"queue": "secrets"}]
    assert_refuses(start(consumers, env={"PGUSER": role}), "secrets", "jmsq.grant")
    assert held(conn, "delivery_count") == [(0,)]


def test_a_topic_is_an_error(conn, start):
    conn.execute("SELECT jmsq.create_topic('q')")
    assert_refuses(start(), '"q" is a topic', "jmsq.subscribe")


def test_receive_is_the_only_right_needed_and_its_loss_stops_only_its_queue(conn, start, make_role):
    role = make_role()
    conn.execute(f"ALTER ROLE {role} SET statement_timeout = '5s'")
    conn.execute("SELECT jmsq.grant(unnest('{q, other}'::text[]), %s, 'receive')", [role])
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => 1)")
    worker = start([{"queue": "q"}, {"queue": "other"}], env={"PGUSER": role})
    wait_until_waiting(conn)

    conn.execute("SELECT jmsq.revoke('other', %s, 'receive')", [role])
    send(conn, "other")
    worker.wait_for_output("permission denied")
    send(conn, fail="once", times=1)
    wait_until_empty(conn)

    conn.execute("SELECT jmsq.grant('other', %s, 'receive')", [role])
    wait_until_empty(conn, "other")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["term", "int"])
def test_an_idle_worker_stops_at_once(conn, start, number):
    worker = start()
    wait_until_waiting(conn)
    worker.send_signal(number)
    assert worker.wait(8) == 0


def test_sigterm_finishes_what_runs_and_gives_back_the_rest(conn, start, gate, transactional):
    quick = send_many(conn, 200)
    running = send_many(conn, 2, until=gate.path)
    rest = send_many(conn, 200, until=gate.path)
    worker = start(concurrency=2, transactional=transactional)
    worker.wait_for("start", 202)
    worker.terminate()
    worker.wait_for_output("stopping")

    untouched = [(id, 0) for id in rest]
    wait_until(lambda: held(conn, "id, delivery_count", state="ready") == untouched)
    assert worker.poll() is None
    gate.open()
    assert worker.wait(30) == 0
    assert sorted(worker.ids("end")) == quick + running
    assert held(conn, "id, delivery_count") == untouched
    assert done(conn) == (quick + running) * transactional


def test_after_the_grace_period_jobs_are_told_and_the_process_ends(conn, start, gate):
    for queue in "q", "t":
        send(conn, queue, until=gate.path)
        send(conn, queue, until=gate.path, stubborn=True)
    consumers = [
        {"queue": "q", "concurrency": 2, "lease_ms": 600_000},
        {"queue": "t", "concurrency": 2, "lease_ms": 600_000, "transactional": True},
    ]
    worker = start(consumers, grace_ms=200)
    worker.wait_for("start", 4)
    worker.terminate()
    worker.wait(20)

    assert len(worker.events("lost")) == 4
    assert done(conn) == []
    for queue in "q", "t":
        assert held(conn, "delivery_count, state = 'in_flight'", queue) == [(1, False)] * 2
