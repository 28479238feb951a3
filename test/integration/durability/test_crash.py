"""Whatever is killed, each committed send is settled exactly once or becomes a dead letter.

Tenants, limits, edits, shared bodies, last values, history, handlers and a schedule are all in use,
and one crash is followed by a failover. JMSQ_SOAK=1, as `make soak` sets it, makes the run long.
"""

import random
import subprocess
import sys
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import pytest

from helpers import ledger_client
from helpers.integrity import ORPHANS, check_relations, check_restore
from helpers.support import SOAK, column, rows, scalar, wait_until, wait_until_gone

CRASHES, MESSAGES, BATCH = (100, 1_000_000, 400) if SOAK else (4, 10_000, 60)
CRASHES_BEFORE_FAILOVER = 20 if SOAK else 2
MAX_DELIVERIES = 6
MAX_IN_FLIGHT, TENANT_MAX_IN_FLIGHT = 3 * BATCH // 2, BATCH // 2
ROLES = "producer producer editor transacted transacted client lease subscriber".split()
LOSSLESS = ["payments", "audit", "mirror"]  # the queues in which no message replaces another

# The ledgers have no keys: a message that is settled twice must show, not be refused.
SET_UP = f"""
    CREATE TABLE sent (queue text, id bigint, digest uuid, persistent bool, fate text, product int);
    CREATE TABLE edited (queue text, id bigint, verb text, digest uuid, number bigserial);
    CREATE TABLE settled (queue text, id bigint, digest uuid, number bigserial);
    CREATE TABLE held (tenant text, count int, since float8, until float8);
    CREATE TABLE ticked (scheduled_at text);

    SELECT jmsq.configure('payments', max_deliveries => {MAX_DELIVERIES},
                          max_length => {20 * BATCH}, retention_ms => 2000,
                          tenant_property => 'tenant', max_in_flight => {MAX_IN_FLIGHT},
                          tenant_max_in_flight => {TENANT_MAX_IN_FLIGHT});
    SELECT jmsq.subscribe('events', name, durable => true),
           jmsq.configure(name, max_deliveries => {MAX_DELIVERIES}, redelivery_delay_ms => 50,
                          redelivery_multiplier => 1, retention_ms => jmsq.ms('1 day'))
      FROM unnest(ARRAY['audit', 'mirror']) name;
    SELECT jmsq.configure('prices', max_deliveries => 0, last_value_property => 'product');
    SELECT jmsq.configure('ticks', max_deliveries => 0);

    CREATE FUNCTION settle(m jmsq.message) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        INSERT INTO public.settled
        VALUES (replace(m.destination, 'events', 'audit'), m.id, md5(m.body)::uuid);
        ASSERT m.properties ->> 'fate' = 'settle';
    END $$;
    CREATE FUNCTION tick(m jmsq.message) RETURNS void LANGUAGE sql AS
        $$ INSERT INTO public.ticked VALUES (m.properties ->> 'JMS_jmsq_scheduled_at') $$;
    SELECT jmsq.handle('audit', 'settle', 2), jmsq.handle('prices', 'settle'),
           jmsq.handle('ticks', 'tick');
    SELECT jmsq.schedule('clock', '* * * * * *', 'ticks', 'tick'::text, missed => 'all');
"""

HAS_MET_EVERYTHING = """
    SELECT (SELECT count(DISTINCT verb) FROM edited) = 3 AND (SELECT count(*) FROM ticked) > 1
       AND (SELECT count(DISTINCT queue) FROM settled) = 4
       AND EXISTS (SELECT FROM jmsq.stored_body)"""


