"""A worker takes ahead while jobs are quick, and the queue's rules hold all the same."""

import time

import pytest

from helpers.support import SOAK, scalar, wait_until
from helpers.workers import held, send, send_many, wait_until_empty, wait_until_waiting

pytestmark = pytest.mark.drivers


def test_quick_jobs_are_taken_and_settled_in_batches_and_run_in_order(conn, start, relay):
    sent = send_many(conn, 5000)
    worker = start(env=relay.variables)
    wait_until_empty(conn)

    assert worker.ids("start") == sent
    assert 0 < relay.sent.count(b"jmsq.receive") < 500
    assert 0 < relay.sent.count(b"jmsq.settle") < 1000


def test_slow_jobs_run_side_by_side_and_nothing_is_taken_ahead(conn, start, gate, transactional):
    send_many(conn, 6, sleep_ms=150)
    send_many(conn, 20, until=gate.path)
    worker = start(concurrency=3, transactional=transactional)

    def has_three_running():
        assert len(held(conn, state="ready")) >= 17
        return len(worker.events("start")) == 9

    wait_until(has_three_running)
    assert held(conn, "delivery_count", state="ready") == [(0,)] * 17


def test_what_is_taken_behind_a_slow_job_goes_back_uncounted(conn, start, gate):
    send_many(conn, 1000)
    slow = send(conn, until=gate.path)
    behind = send_many(conn, 1000)
    worker = start()
    worker.wait_for("start", 1001)

    wait_until(lambda: held(conn, state="in_flight") == [(slow,)], what="the rest to go back")
    assert held(conn, "id, delivery_count", state="ready") == [(id, 0) for id in behind]
    gate.open()
    assert {event["count"] for event in worker.wait_for("end", 2001)} == {1}


def test_a_group_stays_in_order_through_failures(conn, start, transactional):
    conn.execute(
        """SELECT jmsq.configure('q', redelivery_delay_ms => 1);
           SELECT jmsq.send('q', jsonb_build_object('fail', 'once', 'times', (n % 7 = 0)::int),
                            group_id => (n % 5)::text)
             FROM generate_series(1, 200) n"""
    )
    worker = start(concurrency=8, transactional=transactional)
    wait_until_empty(conn)

    assert len(worker.ids("end")) == 200
    for group in "01234":
        started = [int(e["id"]) for e in worker.events("start") if e["group_id"] == group]
        assert started == sorted(started) and len(started) > 40


def test_a_limit_holds_whatever_the_concurrency(conn, start, gate):
    conn.execute("SELECT jmsq.configure('q', max_in_flight => 2)")
    send_many(conn, 100)
    send_many(conn, 20, until=gate.path)
    worker = start(concurrency=10)
    worker.wait_for("start", 102)
    wait_until_waiting(conn)
    assert len(worker.events("start")) == 102

    gate.open()
    wait_until_empty(conn)


def test_tenants_take_turns_across_batches(conn, start):
    conn.execute(
        """SELECT jmsq.configure('q', tenant_property => 'who');
           SELECT jmsq.send('q', who, properties => jsonb_build_object('who', who))
             FROM unnest(array_fill('big'::text, '{900}') || array_fill('small'::text, '{300}')) who
        """
    )
    order = [event["body"] for event in start().wait_for("start", 1200)]
    # A turn is lost only with a message that goes back, which a busy machine can bring about.
    assert order[:600].count("small") > 280


def test_large_bodies_behind_small_ones_do_not_fill_the_memory(conn, start):
    megabytes = 2000 if SOAK else 400
    send_many(conn, 3000)
    conn.execute(
        """SELECT jmsq.send_batch('q', array_fill(repeat('x', 2000000), '{10}'))
             FROM generate_series(1, %s)""",
        [megabytes // 20],
    )
    worker = start()
    wait_until_empty(conn, timeout=240)
    assert worker.events("start")[-1]["body"] == {"length": 2_000_000}
    assert worker.peak_megabytes() < 350


def test_an_idle_worker_polls_nothing_and_any_of_its_queues_wakes_it(conn, start, relay):
    queues = [f"q{n}" for n in range(20)]
    worker = start([{"queue": name, "concurrency": 50} for name in queues], env=relay.variables)
    wait_until_waiting(conn)

    def is_silent():
        before = len(relay.sent)
        time.sleep(1.5)
        return len(relay.sent) == before

    wait_until(is_silent, what="the worker to fall silent")

    # Each queue leaves the wait while it has work, and must be back before the wait's time-out.
    for count, queue in enumerate(queues * 2, 1):
        send_many(conn, 60, queue)
        worker.wait_for("end", 60 * count, timeout=8)
    assert relay.connections <= 4


def test_a_delayed_message_wakes_a_worker_whose_other_queue_is_busy(conn, start, gate):
    send_many(conn, 2, "busy", until=gate.path)
    worker = start([{"queue": "busy"}, {"queue": "q"}])
    worker.wait_for("start")
    message = scalar(conn, "SELECT jmsq.send('q', 'soon', delay_ms => 200)")
    worker.wait_for("end", timeout=8)
    assert worker.ids("end") == [message]
