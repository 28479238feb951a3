"""A server that cannot write WAL stops, and comes back with all that it confirmed.

A limit on one backend's file size stands in for the full disk. It needs no privilege, and like a
full disk it cuts a write short and fails the next.
"""

import shutil
import subprocess

import psycopg
import pytest

from helpers.lifecycle import assert_indexes_are_sound
from helpers.support import column, rows, scalar, unprivileged, wait_until

BODY = "x" * 1500
ROOM = 500_000

SEND = "INSERT INTO sent SELECT jmsq.send_batch('orders', array_fill(%s::text, '{3}')) RETURNING id"
SETTLE = "INSERT INTO settled SELECT id FROM jmsq.receive('orders') RETURNING id"


def leave_little_room_for_wal(conn):
    """The limit is on every file, so first go further into a WAL segment than a table will grow."""
    conn.execute("SELECT pg_switch_wal()")
    conn.execute("SELECT pg_logical_emit_message(true, 'padding', repeat('x', %s))", [8 * ROOM])
    used = scalar(conn, "SELECT file_offset FROM pg_walfile_name_offset(pg_current_wal_lsn())")
    limits = [f"--fsize={used + ROOM}:", "--core=0:"]
    pid = conn.info.backend_pid
    subprocess.run(["prlimit", f"--pid={pid}", *limits], check=True, **unprivileged())


def test_what_was_confirmed_before_the_wal_ran_out_of_room_is_kept(make_cluster):
    if not shutil.which("prlimit"):
        pytest.skip("prlimit is not installed")
    server = make_cluster({"autovacuum": "off", "restart_after_crash": "off"})
    sent, settled = [], []
    with server.connect() as conn:
        conn.execute("CREATE TABLE sent (id bigint); CREATE TABLE settled (id bigint)")
        sent += column(conn, SEND, [BODY])  # the first call makes shared memory, a file too
        leave_little_room_for_wal(conn)
        server.expect_fault("PANIC: +could not write to log file")
        server.expect_fault(rf"\(PID {conn.info.backend_pid}\) was terminated by signal 6")
        with pytest.raises(psycopg.Error):
            for _ in range(ROOM // len(BODY)):
                sent += column(conn, SEND, [BODY])
                settled += column(conn, SETTLE)
    wait_until(lambda: not server.running, what="the server to stop")
    assert "could not write to log file" in server.log()
    assert len(settled) > 20

    server.start()
    with server.connect() as conn:
        # The call that failed may have committed as well, and then with its ledger rows.
        all_sent = column(conn, "SELECT id FROM sent ORDER BY id")
        all_settled = column(conn, "SELECT id FROM settled ORDER BY id")
        assert all_sent[:len(sent)] == sent
        assert all_settled[:len(settled)] == settled
        left = rows(conn, "SELECT id, body FROM jmsq.receive('orders', max_messages => 10000)")
        assert [(id, BODY) for id in all_settled] + left == [(id, BODY) for id in all_sent]
        assert_indexes_are_sound(conn)
