"""The programs in docs/examples/ do what its README says, against a real server."""

import json
import signal
import sys
from contextlib import ExitStack

import pytest

from helpers.drivers import address, java_command, tcp_cluster
from helpers.programs import Program, pgbouncer
from helpers.support import REPOSITORY, column, rows, wait_until

pytestmark = pytest.mark.drivers

EXAMPLES = REPOSITORY / "docs/examples"


@pytest.fixture(scope="module")
def cluster(installation):
    with tcp_cluster(installation) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return tmp_path_factory.mktemp("classes")


@pytest.fixture
def start(cluster, database, tmp_path):
    """start(command, **variables) runs a program that connects to the test's database."""
    programs = []
    with ExitStack() as cleanup:

        def start_program(command, **variables):
            environment = cluster.environment(database) | variables
            environment["JDBC_URL"] = f"jdbc:postgresql:{address(cluster, database)}"
            log = tmp_path / f"{len(programs)}.log"
            programs.append(Program(command, log, env=environment))
            return cleanup.enter_context(programs[-1])

        yield start_program


def python_command(script, *arguments):
    return [sys.executable, EXAMPLES / script, *arguments]


def messages(conn, queue, columns="body", state="all"):
    return rows(conn, f"SELECT {columns} FROM jmsq.browse(%s, state => %s)", [queue, state])


def other_clients(conn, condition="true"):
    return column(
        conn,
        f"""SELECT pid FROM pg_stat_activity
             WHERE datname = current_database() AND backend_type = 'client backend'
               AND pid <> pg_backend_pid() AND {condition}""",
    )


# The worker on JDBC


@pytest.fixture
def start_worker(start, conn, classes):
    command = java_command(EXAMPLES / "Worker.java", classes)
    conn.execute((EXAMPLES / "payments.sql").read_text())
    return lambda: start(command)


def pay(conn, *amounts):
    conn.execute("SELECT jmsq.send_batch('payments', %s::text[])", [list(map(str, amounts))])


def paid(conn):
    return column(conn, "SELECT cents FROM payments ORDER BY message_id")


def wait_until_paid(conn, amounts):
    wait_until(lambda: paid(conn) == amounts, what=f"the payments {amounts}")


def wait_until_asleep(conn):
    asleep = "state = 'idle' AND query = 'COMMIT' AND state_change < now() - interval '100 ms'"
    return wait_until(lambda: other_clients(conn, asleep), what="the worker to sleep")


def assert_exits_cleanly(worker):
    # After its shutdown hooks, a JVM exits with the signal's status.
    assert worker.wait(30) == 128 + signal.SIGTERM


def test_a_worker_drains_the_backlog_wakes_for_more_and_stops_when_idle(conn, start_worker):
    conn.execute("SELECT setval('jmsq.message_id', %s)", [2**53])
    pay(conn, 1, 2, 3)
    worker = start_worker()
    wait_until_paid(conn, [1, 2, 3])
    wait_until_asleep(conn)

    pay(conn, 4)
    wait_until_paid(conn, [1, 2, 3, 4])
    assert column(conn, "SELECT message_id - cents FROM payments") == [2**53] * 4
    assert messages(conn, "payments") == []

    wait_until_asleep(conn)
    worker.terminate()
    assert_exits_cleanly(worker)


def test_a_handler_that_throws_gets_its_message_again(conn, start_worker):
    conn.execute("SELECT jmsq.configure('payments', max_deliveries => 3, redelivery_delay_ms => 5)")
    conn.execute(
        """CREATE SEQUENCE attempt;
           ALTER TABLE payments ADD CHECK (cents <> 1 OR nextval('attempt') = 3)"""
    )
    pay(conn, "not a number", 1, 2)
    worker = start_worker()

    wait_until_paid(conn, [1, 2])
    count = "body, properties -> 'JMS_jmsq_delivery_count'"
    assert wait_until(lambda: messages(conn, "payments.DLQ", count)) == [("not a number", 3)]
    assert "reconnecting" not in worker.log.read_text()


