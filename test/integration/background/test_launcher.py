"""After the worker has left, a client that makes no jmsq call still gets one."""

from helpers.lifecycle import notified, worker_pids
from helpers.support import column, wait_until, wait_until_gone


def leave_a_delayed_message(server, observer):
    with server.connect("app") as conn:
        conn.execute("CREATE EXTENSION jmsq")
        conn.execute("SELECT jmsq.send('orders', 'later', delay_ms => 3000)")
        (pid,) = wait_until(lambda: worker_pids(observer, "app"), what="the worker to start")
    wait_until_gone(observer, pid)


def sentries(observer):
    return column(observer, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'jmsq sentry'")


def test_a_plain_listen_hears_the_end_of_a_delay_from_before_it_connected(make_cluster):
    server = make_cluster()
    server.sql("CREATE DATABASE app")
    with server.connect() as observer:
        leave_a_delayed_message(server, observer)
    with server.connect("app") as listener, notified(listener, "orders"):
        listener.execute("LISTEN jmsq_orders")


def test_the_sentry_leaves_when_its_database_is_dropped(make_cluster):
    server = make_cluster()
    server.sql("CREATE DATABASE app")
    with server.connect() as observer:
        leave_a_delayed_message(server, observer)
        wait_until(lambda: sentries(observer), what="the sentry to start")
        observer.execute("DROP DATABASE app")
        wait_until(lambda: not sentries(observer), what="the sentry to leave")


def test_jobs_go_on_after_the_sentry_and_the_worker_are_ended_together(make_cluster):
    server = make_cluster()
    server.sql("CREATE DATABASE app")
    server.sql("SELECT jmsq.schedule('tick', '* * * * * *', 'ticks', 'tick')")
    with server.connect("template1") as observer:
        leave_a_delayed_message(server, observer)
        wait_until(lambda: len(sentries(observer)) == 1, what="the sentry to start")
        (old,) = worker_pids(observer, "postgres")
        end = "SELECT pg_terminate_backend(pid, 60000) FROM unnest(%s::int[]) pid"
        observer.execute(end, [[old, *sentries(observer)]])
        wait_until(lambda: worker_pids(observer, "postgres"), what="another worker")
