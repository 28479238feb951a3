"""jmsq.testing runs consumers as the worker would, but in the calling thread."""

import asyncio
import threading

import psycopg
import pytest

import jmsq
from jmsq.testing import adrain, drain

DETAIL = "properties ->> 'JMS_jmsq_detail'"


def test_it_runs_every_kind_of_function_in_this_thread(conn, browse):
    worker, threads = jmsq.Worker(), set()

    @worker.consumer("a", transactional=True)
    async def first(message, connection):
        threads.add(threading.current_thread())
        await jmsq.asend(connection, "b", message.body)

    @worker.consumer("b")
    async def second(message):
        jmsq.send(conn, "c", message.body)

    @worker.consumer("c")
    def third(message):
        threads.add(threading.current_thread())
        jmsq.send(conn, "q", message.body)

    jmsq.send(conn, "a", "one")
    assert drain(worker) == 3
    jmsq.send(conn, "a", "two")
    assert asyncio.run(adrain(worker)) == 3
    assert browse() == ["one", "two"]
    assert threads == {threading.current_thread()}


def test_a_failure_is_undone_recorded_and_raised(conn, browse):
    worker = jmsq.Worker()

    @worker.consumer("q", transactional=True)
    def fail(message, connection):
        jmsq.send(connection, "undone", "x")
        raise KeyError("photo")

    jmsq.send(conn, "q", "x")
    with pytest.raises(KeyError):
        drain(worker)
    assert browse(f"state, {DETAIL}") == [("delayed", "KeyError: 'photo'")]
    assert drain(worker) == 0
    assert drain(worker, delayed=True, raise_errors=False) == 9
    assert (browse(queue="q.DLQ"), browse(queue="undone")) == (["x"], [])


@pytest.mark.parametrize("statement", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("style", ["plain", "async", "nested"])
def test_a_job_that_ends_the_transaction_fails_as_in_the_worker(conn, browse, statement, style):
    worker = jmsq.Worker()

    def job(message, connection):
        jmsq.send(connection, "undone", "x")
        connection.execute(statement)

    async def async_job(message, connection):
        await jmsq.asend(connection, "undone", "x")
        await connection.execute(statement)

    worker.consumer("q", transactional=True)(async_job if style == "async" else job)
    jmsq.send(conn, "q", "x")
    with psycopg.connect() as own, pytest.raises(psycopg.Error, match=f"leave .*{statement} to"):
        drain(worker, own if style == "nested" else None)
    assert (browse(), browse(queue="undone")) == (["x"], [])


def test_text_has_every_digit(conn):
    worker, seen = jmsq.Worker(), []
    worker.consumer("q")(lambda message: seen.append((message.body, message.text)))
    conn.execute("SELECT jmsq.send('q', '[0.10000000000000000001]'::jsonb)")
    drain(worker)
    assert seen == [([0.1], "[0.10000000000000000001]")]


def test_retry_and_reject_are_outcomes_and_not_errors(conn, browse):
    worker = jmsq.Worker()

    @worker.consumer("q")
    def decide(message):
        raise jmsq.Reject("no use") if message.body == "bad" else jmsq.Retry(3600, "busy")

    jmsq.send_batch(conn, "q", ["bad", "early"])
    assert drain(worker) == 2
    assert browse(f"body, state, {DETAIL}") == [("early", "delayed", "busy")]
    assert browse(DETAIL, "q.DLQ") == ["no use"]


def test_a_consumer_that_feeds_itself_is_stopped(conn):
    worker = jmsq.Worker()
    worker.consumer("q")(lambda message: jmsq.send(conn, "q", "more"))
    jmsq.send(conn, "q", "x")
    with pytest.raises(RuntimeError, match="not empty after 5"):
        drain(worker, limit=5)
