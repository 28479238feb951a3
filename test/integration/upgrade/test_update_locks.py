"""The update gets its locks beside busy clients, and stops them only briefly."""

import threading
from contextlib import contextmanager

import pytest
from psycopg.errors import AdminShutdown, OperationalError

from harness.build import RELEASES
from helpers.lifecycle import UPDATE, take_bodies
from helpers.support import (
    column,
    execute_in_background,
    in_background,
    raises_sqlstate,
    scalar,
    wait_until,
    wait_until_blocked,
)

TAKE = "INSERT INTO settled SELECT id FROM jmsq.receive('{}', max_messages => {})"
WORK = "SELECT pg_sleep(0.7 + random() * 0.3)"
SEND = "INSERT INTO sent SELECT jmsq.send('out', 'x'{})"
KEYED = SEND.format(", dedupe_key => gen_random_uuid()::text")
FLEETING = SEND.format(", persistent => false")

# The statements of the transactions that the clients repeat.
WORKLOADS = {
    "consumers": [[TAKE.format("kept", 1), WORK]],
    "separate_tables": [[TAKE.format("kept", 1), WORK], [FLEETING, WORK]],
    "opposite_orders": [
        [TAKE.format("kept", 1), WORK, KEYED, FLEETING],
        [TAKE.format("fleeting", 1), WORK, SEND.format("")],
        [KEYED],
        ["TABLE jmsq.stats", WORK, "TABLE jmsq.destinations"],
    ],
}


@contextmanager
def busy_clients(server, transactions):
    """Eight that never pause. Gives their futures, each of which ends with its connection."""
    stop = threading.Event()
    commits = [0] * 8

    def repeat(number):
        with server.connect() as conn:
            while not stop.is_set():
                conn.execute("; ".join(transactions[number % len(transactions)]))
                commits[number] += 1

    clients = [in_background(repeat, number) for number in range(len(commits))]
    try:
        wait_until(lambda: all(commits), what="each client to commit")
        yield clients
    finally:
        stop.set()


@pytest.mark.parametrize(
    "release, workload", [("1.0", "consumers"), *((list(RELEASES)[-1], name) for name in WORKLOADS)]
)
def test_the_update_gets_past_clients_that_are_always_in_a_transaction(old_cluster, workload):
    old_cluster.sql(
        """CREATE TABLE settled (id bigint);
           CREATE TABLE sent AS
               SELECT jmsq.send(queue, n, persistent => queue = 'kept') AS id
                 FROM generate_series(1, 2000) n, unnest('{kept, fleeting}'::text[]) queue"""
    )
    with busy_clients(old_cluster, WORKLOADS[workload]) as clients:
        old_cluster.installation.install_jmsq()
        old_cluster.sql(f"SET lock_timeout = '2min'; {UPDATE}")
        for client in clients:
            # The server may close the socket before the client has read why.
            assert type(client.exception(60)) in (AdminShutdown, OperationalError)

    assert "deadlock" not in old_cluster.log()
    with old_cluster.connect() as conn:
        for queue in ("kept", "fleeting", "out"):
            while conn.execute(TAKE.format(queue, 1000)).rowcount:
                pass
        sent = column(conn, "SELECT id FROM sent ORDER BY 1")
        assert column(conn, "SELECT id FROM settled ORDER BY 1") == sent


@pytest.fixture
def clients(old_cluster):
    """Two connections with the old library, and then one with the new."""
    old = [old_cluster.connect() for _ in range(2)]
    for conn in old:
        conn.execute("SELECT jmsq.receive('nothing')")
    old_cluster.installation.install_jmsq()
    return *old, old_cluster.connect()


def test_open_and_prepared_transactions_are_waited_for_while_traffic_goes_on(clients):
    slow, other, admin = clients
    other.execute("SELECT jmsq.send('q', 'taken')")
    other.execute("BEGIN; SELECT jmsq.receive('q'); PREPARE TRANSACTION 'receive'")
    other.execute("BEGIN; SELECT jmsq.send('q', 'prepared'); PREPARE TRANSACTION 'send'")
    with slow.transaction():
        slow.execute("SELECT jmsq.configure('r', max_deliveries => 3)")
        updating = execute_in_background(admin, UPDATE)
        wait_until_blocked(other, admin.info.backend_pid, "Lock")
        slow.execute("SELECT jmsq.send('q', 'slow', dedupe_key => 'k')")

    in_the_way = "SELECT count(*) FROM pg_locks WHERE relation = 'jmsq.stored_message'::regclass"
    assert scalar(other, f"{in_the_way} AND pid = {admin.info.backend_pid}") == 0
    other.execute("SELECT jmsq.send('q', 'meanwhile')")
    other.execute("COMMIT PREPARED 'send'")
    other.execute("ROLLBACK PREPARED 'receive'")
    updating.result(60)
    assert take_bodies(admin, "q") == ["taken", "prepared", "slow", "meanwhile"]


def test_traffic_is_let_through_when_a_long_transaction_began_just_before_the_update_queued(
    old_cluster, clients
):
    first, long, admin = clients
    observer = old_cluster.connect()
    queued = "SELECT count(*) FROM pg_locks WHERE pid = %s AND NOT granted"
    first.execute("BEGIN; SELECT jmsq.send('q', 'first')")
    updating = execute_in_background(admin, UPDATE)
    wait_until_blocked(observer, admin.info.backend_pid, "Lock")
    with long.transaction():
        long.execute("SELECT jmsq.send('q', 'long')")
        first.execute("COMMIT")
        wait_until(lambda: scalar(observer, queued, [admin.info.backend_pid]))
        first.execute("SELECT jmsq.send('q', 'behind')")
    updating.result(60)
    assert take_bodies(admin, "q") == ["first", "long", "behind"]


def test_lock_timeout_bounds_the_update_and_ends_nobody(clients):
    client, _, admin = clients
    admin.execute("SET lock_timeout = 300")
    with client.transaction():
        client.execute("SELECT jmsq.send('q', 'x')")
        with raises_sqlstate("55P03", hint="long transaction"):
            admin.execute(UPDATE)
    assert take_bodies(client, "q") == ["x"]
