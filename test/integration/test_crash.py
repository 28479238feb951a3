"""Whatever is killed, each committed send is settled exactly once or becomes a dead letter.

JMSQ_SOAK=1, as `make soak` sets it, makes the run long.
"""

import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from helpers import ledger_client
from helpers.support import SOAK, column, rows, scalar, wait_until, wait_until_gone

CRASHES, MESSAGES, BATCH = (100, 1_000_000, 400) if SOAK else (4, 10_000, 60)
MAX_DELIVERIES = 6
ROLES = ["producer", "producer", "transacted", "transacted", "client", "lease"]

# The ledgers have no keys: a message that is settled twice must show, not be refused.
SET_UP = f"""
    CREATE EXTENSION amcheck;
    CREATE TABLE sent (id bigint, digest text, persistent boolean, fate text);
    CREATE TABLE settled (id bigint, digest text, number bigserial);
    SELECT jmsq.configure('payments', max_deliveries => {MAX_DELIVERIES},
                          max_length => {20 * BATCH});
"""


class Workload:
    """The clients, and the ways to hurt them and their server."""

    def __init__(self, cluster, confirmations):
        self.cluster = cluster
        self.confirmations = confirmations
        self.conn = cluster.connect()
        self.conn.execute(SET_UP)
        self.clients = [(role, self.start_client(role)) for role in ROLES]

    def start_client(self, role):
        arguments = [role, self.cluster.conninfo(), str(BATCH), self.confirmations]
        return subprocess.Popen([sys.executable, Path(ledger_client.__file__), *arguments])

    def stop_clients(self, *roles):
        for role, process in self.clients:
            if role in roles:
                process.kill()
                process.wait()
        self.clients = [client for client in self.clients if client[0] not in roles]

    def backends(self, processes):
        query = "SELECT pid FROM pg_stat_activity WHERE application_name = ANY (%s)"
        return column(self.conn, query, [[str(process.pid) for process in processes]])

    def some_backend(self):
        processes = [process for _, process in self.clients]
        return random.choice(self.wait_for(lambda: self.backends(processes), "a client's backend"))

    def worker(self):
        query = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'jmsq worker'"
        return self.wait_for(lambda: scalar(self.conn, query), "the worker")

    def wait_for(self, condition, what):
        def holds():
            for role, process in self.clients:
                assert process.poll() is None, f"a {role} client has failed"
            self.finish_orphans()
            return condition()

        return wait_until(holds, timeout=60, what=what)

    def finish_orphans(self):
        """Be the transaction manager for prepared transactions whose backend has gone."""
        prepared = column(self.conn, "SELECT gid FROM pg_prepared_xacts")
        alive = column(self.conn, "SELECT pid::text FROM pg_stat_activity")
        still_prepared = column(self.conn, "SELECT gid FROM pg_prepared_xacts")
        for gid in prepared:
            if gid.split()[0] not in alive and gid in still_prepared:
                self.conn.execute(f"{random.choice(['COMMIT', 'ROLLBACK'])} PREPARED '{gid}'")

    def settle_more(self, count):
        position = "SELECT last_value FROM settled_number_seq"
        goal = scalar(self.conn, position) + count
        self.wait_for(lambda: scalar(self.conn, position) >= goal, "messages to be settled")

    # Faults that the server survives

    def kill_client(self):
        role, process = self.clients.pop(random.randrange(len(self.clients)))
        process.kill()
        process.wait()
        self.clients.append((role, self.start_client(role)))

    def terminate(self, pid):
        self.conn.execute("SELECT pg_terminate_backend(%s)", [pid])
        wait_until_gone(self.conn, pid)

    def terminate_backend(self):
        self.terminate(self.some_backend())

    def terminate_worker(self):
        self.terminate(self.worker())

    # Faults that end in crash recovery

    def kill_backend(self):
        self.cluster.kill_process(self.some_backend())

    def kill_worker(self):
        self.cluster.kill_process(self.worker())

    def kill_server(self):
        self.cluster.kill()
        self.cluster.start()

    def stop_server_at_once(self):
        self.cluster.restart("immediate")

    def run(self):
        """Give the number of faults of each kind."""
        mild = [self.kill_client, self.terminate_backend, self.terminate_worker]
        crashes = [self.kill_backend, self.kill_worker, self.kill_server, self.stop_server_at_once]
        faults = Counter()
        stretch = MESSAGES // CRASHES // 2
        for number in range(CRASHES):
            for fault in (mild[number % len(mild)], crashes[number % len(crashes)]):
                self.settle_more(stretch)
                fault()
                faults[fault.__name__] += 1
            self.conn.close()
            self.conn = self.cluster.connect()
        while scalar(self.conn, "SELECT count(*) FROM sent WHERE persistent") < MESSAGES:
            self.settle_more(stretch)
        return faults

    def drain(self):
        """Stop the producers, and let the consumers empty the queue with no help."""
        self.stop_clients("producer")
        consumers = [str(process.pid) for _, process in self.clients]
        strays = """SELECT count(*) FROM pg_stat_activity
                     WHERE application_name ~ '^[0-9]+$' AND application_name <> ALL (%s)"""
        self.wait_for(lambda: scalar(self.conn, strays, [consumers]) == 0, "the producers to go")
        self.finish_orphans()
        left = "SELECT ready + delayed + in_flight FROM jmsq.stats WHERE name = 'payments'"
        self.wait_for(lambda: scalar(self.conn, left) == 0, "the queue to be empty")
        self.stop_clients(*ROLES)