class Workload:
    """The clients, and the ways to hurt them and their server."""

    def __init__(self, primary, standby, confirmations):
        self.cluster, self.standby = primary, standby
        self.confirmations = confirmations
        self.conninfo = (
            f"{primary.conninfo()} host={primary.host},{standby.host}"
            " target_session_attrs=primary"
        )
        self.conn = primary.connect()
        state = "SELECT sync_state FROM pg_stat_replication"
        wait_until(lambda: column(self.conn, state) == ["sync"], what="a synchronous standby")
        self.conn.execute(SET_UP)
        self.clients = [(role, self.start_client(role)) for role in ROLES]

    def start_client(self, role):
        arguments = [role, self.conninfo, str(BATCH), self.confirmations]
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

    def fail_over(self):
        self.cluster.kill()
        self.cluster = self.standby
        self.cluster.promote()

    def run(self):
        """Give the number of faults of each kind."""
        mild = cycle([self.kill_client, self.terminate_backend, self.terminate_worker])
        kinds = [self.kill_backend, self.kill_worker, self.kill_server, self.stop_server_at_once]
        crashes = list(islice(cycle(kinds), CRASHES))
        crashes.insert(CRASHES_BEFORE_FAILOVER, self.fail_over)
        faults = Counter()
        stretch = MESSAGES // len(crashes) // 2
        for crash in crashes:
            for fault in (next(mild), crash):
                self.settle_more(stretch)
                fault()
                faults[fault.__name__] += 1
            self.conn.close()
            self.conn = self.cluster.connect()

        sent = "SELECT count(*) FROM sent WHERE persistent"
        while (missing := MESSAGES - scalar(self.conn, sent)) > 0:
            for _ in range(0, missing, stretch):
                self.settle_more(stretch)
        self.wait_for(lambda: scalar(self.conn, HAS_MET_EVERYTHING), "every feature to be used")
        return faults

    def drain(self):
        """Stop the producers, and let the consumers and the worker finish with no help."""
        self.stop_clients("producer", "editor")
        self.conn.execute("SELECT jmsq.unschedule('clock')")
        consumers = [str(process.pid) for _, process in self.clients]
        strays = """SELECT count(*) FROM pg_stat_activity
                     WHERE application_name ~ '^[0-9]+$' AND application_name <> ALL (%s)"""
        self.wait_for(lambda: scalar(self.conn, strays, [consumers]) == 0, "the producers to go")
        self.finish_orphans()
        left = "SELECT sum(ready + delayed + in_flight) FROM jmsq.stats WHERE name NOT LIKE '%.DLQ'"
        self.wait_for(lambda: scalar(self.conn, left) == 0, "the queues to be empty")
        self.wait_for(lambda: not column(self.conn, ORPHANS), "the shared bodies to go")
        self.stop_clients(*ROLES)


@pytest.fixture
def workload(make_cluster, tmp_path):
    primary = make_cluster(
        {
            "autovacuum_naptime": "1s",
            "max_wal_size": "192MB",
            "wal_keep_size": "96MB",
            "wal_retrieve_retry_interval": "50ms",
        }
    )
    standby = make_cluster(standby_of=primary)
    primary.configure(synchronous_standby_names="standby")
    primary.reload()
    workload = Workload(primary, standby, tmp_path / "confirmations")
    yield workload
    workload.stop_clients(*ROLES)
    workload.conn.close()


def check_nothing_is(conn, wrongs):
    found = {wrong: column(conn, f"{query} LIMIT 20") for wrong, query in wrongs.items()}
    assert found == dict.fromkeys(wrongs, [])


def check_ledgers(conn):
    conn.execute(
        f"""SET work_mem = '128MB';
            CREATE TABLE dead AS
            SELECT queue, id, md5(body)::uuid AS digest, properties
              FROM unnest(ARRAY{LOSSLESS}) queue, jmsq.browse(queue || '.DLQ');
            CREATE VIEW amended AS
            SELECT DISTINCT ON (queue, id) queue, id, digest FROM edited WHERE verb = 'amend'
             ORDER BY queue, id, number DESC;
            CREATE VIEW outcome AS
            SELECT queue, id, digest FROM settled UNION ALL
            SELECT queue, id, digest FROM dead UNION ALL
            SELECT queue, id, NULL FROM edited WHERE verb = 'cancel';
            ANALYZE"""
    )
    check_nothing_is(
        conn,
        {
            "an id used twice": "SELECT id FROM sent GROUP BY id, queue HAVING count(*) > 1",
            "lost": """SELECT id FROM sent s WHERE persistent AND queue <> 'prices' AND NOT EXISTS
                       (SELECT FROM outcome o WHERE (o.queue, o.id) = (s.queue, s.id))""",
            "a last value lost": """SELECT max(id) FROM sent WHERE queue = 'prices' GROUP BY product
                                    EXCEPT SELECT id FROM settled WHERE queue = 'prices'""",
            "doubled": "SELECT id FROM outcome GROUP BY id, queue HAVING count(*) > 1",
            "never sent, or changed": """
                SELECT id FROM outcome o LEFT JOIN sent s USING (queue, id)
                                         LEFT JOIN amended a USING (queue, id)
                 WHERE s.digest IS NULL OR o.digest <> coalesce(a.digest, s.digest)""",
            "stranded": """SELECT id FROM jmsq.stored_message UNION ALL
                           SELECT id FROM jmsq.stored_message_unlogged
                           EXCEPT ALL SELECT id FROM dead""",
            "dead too soon": f"""
                SELECT id FROM dead JOIN sent USING (queue, id)
                 WHERE (properties ->> 'JMS_jmsq_delivery_count')::int < {MAX_DELIVERIES}
                   AND (fate, properties ->> 'JMS_jmsq_reason') <> ('reject', 'rejected')""",
        },
    )


