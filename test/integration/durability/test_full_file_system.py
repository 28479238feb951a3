"""The tables' file system really fills up. It is part of `make soak`, and takes root."""

import subprocess
from contextlib import suppress

import psycopg
import pytest

from helpers.consumers import browse
from helpers.disk import mounted
from helpers.handlers import RECORD, define, done, finding
from helpers.integrity import check_relations
from helpers.manual import example
from helpers.support import SOAK, column, hand_over, rows, scalar, wait_until

__test__ = SOAK

SEND = "SELECT jmsq.send_batch('q', array_fill(repeat('x', 1500), '{20}'))"
DISK = "SELECT severity FROM jmsq.health() WHERE subject = 'disk'"


def test_nothing_is_lost_and_the_runbook_frees_space_with_the_history_whole(make_cluster):
    server = make_cluster({"autovacuum": "off"}, extension=False)
    spare = server.directory / "spare"
    spare.mkdir()
    with mounted(server.directory / "small", "-t", "tmpfs", "-o", "size=24m", "tmpfs") as disk:
        server.sql(f"CREATE TABLESPACE small LOCATION '{disk.path}'")
        server.sql("CREATE DATABASE shop TABLESPACE small")
        with server.connect("shop") as conn:
            conn.execute("CREATE EXTENSION jmsq")
            conn.execute("SELECT jmsq.configure('q', 2, retention_ms => 3600000)")
            sent = [id for _ in range(150) for id in column(conn, SEND)]
            settled = column(conn, "SELECT id FROM jmsq.receive('q', max_messages => 2000)")
            with suppress(psycopg.errors.DiskFull):
                while True:
                    sent += column(conn, SEND)

            conn.execute("SET work_mem = '256kB'")
            spills = "receive('q', max_messages => 100000, lease_ms => 1)"
            for call in ["receive('q', max_messages => 100)", "purge('q')", spills] * 5:
                with pytest.raises(psycopg.errors.DiskFull):
                    conn.execute(f"SELECT jmsq.{call}")
            assert rows(conn, DISK) == [("error",)]

            conn.execute(f"CREATE TABLESPACE spare LOCATION '{hand_over(spare)}'")
            conn.execute(example("docs/runbook.md", "SET TABLESPACE"))
            receive = "SELECT id, delivery_count FROM jmsq.receive('q', max_messages => 100)"
            taken = [row for batch in iter(lambda: rows(conn, receive), []) for row in batch]
            assert settled + [id for id, _ in taken] == sent
            assert {count for _, count in taken} == {1} and browse(conn, "q.DLQ") == []
            conn.execute("SET work_mem = '64MB'")  # there is no room for a temporary file
            kept = "SELECT count(*) FROM jmsq.history('q', max_rows => 100000)"
            assert scalar(conn, kept) == len(sent) and rows(conn, DISK) == []
            conn.execute(SEND)
            check_relations(conn)
        # The server's own last checkpoint needs room too.
        subprocess.run(["mount", "-o", "remount,size=64m", disk.path], check=True)
        server.stop()


def test_a_handlers_messages_wait_for_space_and_health_says_why(make_cluster):
    server = make_cluster({"autovacuum": "off"}, extension=False)
    with mounted(server.directory / "small", "-t", "tmpfs", "-o", "size=24m", "tmpfs") as disk:
        server.sql(f"CREATE TABLESPACE small LOCATION '{disk.path}'")
        server.sql("CREATE DATABASE shop TABLESPACE small")
        with server.connect("shop") as conn:
            conn.execute("CREATE EXTENSION jmsq")
            define(conn, RECORD)
            conn.execute("SELECT jmsq.configure('q', 1), jmsq.pause('q'), jmsq.handle('q', 'work')")
            conn.execute("SELECT jmsq.send_batch('q', ARRAY['a', 'b', 'c'])")
            with suppress(OSError), open(disk.path / "ballast", "wb", buffering=0) as ballast:
                while True:
                    ballast.write(bytes(4096))

            conn.execute("SELECT jmsq.resume('q')")
            wait_until(lambda: "53100: could not" in finding(conn, "q"), what="the finding")
            (disk.path / "ballast").unlink()
            assert sorted(done(conn, 3, "body || attempt")) == ["a1", "b1", "c1"]
        server.stop()
