"""What is Python's own about the worker. test/integration/workers/ has the common scenarios."""

import asyncio
import gc
import os
import sys
import threading
import time
import tracemalloc

import psycopg
import pytest

import jmsq

DETAIL = "properties ->> 'JMS_jmsq_detail'"


def test_mistakes_are_refused_where_they_are_made():
    worker = jmsq.Worker()
    with pytest.raises(RuntimeError, match="no consumer"):
        worker.run()
    with pytest.raises(TypeError, match="queue's name"):
        worker.consumer(print)
    with pytest.raises(ValueError, match="concurrency"):
        worker.consumer("q", concurrency=0)
    with pytest.raises(ValueError, match="lease"):
        worker.consumer("q", lease=0)
    with pytest.raises(TypeError, match=r"\(message, connection\)"):
        worker.consumer("q", transactional=True)(lambda message: None)
    with pytest.raises(TypeError, match="True or False"):
        worker.consumer("q", transactional="false")
    with pytest.raises(TypeError, match="generator"):
        worker.consumer("q")(lambda message: (yield))
    assert worker.consumer("q")(print) is print
    with pytest.raises(ValueError, match="already"):
        worker.consumer("q")(print)


def test_a_consumer_with_too_few_connections_is_warned(caplog):
    jmsq.Worker().consumer("q", concurrency=20, transactional=True)
    assert "runs 8 jobs at once, not 20" in caplog.text


def test_work_that_was_not_done_is_not_acknowledged(conn, browse):
    worker = jmsq.Worker()

    async def cancel_itself(message):
        asyncio.current_task().cancel()
        await asyncio.sleep(1)

    async def give_up(message):
        raise BaseException("no Exception")

    async def forget_await(message):
        return asyncio.sleep(0)

    worker.consumer("unawaited")(lambda message: asyncio.sleep(0))
    worker.consumer("exits")(lambda message: sys.exit(3))
    worker.consumer("cancelled")(cancel_itself)
    worker.consumer("commits", transactional=True)(lambda m, connection: connection.commit())
    worker.consumer("rolls back", transactional=True)(lambda m, c: c.execute("ROLLBACK"))
    worker.consumer("returns an awaitable")(forget_await)
    worker.consumer("returns a generator")(lambda message: (n for n in range(3)))
    worker.consumer("returns Retry")(lambda message: jmsq.Retry(reason="later"))
    worker.consumer("returns Reject")(lambda message: jmsq.Reject("never"))
    worker.consumer("gives up")(give_up)
    reasons = {
        "gives up": "no Exception",
        "returns an awaitable": "await it",
        "returns a generator": "a generator",
        "returns Retry": "later",
        "returns Reject": "never",
        "unawaited": "async def",
        "exits": "SystemExit: 3",
        "cancelled": "CancelledError",
        "commits": "commit() forbidden",
        "rolls back": "leave COMMIT and ROLLBACK to the worker",
    }
    for queue in reasons:
        conn.execute(
            "SELECT jmsq.configure(%s, max_deliveries => 1, dead_letter_queue => 'dead')", [queue]
        )
        jmsq.send(conn, queue, queue)
    found = {}

    @worker.consumer("dead")
    def note(message):
        found[message.body] = message.properties["JMS_jmsq_detail"]
        if len(found) == len(reasons):
            worker.stop()

    worker.run()
    assert {queue: text for queue, text in found.items() if reasons[queue] not in text} == {}


@pytest.mark.parametrize("kind", ["Cursor", "ClientCursor", "RawCursor", "AsyncCursor"])
def test_no_cursor_sends_a_rollback(conn, kind):
    worker, details = jmsq.Worker(), []

    def job(message, connection):
        return getattr(psycopg, kind)(connection).execute("ROLLBACK; CREATE TABLE stray ()")

    async def async_job(message, connection):
        await job(message, connection)

    worker.consumer("q", transactional=True)(async_job if kind == "AsyncCursor" else job)

    @worker.consumer("q.DLQ")
    def note(message):
        details.append(message.properties["JMS_jmsq_detail"])
        worker.stop()

    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
    jmsq.send(conn, "q", "x")
    worker.run()
    assert conn.execute("SELECT to_regclass('stray')").fetchone() == (None,)
    assert "leave COMMIT and ROLLBACK to the worker" in details[0]


def test_a_job_can_copy_stream_and_pipeline(conn):
    worker = jmsq.Worker()

    @worker.consumer("q", transactional=True)
    def job(message, connection):
        worker.stop()
        cursor = connection.cursor()
        with cursor.copy("COPY numbers FROM STDIN") as copy:
            copy.write_row([1])
        cursor.executemany("INSERT INTO numbers VALUES (%s)", list(cursor.stream("SELECT 2")))

    conn.execute("CREATE TABLE numbers (n int)")
    jmsq.send(conn, "q", "x")
    worker.run()
    assert conn.execute("TABLE numbers").fetchall() == [(1,), (2,)]


def test_a_connection_is_of_no_use_after_its_job(conn):
    worker, kept = jmsq.Worker("postgresql+psycopg://"), []

    @worker.consumer("q", transactional=True)
    def keep(message, connection):
        kept.append(connection)
        jmsq.send(connection, "later", "x")

    @worker.consumer("later")
    def reuse(message):
        while kept[0].info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            time.sleep(0.01)
        worker.stop()
        try:
            kept[0].execute("CREATE TABLE stray ()")
        except psycopg.ProgrammingError as error:
            kept.append(error)

    jmsq.send(conn, "q", "x")
    worker.run()
    assert "before it returns" in str(kept[-1])
    assert conn.execute("SELECT to_regclass('stray')").fetchone() == (None,)


