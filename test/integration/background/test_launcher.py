"""After the worker has left, a client that makes no jmsq call still gets one."""

from pathlib import Path

from helpers.lifecycle import notified, worker_pids
from helpers.support import scalar, wait_until, wait_until_gone


def leave_a_delayed_message(server, observer):
    with server.connect("app") as conn:
        conn.execute("CREATE EXTENSION jmsq")
        conn.execute("SELECT jmsq.send('orders', 'later', delay_ms => 3000)")
        (pid,) = wait_until(lambda: worker_pids(observer, "app"), what="the worker to start")
    wait_until_gone(observer, pid)


def sentries(observer):
    """The sentry is in no database, so pg_stat_activity does not list it."""
    postmaster = scalar(observer, "SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1)")
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_child = f"PPid:\t{postmaster}\n" in (process / "status").read_text()
            if is_child and b"jmsq sentry" in (process / "cmdline").read_bytes():
                found.append(process.name)
        except OSError:
            continue
    return found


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
