"""The background worker comes and goes with its database's clients, and delivery needs none."""

from helpers.consumers import browse
from helpers.lifecycle import assert_a_listener_wakes, lease, notified, take_bodies, worker_pids
from helpers.support import column, scalar, wait_until, wait_until_gone


def wait_for_worker(conn, database):
    (pid,) = wait_until(lambda: worker_pids(conn, database), what="the worker to start")
    return pid


def test_the_worker_leaves_after_the_last_client_and_comes_back(cluster, conn, connect, database):
    conn.execute("SELECT jmsq.send('orders', 'first')")
    with cluster.connect() as observer:
        pid = wait_for_worker(observer, database)
        conn.close()
        wait_until_gone(observer, pid)
        connect()
        assert wait_for_worker(observer, database) != pid
    assert_a_listener_wakes(connect)


def test_a_terminated_worker_is_replaced_with_no_further_call(conn, connect, database):
    listener = connect()
    listener.execute("SELECT jmsq.listen('orders')")
    conn.execute("SELECT jmsq.send('orders', 'first')")
    lease(conn, "orders", 1000)
    pid = wait_for_worker(conn, database)
    conn.execute("SELECT pg_terminate_backend(%s)", [pid])
    wait_until_gone(conn, pid)
    assert wait_for_worker(conn, database) != pid

    assert column(conn, "SELECT body FROM jmsq.receive('orders', 30000)") == ["first"]
    with notified(listener, "orders"):
        conn.execute("SELECT jmsq.send('orders', 'second', delay_ms => 50)")


def test_a_worker_that_is_killed_outright_is_replaced_after_recovery(make_cluster):
    server = make_cluster()
    with server.connect() as conn:
        conn.execute("SELECT jmsq.configure('orders', expiry_queue => 'expired')")
        conn.execute("SELECT jmsq.send('orders', 'stale', ttl_ms => 300)")
        conn.execute("SELECT jmsq.send('orders', 'fresh')")
        server.kill_process(wait_for_worker(conn, "postgres"))

    with server.connect() as conn:
        assert column(conn, "SELECT body FROM jmsq.receive('expired', 30000)") == ["stale"]
        assert take_bodies(conn, "orders") == ["fresh"]
    assert_a_listener_wakes(server.connect)


def test_with_no_free_slot_delivery_goes_on_and_the_worker_starts_later(make_cluster):
    server = make_cluster({"max_worker_processes": 1, "max_logical_replication_workers": 0})
    server.sql("CREATE DATABASE second")
    worker_finding = "SELECT severity FROM jmsq.health() WHERE subject = 'worker'"
    with server.connect() as occupant, server.connect("second") as conn:
        occupant.execute("SELECT jmsq.create_queue('orders')")
        pid = wait_for_worker(occupant, "postgres")
        warnings = []
        conn.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        conn.execute("CREATE EXTENSION jmsq")

        conn.execute("SELECT jmsq.configure('orders', expiry_queue => 'expired')")
        conn.execute("SELECT jmsq.send('orders', 'stale', ttl_ms => 1)")
        wait_until(lambda: not browse(conn, "orders"), what="the message to expire")
        conn.execute("SELECT jmsq.send('orders', 'first')")
        lease(conn, "orders", 50)
        assert column(conn, "SELECT body FROM jmsq.receive('orders', 30000)") == ["first"]
        conn.execute("SELECT jmsq.maintain()")
        assert take_bodies(conn, "expired") == ["stale"]
        assert scalar(conn, worker_finding) == "error"

        conn.execute("SELECT jmsq.listen('mail')")
        with notified(conn, "mail"):
            conn.execute("SELECT jmsq.send('mail', 'sent with no worker')")
            occupant.close()
            wait_until_gone(conn, pid)
            wait_until(lambda: not scalar(conn, worker_finding), what="the worker to find a slot")
        assert warnings == ["jmsq worker cannot start: no background worker slot is free"]