@pytest.mark.parametrize("is_async", [False, True])
def test_what_a_job_leaves_running_cannot_reach_the_next_job(conn, browse, is_async):
    worker, cursors, errors = jmsq.Worker(), [], []

    def job(message, connection):
        cursors.append(connection.cursor())
        if message.body == "next":
            worker.stop()
            for user in cursors[0], cursors[0].connection:
                with pytest.raises(psycopg.ProgrammingError, match="before it returns") as error:
                    user.execute("CREATE TABLE stray ()")
                errors.append(error)
            cursors[0].connection.close()
        jmsq.send(connection, "done", connection.info.backend_pid)

    async def async_job(message, connection):
        cursors.append(connection.cursor())
        if message.body == "next":
            worker.stop()
            for user in cursors[0], cursors[0].connection:
                with pytest.raises(psycopg.ProgrammingError, match="before it returns") as error:
                    await user.execute("CREATE TABLE stray ()")
                errors.append(error)
            await cursors[0].connection.close()
        await jmsq.asend(connection, "done", connection.info.backend_pid)

    worker.consumer("q", transactional=True)(async_job if is_async else job)
    jmsq.send_batch(conn, "q", ["first", "next"])
    worker.run()
    first, second = browse(queue="done")
    assert (first, len(errors)) == (second, 2)


def test_the_tasks_of_a_job_that_has_failed_write_nothing(conn, browse):
    worker = jmsq.Worker()

    async def keep_sending(connection):
        while True:
            await jmsq.asend(connection, "undone", "x")

    async def fail():
        raise KeyError("photo")

    @worker.consumer("q", transactional=True)
    async def job(message, connection):
        worker.stop()
        await asyncio.gather(keep_sending(connection), fail())

    jmsq.send(conn, "q", "x")
    worker.run()
    assert (browse("delivery_count"), browse(queue="undone")) == ([1], [])


def test_a_blocked_event_loop_keeps_its_lease(conn, browse):
    worker = jmsq.Worker()

    @worker.consumer("q", lease=1.5)
    async def block(message):
        first = browse("lease_expires_at")[0]
        while not (browse("lease_expires_at")[0] or first) > first + (first - message.sent_at):
            time.sleep(0.05)  # noqa: ASYNC251
        worker.stop()

    jmsq.send(conn, "q", "x")
    worker.run()
    assert browse() == []


def test_arun_shares_the_callers_loop_and_winds_down_when_cancelled(conn, browse):
    worker = jmsq.Worker()

    async def main():
        started = asyncio.Event()

        @worker.consumer("q")
        async def job(message):
            started.set()
            await asyncio.sleep(0.3)

        running = asyncio.create_task(worker.arun())
        await started.wait()
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running

    jmsq.send_batch(conn, "q", ["finished", "untouched"])
    asyncio.run(main())
    assert browse("body, delivery_count") == [("untouched", 0)]


def test_a_worker_runs_in_a_thread_more_than_once_and_leaves_nothing(conn, wait_until):
    worker, seen = jmsq.Worker(), []
    worker.consumer("q", concurrency=3, transactional=True)(lambda m, _: seen.append(m.body))
    gc.collect()
    before = threading.active_count(), len(os.listdir("/dev/fd"))
    for body in 1, 2:
        thread = threading.Thread(target=worker.run)
        thread.start()
        jmsq.send(conn, "q", body)
        wait_until(lambda: body in seen)  # noqa: B023
        worker.stop()
        thread.join()
    wait_until(lambda: (threading.active_count(), len(os.listdir("/dev/fd"))) <= before)

    worker.stop()
    worker.run()  # returns, since the stop came first


def test_a_short_statement_timeout_does_not_disturb_the_wait(conn, caplog):
    worker = jmsq.Worker("options='-c statement_timeout=1s'")
    worker.consumer("q")(lambda message: worker.stop())
    jmsq.send(conn, "q", "x", delay=2.5)
    worker.run()
    assert caplog.messages == []


def test_a_revoked_right_stops_only_its_own_queue(conn, browse, wait_until, caplog):
    role = conn.info.dbname
    conn.execute(f"CREATE ROLE {role} LOGIN")
    conn.execute("SELECT jmsq.grant(unnest('{q, r}'::text[]), %s, 'receive')", [role])
    worker, seen = jmsq.Worker(f"user={role}"), []
    for queue in "q", "r":
        worker.consumer(queue)(lambda message: seen.append(message.body))
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        jmsq.send(conn, "r", "first")
        wait_until(lambda: seen and not browse(queue="r"))
        conn.execute("SELECT jmsq.revoke('r', %s, 'receive'), jmsq.send('r', 'held')", [role])
        wait_until(lambda: "cannot receive from 'r'" in caplog.text)
        jmsq.send(conn, "q", "other")
        wait_until(lambda: "other" in seen)
        conn.execute("SELECT jmsq.grant('r', %s, 'receive')", [role])
        wait_until(lambda: "held" in seen)
    finally:
        worker.stop()
        thread.join()


@pytest.mark.parametrize("is_async", [False, True])
def test_memory_stays_level(conn, is_async):
    count = 1_000_000 if os.environ.get("JMSQ_SOAK") == "1" else 30_000
    conn.execute("SELECT jmsq.send_batch('q', array_fill('{}'::json, ARRAY[%s::int]))", [count])
    worker, left = jmsq.Worker(), iter(range(count - 1, -1, -1))

    def job(message):
        if next(left) == 0:
            worker.stop()

    async def async_job(message):
        job(message)

    worker.consumer("q")(async_job if is_async else job)
    tracemalloc.start()
    try:
        worker.run()
        assert tracemalloc.get_traced_memory()[1] < 10 << 20  # what 12,000 messages take
    finally:
        tracemalloc.stop()
