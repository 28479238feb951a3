"""What a worker does with a message whose function fails."""

import signal

import pytest

from helpers.support import column, wait_until
from helpers.workers import dead_letters, done, held, send, send_many, wait_until_empty

pytestmark = pytest.mark.drivers


def delays(conn, count, attempt=1):
    """Waits until so many messages have failed that attempt, and gives the seconds until each."""
    query = """SELECT extract(epoch FROM until - now())::float8
                 FROM jmsq.browse('q', state => 'delayed') m, jmsq.explain('q', m.id)
                WHERE delivery_count = %s AND until IS NOT NULL"""
    return wait_until(
        lambda: len(found := column(conn, query, [attempt])) == count and found,
        what=f"attempt {attempt} to fail",
    )


def test_ten_attempts_span_ten_minutes_and_the_error_is_the_reason(conn, start):
    message = send(conn, fail="the bank is closed")
    worker = start()

    span = 0
    for attempt in range(3, 10):  # the first two delays are too short to be sure to see
        wait_until(lambda: hurry(conn, message, attempt), what=f"attempt {attempt}")
        span += delays(conn, 1, attempt)[0]
    hurry(conn, message, 10)

    assert 600 <= span <= 1000
    ((reason, count, detail),) = dead_letters(conn)
    assert (reason, count) == ("max_deliveries", 10)
    assert detail.endswith("Error: the bank is closed")
    assert "the bank is closed" in worker.log.read_text()


def hurry(conn, message, attempt):
    """Ends the delay before any attempt up to this one. Gives whether this one has begun."""
    conn.execute(
        """SELECT jmsq.reschedule('q', id, delay_ms => 0) FROM jmsq.browse('q', state => 'delayed')
            WHERE delivery_count < %s""",
        [attempt],
    )
    return held(conn, "id, delivery_count") == [(message, attempt)]


def test_messages_that_fail_together_come_back_apart(conn, start, transactional):
    send_many(conn, 20, fail="down")
    for _ in range(7):
        conn.execute(
            """SELECT jmsq.release(receipt)
                 FROM jmsq.receive('q', lease_ms => 60000, max_messages => 20)"""
        )
    start(transactional=transactional)

    seconds = delays(conn, 20, attempt=8)
    assert min(seconds) > 100 and max(seconds) - min(seconds) > 20
    assert done(conn) == []


def test_the_delay_is_that_of_retry_or_else_the_queues_own(conn, start, transactional):
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => 3000000)")
    send(conn, fail="down")
    send(conn, retry_ms=900_000)
    send(conn, reject="no such order: it's \\ \"7\"")
    start(transactional=transactional)

    assert sorted(delays(conn, 2)) == [pytest.approx(900, abs=60), pytest.approx(3000, abs=60)]
    assert dead_letters(conn) == [("rejected", 1, "no such order: it's \\ \"7\"")]
    assert done(conn) == []


def test_an_error_that_no_property_could_hold_is_cut(conn, start):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
    send(conn, fail="vast", huge=True)
    start()
    ((_, _, detail),) = dead_letters(conn)
    assert "vast" in detail and len(detail) <= 2000


def test_a_body_that_cannot_be_decoded_is_a_dead_letter(conn, start, transactional):
    send(conn)
    conn.execute(  # as from a damaged dump, since a send checks its JSON
        """CREATE TABLE dump AS TABLE jmsq.stored_message;
           UPDATE dump SET body = '{"cut';
           DELETE FROM jmsq.stored_message;
           INSERT INTO jmsq.stored_message TABLE dump"""
    )
    sound = send(conn)
    worker = start(transactional=transactional)

    ((reason, count, detail),) = dead_letters(conn)
    assert (reason, count) == ("rejected", 1) and detail.startswith("the body cannot be decoded")
    wait_until_empty(conn)
    assert worker.ids("start") == [sound]


def test_a_message_that_kills_its_workers_takes_no_other_with_it(conn, start):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 3)")
    sound = send_many(conn, 50)
    poison = send(conn, kill=True)
    sound += send_many(conn, 50)

    workers = []
    for _ in range(3):
        workers.append(start(lease_ms=5000))
        assert workers[-1].wait(60) == -signal.SIGKILL
        conn.execute("SELECT jmsq.reclaim('q')")
    workers.append(start())

    wait_until_empty(conn)
    assert held(conn, queue="q.DLQ") == [(poison,)]
    assert {id for worker in workers for id in worker.ids("end")} == set(sound)