def check_confirmations(conn, confirmations):
    """A ledger would be lost along with its messages, so it is checked against what clients saw."""
    confirmed = [line.split() for line in confirmations.read_text().splitlines()]
    for ledger in ("sent", "edited", "settled"):
        ids = [int(id) for name, id in confirmed if name == ledger]
        assert ids
        query = f"SELECT unnest(%s::bigint[]) EXCEPT SELECT id FROM {ledger}"
        assert column(conn, query, [ids]) == [], f"confirmed commits are missing from {ledger}"


def check_limits(conn):
    [(of_queue, of_tenant)] = rows(
        conn,
        """SELECT max(of_queue), max(of_tenant)
             FROM (SELECT sum(step) OVER (ORDER BY at) AS of_queue,
                          sum(step) OVER (PARTITION BY tenant ORDER BY at) AS of_tenant
                     FROM held, LATERAL (VALUES (since, count), (until, -count)) v (at, step)) s""",
    )
    assert of_tenant == TENANT_MAX_IN_FLIGHT < of_queue <= MAX_IN_FLIGHT


def check_history(conn):
    """It agrees with the ledgers, for the queues that keep all of it."""
    for queue in ("audit", "mirror"):
        recorded = """SELECT message_id, event FROM jmsq.history(%(queue)s, max_rows => 1000000)
                        JOIN sent ON (queue, id) = (%(queue)s, message_id)
                       WHERE persistent AND event <> 'released'"""
        entered = """SELECT id, event
                       FROM (SELECT queue, id, 'acknowledged' AS event FROM settled UNION ALL
                             SELECT queue, id, 'dead_lettered' FROM dead UNION ALL
                             SELECT queue, id, 'cancelled' FROM edited WHERE verb = 'cancel') e
                       JOIN sent USING (queue, id)
                      WHERE persistent AND queue = %(queue)s"""
        events = [sorted(rows(conn, query, {"queue": queue})) for query in (recorded, entered)]
        assert events[0] == events[1] != []


def check_schedule(conn):
    """Each second has sent one message."""
    times = sorted(column(conn, "SELECT scheduled_at::bigint FROM ticked"))
    assert times == list(range(times[0], times[-1] + 1, 1000))


@pytest.mark.time_limit(600)
def test_every_committed_send_is_settled_once_or_dead_whatever_is_killed(workload, capsys):
    started = time.monotonic()
    servers = [workload.cluster, workload.standby]
    faults = workload.run()
    workload.drain()

    cluster, conn = workload.cluster, workload.conn
    check_ledgers(conn)
    check_confirmations(conn, workload.confirmations)
    check_limits(conn)
    check_history(conn)
    check_schedule(conn)
    sent, settled, dead, edits = (
        scalar(conn, f"SELECT count(*) FROM {table}")
        for table in ("sent", "settled", "dead", "edited")
    )
    assert 0 < dead < settled
    recoveries = sum(server.log().count("automatic recovery in progress") for server in servers)
    assert recoveries >= CRASHES

    check_relations(conn)
    check_restore(cluster, "postgres")
    cluster.stop()
    cluster.run_as_server("pg_checksums", "--check", "--pgdata", cluster.datadir)

    if SOAK:
        with capsys.disabled():
            print(
                f"\n{sent} messages sent, {edits} edits: {settled} settled once, {dead} dead,"
                f" and the rest cancelled, replaced or not persistent, through {recoveries} crashes"
                f" and a failover, in {time.monotonic() - started:.0f} s"
            )
            for name, count in faults.items():
                print(f"{count:5} {name.replace('_', ' ')}")