@pytest.fixture
def workload(make_cluster, tmp_path):
    settings = {"autovacuum_naptime": "1s", "max_wal_size": "256MB"}
    workload = Workload(make_cluster(settings), tmp_path / "confirmations")
    yield workload
    workload.stop_clients(*ROLES)
    workload.conn.close()


def check_ledgers(conn, confirmations):
    conn.execute(
        """CREATE TABLE dead AS
           SELECT id, md5(body) AS digest, properties FROM jmsq.browse('payments.DLQ');
           CREATE VIEW outcome AS
           SELECT id, digest FROM settled UNION ALL SELECT id, digest FROM dead;
           ANALYZE"""
    )
    wrongs = {
        "id used twice": "SELECT id FROM sent GROUP BY id HAVING count(*) > 1",
        "lost": "SELECT id FROM sent WHERE persistent EXCEPT SELECT id FROM outcome",
        "doubled": "SELECT id FROM outcome GROUP BY id HAVING count(*) > 1",
        "never sent, or changed": "SELECT * FROM outcome EXCEPT SELECT id, digest FROM sent",
        "stranded": """SELECT id FROM jmsq.stored_message UNION ALL
                       SELECT id FROM jmsq.stored_message_unlogged EXCEPT SELECT id FROM dead""",
        "dead too soon": f"""
            SELECT id FROM dead JOIN sent USING (id)
             WHERE (properties ->> 'JMS_jmsq_delivery_count')::int < {MAX_DELIVERIES}
               AND (fate, properties ->> 'JMS_jmsq_reason') <> ('reject', 'rejected')""",
    }
    found = {wrong: column(conn, f"{query} LIMIT 20") for wrong, query in wrongs.items()}
    assert found == dict.fromkeys(wrongs, [])

    # A ledger would be lost along with its messages, so it is checked against what clients saw.
    confirmed = [line.split() for line in confirmations.read_text().splitlines()]
    for ledger in ("sent", "settled"):
        ids = [int(id) for name, id in confirmed if name == ledger]
        assert ids
        query = f"SELECT unnest(%s::bigint[]) EXCEPT SELECT id FROM {ledger}"
        assert column(conn, query, [ids]) == [], f"confirmed commits are missing from {ledger}"


def check_storage(cluster, conn):
    relations = """SELECT oid::regclass::text FROM pg_class
                    WHERE relnamespace = 'jmsq'::regnamespace AND relkind = %s"""
    tables, indexes = column(conn, relations, ["r"]), column(conn, relations, ["i"])
    assert tables and indexes
    for table in tables:
        assert rows(conn, "SELECT * FROM verify_heapam(%s, check_toast => true)", [table]) == []
    for index in indexes:
        conn.execute("SELECT bt_index_parent_check(%s::regclass, true, true)", [index])
    cluster.stop()
    cluster.run_as_server("pg_checksums", "--check", "--pgdata", cluster.datadir)


def test_every_committed_send_is_settled_once_or_dead_whatever_is_killed(workload, capsys):
    started = time.monotonic()
    faults = workload.run()
    workload.drain()

    conn = workload.conn
    check_ledgers(conn, workload.confirmations)
    sent, settled, dead = (
        scalar(conn, f"SELECT count(*) FROM {table}") for table in ("sent", "settled", "dead")
    )
    assert 0 < dead < settled
    recoveries = workload.cluster.log().count("automatic recovery in progress")
    assert recoveries >= CRASHES
    check_storage(workload.cluster, conn)

    if SOAK:
        with capsys.disabled():
            print(
                f"\n{sent} messages sent: {settled} settled once, {dead} dead letters, and"
                f" {sent - settled - dead} non-persistent ones dropped by {recoveries} crashes,"
                f" in {time.monotonic() - started:.0f} s"
            )
            for name, count in faults.items():
                print(f"{count:5} {name.replace('_', ' ')}")