def test_a_worker_reconnects_whether_it_was_idle_or_busy(conn, connect, database, start_worker):
    conn.execute("SELECT jmsq.configure('payments', redelivery_delay_ms => 0)")
    worker = start_worker()
    idle = wait_until_asleep(conn)

    admin = connect("postgres")
    admin.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
    conn.execute("SELECT pg_terminate_backend(%s, 30000)", idle)
    worker.wait_for_output("not currently accepting connections")
    admin.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")

    with connect().transaction() as blocker:
        blocker.connection.execute("LOCK payments")
        pay(conn, 1)
        busy = wait_until(lambda: other_clients(conn, "wait_event = 'relation'"))
        conn.execute("SELECT pg_terminate_backend(%s, 30000)", busy)
    wait_until_paid(conn, [1])

    wait_until_asleep(conn)
    pay(conn, 2)
    wait_until_paid(conn, [1, 2])


def test_a_worker_that_is_stopped_finishes_the_message_in_hand(conn, connect, start_worker):
    pay(conn, 1, 2)
    with connect().transaction() as blocker:
        blocker.connection.execute("LOCK payments")
        worker = start_worker()
        wait_until(lambda: other_clients(conn, "wait_event = 'relation'"))
        worker.terminate()
        worker.wait_for_output("stopping")

    assert_exits_cleanly(worker)
    assert paid(conn) == [1]
    assert messages(conn, "payments", "body, delivery_count") == [("2", 0)]


# The worker in plain SQL


def test_the_plain_worker_wakes_pays_and_retries_through_pgbouncer(cluster, database, conn, start):
    conn.execute((EXAMPLES / "payments.sql").read_text())
    conn.execute("SELECT jmsq.configure('payments', max_deliveries => 2, redelivery_delay_ms => 5)")
    with pgbouncer(cluster, database) as pooler:
        start(python_command("worker.py"), **pooler)
        wait_until(lambda: other_clients(conn, "query LIKE 'CALL jmsq.wait%'"))
        pay(conn, 1, "not a number", 2)

        wait_until_paid(conn, [1, 2])
        why = "properties -> 'JMS_jmsq_delivery_count', properties ->> 'JMS_jmsq_detail'"
        ((count, detail),) = wait_until(lambda: messages(conn, "payments.DLQ", why))
    assert count == 2 and "not a number" in detail
    assert messages(conn, "payments") == []


# The outbox, and request and reply


def test_the_outbox_publishes_committed_changes_in_order(conn, connect, make_role):
    conn.execute((EXAMPLES / "outbox.sql").read_text())
    clerk = make_role()
    conn.execute(f"GRANT ALL ON orders TO {clerk}")
    writer = connect(user=clerk)
    writer.execute("INSERT INTO orders VALUES (1)")
    with writer.transaction(force_rollback=True):
        writer.execute("INSERT INTO orders VALUES (2)")
    writer.execute("UPDATE orders SET status = 'paid'")
    writer.execute("DELETE FROM orders")

    receive = "SELECT destination, group_id, body FROM jmsq.receive('warehouse', max_messages => 9)"
    assert [(topic, group, json.loads(body)) for topic, group, body in rows(conn, receive)] == [
        ("orders.insert", "1", {"id": 1, "status": "placed"}),
        ("orders.update", "1", {"id": 1, "status": "paid"}),
        ("orders.delete", "1", {"id": 1, "status": "paid"}),
    ]


def test_each_requester_gets_its_own_replies_and_one_that_left_does_no_harm(conn, start):
    impatient = start(python_command("request_reply.py", "ask", "anyone there"))
    waiting = wait_until(lambda: other_clients(conn, "wait_event_type = 'Extension'"))
    conn.execute("SELECT pg_terminate_backend(%s, 30000)", waiting)
    impatient.wait(30)

    start(python_command("request_reply.py", "serve"))
    first = start(python_command("request_reply.py", "ask", "a", "b"))
    second = start(python_command("request_reply.py", "ask", "c", "d"))
    assert (first.wait(60), first.log.read_text()) == (0, "A\nB\n")
    assert (second.wait(60), second.log.read_text()) == (0, "C\nD\n")
    assert messages(conn, "capitals") == messages(conn, "capitals.DLQ") == []
