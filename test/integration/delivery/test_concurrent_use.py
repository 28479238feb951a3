"""Many connections on one queue at once."""

import threading

from helpers.consumers import browse, drain, send
from helpers.support import column, in_background, rows, scalar, wait_until, wait_until_blocked


def test_connections_that_create_a_queue_at_once_get_one_queue(conn, connect):
    names = [f"q{number}" for number in range(10)]
    together = threading.Barrier(8, timeout=60)

    def create(client, declares):
        for name in names:
            together.wait()
            if declares:
                client.execute("SELECT jmsq.create_queue(%s)", [name])
            send(client, "a", queue=name)

    for client in [in_background(create, connect(), number < 5) for number in range(8)]:
        client.result(60)
    assert column(conn, "SELECT name FROM jmsq.destinations ORDER BY name") == names
    assert [len(drain(conn, name)) for name in names] == [8] * len(names)


def test_overlapping_senders_and_workers_handle_each_message_once(conn, connect):
    """They share no row lock either, which would use up MultiXact ids."""
    conn.execute("CREATE TABLE handled (body text)")
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 0)")

    def next_multixact():
        conn.execute("CHECKPOINT")
        return scalar(conn, "SELECT next_multixact_id FROM pg_control_checkpoint()")

    def produce(sender, prefix):
        for number in range(100):
            with sender.transaction():
                send(sender, f"{prefix}{number}")

    def consume(worker, lease_ms):
        receive = "SELECT body, receipt FROM jmsq.receive('q', -1, lease_ms => %s)"
        while True:
            with worker.transaction(force_rollback=True):
                worker.execute("SELECT jmsq.receive('q', lease_ms => %s)", [lease_ms])
            with worker.transaction():
                [(body, receipt)] = rows(worker, receive, [lease_ms])
                worker.execute("INSERT INTO handled VALUES (%s)", [body])
            if receipt:
                worker.execute("SELECT jmsq.extend(%s, 60000), jmsq.ack(%s)", [receipt, receipt])
            if body == "stop":
                return

    before = next_multixact()
    workers = [in_background(consume, connect(), lease_ms) for lease_ms in (None, None, 60000)]
    for sender in [in_background(produce, connect(), prefix) for prefix in "ab"]:
        sender.result(60)
    wait_until(lambda: browse(conn) == [], timeout=60, what="the queue to be empty")
    send(conn, *["stop"] * len(workers))
    for worker in workers:
        worker.result(60)
    handled = column(conn, "SELECT body FROM handled WHERE body <> 'stop'")
    assert sorted(handled) == sorted(prefix + str(n) for prefix in "ab" for n in range(100))
    assert next_multixact() == before


def test_a_receive_does_not_get_ahead_of_its_statements_snapshot(conn, connect):
    """Otherwise a join would miss the business row that was committed with the message."""
    conn.execute("CREATE TABLE orders (item text)")
    conn.execute("SELECT jmsq.create_queue('q'), pg_advisory_lock(1)")
    worker = connect()
    pid = worker.info.backend_pid
    join = """SELECT body, item
              FROM jmsq.receive('q' || pg_advisory_xact_lock(1)) LEFT JOIN orders ON item = body"""
    started_before = in_background(rows, worker, join)
    wait_until_blocked(conn, pid, on="Lock")
    conn.execute("INSERT INTO orders VALUES ('tea'); SELECT jmsq.send('q', 'tea')")
    conn.execute("SELECT pg_advisory_unlock(1)")
    assert started_before.result(30) == []
    assert rows(worker, join) == [("tea", "tea")]
