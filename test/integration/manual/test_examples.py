"""The programs in docs/examples/ do what its README says, against a real server."""

import json
import os
import signal
import sys
from contextlib import ExitStack

import pytest

from helpers.drivers import address, java_command, tcp_cluster
from helpers.programs import Program, pgbouncer
from helpers.support import REPOSITORY, column, rows, scalar, wait_until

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

        def start_program(command, options=None, **variables):
            environment = cluster.environment(database) | variables
            environment["JDBC_URL"] = f"jdbc:postgresql:{address(cluster, database)}"
            log = tmp_path / f"{len(programs)}.log"
            programs.append(Program(command, log, env=environment, **options or {}))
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


# The worker, in each language


@pytest.fixture(params=["python", "java"])
def start_worker(request, start, conn, classes):
    if request.param == "java":
        command = java_command(EXAMPLES / "Worker.java", classes)
    else:
        command = python_command("worker.py")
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
    assert worker.wait(30) == (128 + signal.SIGTERM if worker.args[0] == "java" else 0)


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


# The leasing worker


@pytest.fixture
def pooler(cluster, database):
    with pgbouncer(cluster, database) as variables:
        yield variables


@pytest.fixture
def start_leasing(start, pooler, tmp_path):
    """Its job prints the body and its own pid, then exits with the status that finish() gives."""
    job = 'echo "job $(cat) $$"; until [ -s status ]; do sleep 0.02; done; exit "$(cat status)"'
    command = python_command("leasing_worker.py", "jobs", "sh", "-c", job)
    return lambda: start(command, {"cwd": tmp_path}, LEASE_MS="600", **pooler)


def finish(tmp_path, status):
    (tmp_path / "status").write_text(str(status))


def test_heartbeats_through_pgbouncer_keep_a_job_past_its_lease(conn, start_leasing, tmp_path):
    worker = start_leasing()
    wait_until(lambda: other_clients(conn, "query LIKE 'CALL jmsq.wait%'"))
    conn.execute("SELECT jmsq.send('jobs', 'long')")
    worker.wait_for_output("job long")

    outlived = "lease_expires_at > received_at + interval '1.5 s'"
    wait_until(lambda: messages(conn, "jobs", outlived, "in_flight") == [(True,)])
    assert messages(conn, "jobs", "delivery_count") == [(1,)]

    worker.terminate()
    worker.wait_for_output("stopping")
    finish(tmp_path, 0)
    assert_exits_cleanly(worker)
    assert messages(conn, "jobs") == messages(conn, "jobs.DLQ") == []
    assert "WARNING" not in worker.log.read_text()


def test_a_failing_job_is_released_until_it_is_a_dead_letter(conn, start_leasing, tmp_path):
    conn.execute("SELECT jmsq.configure('jobs', max_deliveries => 2), jmsq.send('jobs', 'bad')")
    finish(tmp_path, 3)
    worker = start_leasing()
    detail = "properties ->> 'JMS_jmsq_detail'"
    assert wait_until(lambda: messages(conn, "jobs.DLQ", detail)) == [("status 3",)]
    assert worker.log.read_text().count("job bad") == 2


def test_another_worker_takes_over_the_job_of_one_that_died(conn, start_leasing, tmp_path):
    conn.execute("SELECT jmsq.send('jobs', 'orphan')")
    first = start_leasing()
    first.wait_for_output("job orphan")
    first.kill_all()

    start_leasing().wait_for_output("job orphan")
    assert messages(conn, "jobs", "delivery_count") == [(2,)]
    finish(tmp_path, 0)
    wait_until(lambda: messages(conn, "jobs") == [], what="the job to be settled")


def test_a_worker_that_loses_its_lease_kills_the_job(conn, start_leasing):
    conn.execute("SELECT jmsq.send('jobs', 'stolen')")
    worker = start_leasing()
    worker.wait_for_output("job stolen")
    job_pid = int(worker.log.read_text().split()[-1])

    # On a busy machine the lease can lapse between heartbeats, and leave nothing to reclaim.
    conn.execute("SELECT jmsq.pause('jobs')")
    wait_until(lambda: scalar(conn, "SELECT jmsq.reclaim('jobs')"), what="the lease to be ended")
    worker.wait_for_output("lost the lease")
    with pytest.raises(ProcessLookupError):
        os.kill(job_pid, 0)
    assert worker.poll() is None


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
