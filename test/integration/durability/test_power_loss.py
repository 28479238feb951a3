"""A power cut loses nothing that was confirmed. It is part of `make soak`, and takes root.

The data directory is on ext4 in a loop file, which is shut down without flushing its log.
"""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import psycopg
import pytest

from helpers.disk import mounted
from helpers.integrity import check_relations
from helpers.support import SOAK, column, in_background, scalar, wait_until

__test__ = SOAK

CUTS = 10
SEND = "INSERT INTO sent SELECT jmsq.send_batch('q', array_fill('m'::text, '{5}')) RETURNING id"
RECEIVE = """INSERT INTO settled SELECT id FROM jmsq.receive('q', 100, max_messages => 2)
             RETURNING id"""
LEASE = "SELECT id, receipt FROM jmsq.receive('q', 100, lease_ms => 500)"
ACK = "INSERT INTO settled SELECT %s WHERE jmsq.ack(%s, missing_ok => true) RETURNING id"


def send(conn):
    return "sent", column(conn, SEND)


def receive(conn):
    return "settled", column(conn, RECEIVE)


def lease_and_ack(conn):
    leased = conn.execute(LEASE).fetchone()
    return "settled", column(conn, ACK, leased) if leased else []


@contextmanager
def server_on_own_disk(make_cluster, **settings):
    if not shutil.which("mkfs.ext4"):
        pytest.skip("mkfs.ext4 is not installed")
    server = make_cluster({"fsync": "on", "max_wal_size": "64MB", **settings}, start=False)
    image = server.directory / "disk.img"
    subprocess.run(["mkfs.ext4", "-q", image, "512M"], check=True)
    with mounted(server.directory / "disk", "-o", "loop", image) as disk:
        subprocess.run(["mv", server.datadir, disk.path], check=True)
        server.datadir.symlink_to(disk.path / "data")
        server.start()
        server.sql(
            """CREATE EXTENSION jmsq;
               CREATE TABLE sent (id bigint);
               CREATE TABLE settled (id bigint);
               SELECT jmsq.configure('q', max_deliveries => 0, retention_ms => 3600000)"""
        )
        server.sql("CHECKPOINT")
        subprocess.run(["sync", "--file-system", disk.path], check=True)
        try:
            yield server, disk
        finally:
            server.stop("immediate")


def lose_power_under_load(server, disk):
    """Gives what the clients were told had committed, and is missing after the restart."""
    confirmed = []

    def work(step):
        with suppress(psycopg.Error), server.connect() as conn:
            while True:
                ledger, ids = step(conn)
                confirmed.extend((ledger, id) for id in ids)

    clients = [in_background(work, step) for step in (send, send, receive, lease_and_ack)]
    wait_until(lambda: sum(ledger == "settled" for ledger, _ in confirmed) > 300, timeout=120)
    server.expect_fault("PANIC:|terminated by signal")
    disk.cut_power()
    server.kill()
    for client in clients:
        client.result(60)
    disk.unmount()
    disk.mount()
    server.start()
    both = "SELECT 'sent', id FROM sent UNION ALL SELECT 'settled', id FROM settled"
    with server.connect() as conn:
        return set(confirmed) - set(conn.execute(both))


def test_every_confirmed_send_is_settled_once_through_power_cuts(make_cluster):
    with server_on_own_disk(make_cluster) as (server, disk):
        for _ in range(CUTS):
            assert lose_power_under_load(server, disk) == set()
        with server.connect() as conn:
            while scalar(conn, "SELECT ready + in_flight FROM jmsq.stats WHERE name = 'q'"):
                conn.execute(RECEIVE.replace("=> 2", "=> 10000"))
            sent = column(conn, "SELECT id FROM sent ORDER BY id")
            assert len(set(sent)) == len(sent)
            assert column(conn, "SELECT id FROM settled ORDER BY id") == sent
            history = "SELECT message_id FROM jmsq.history('q', max_rows => 10000000) ORDER BY 1"
            assert column(conn, history) == sent
            check_relations(conn)


def test_the_same_cut_does_lose_messages_without_synchronous_commit(make_cluster):
    """Otherwise the test above would prove nothing."""
    careless = {"synchronous_commit": "off", "wal_writer_delay": "10s"}
    with server_on_own_disk(make_cluster, **careless) as (server, disk):
        assert "sent" in {ledger for ledger, _ in lose_power_under_load(server, disk)}
