"""What reaches the WAL and the disk, and so what a crash keeps."""

import random

import pytest

from helpers.consumers import drain, send
from helpers.support import column, execute_in_background, scalar, wait_until


def wal_bytes(conn, query, params=None):
    """The WAL of a statement and its commit: the least of five runs, as others write some too."""
    amounts = []
    for _ in range(5):
        start = scalar(conn, "SELECT pg_current_wal_insert_lsn()")
        conn.execute(query, params)
        amounts.append(scalar(conn, "SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", [start]))
    return min(amounts)


def test_a_crash_keeps_persistent_messages_only(make_cluster):
    server = make_cluster()

    def send_both(conn, body):
        conn.execute("SELECT jmsq.send('q', %s, persistent => false)", [f"fleeting {body}"])
        send(conn, f"lasting {body}")

    with server.connect() as conn:
        send_both(conn, "1")
    server.restart()
    with server.connect() as conn:
        assert column(conn, "SELECT body FROM jmsq.browse('q')") == ["fleeting 1", "lasting 1"]
        send_both(conn, "2")
        held = "SELECT body FROM jmsq.receive('q', ack_mode => 'client', max_messages => 2)"
        assert column(conn, held) == ["fleeting 1", "lasting 1"]
        send(conn, "lasting 3")
    server.restart("immediate")
    with server.connect() as conn:
        assert drain(conn) == [("lasting 1", 2), ("lasting 2", 1), ("lasting 3", 1)]


def test_only_a_lone_dups_ok_receive_commits_without_waiting(make_cluster):
    """With a synchronous standby that never comes, a commit that waits can be seen waiting."""
    server = make_cluster({"synchronous_commit": "local", "synchronous_standby_names": "absent"})
    with server.connect() as conn, server.connect() as worker:
        conn.execute("CREATE TABLE work (item text)")
        send(conn, *"abcdefghij")
        worker.execute("SET synchronous_commit = on")
        worker.execute("SET client_min_messages = error")
        pid = worker.info.backend_pid
        dups_ok = "SELECT body FROM jmsq.receive('q', ack_mode => 'dups_ok')"

        def commit_waits(statements):
            done = execute_in_background(worker, statements)
            waiting = "SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = %s"
            wait_until(lambda: done.done() or scalar(conn, waiting, [pid]))
            waits = not done.done()
            if waits:
                worker.cancel()
            done.result(30)
            return waits

        assert commit_waits("SELECT jmsq.receive('q')")
        assert not commit_waits(dups_ok)
        assert not commit_waits(f"BEGIN; {dups_ok}; {dups_ok}; COMMIT")
        assert commit_waits(f"INSERT INTO work {dups_ok}")
        assert commit_waits(f"INSERT INTO work VALUES ('before'); {dups_ok}")
        assert commit_waits(f"{dups_ok}; SELECT jmsq.send('other', 'x')")
        assert commit_waits(f"{dups_ok}; SELECT jmsq.receive('q')")
        assert scalar(worker, "SHOW synchronous_commit") == "on"
        assert drain(conn) == [("j", 1)]


def test_a_non_persistent_body_stays_out_of_the_wal(conn):
    send(conn, "makes the queue")
    body = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 10000) n)"
    assert wal_bytes(conn, f"SELECT jmsq.send('q', {body}, persistent => false)") < 1000
    assert wal_bytes(conn, f"SELECT jmsq.send('q', {body})") > 200_000


@pytest.mark.parametrize("size", [100, 1500, 1_000_000])
def test_a_lease_does_not_rewrite_the_row_or_its_body(conn, size):
    conn.execute("SELECT jmsq.send('q', %b)", [random.Random(size).randbytes(size)])
    place = scalar(conn, "SELECT ctid FROM jmsq.stored_message")
    assert wal_bytes(conn, "SELECT id FROM jmsq.receive('q', -1, lease_ms => 1)") < 600
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('q', -1, lease_ms => 60000)")
    assert wal_bytes(conn, "SELECT jmsq.extend(%s, 60000)", [receipt]) < 600
    assert scalar(conn, "SELECT ctid FROM jmsq.stored_message") == place
