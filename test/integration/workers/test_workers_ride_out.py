"""Through kills, crashes, a failover, a cut and a pooler, nothing is lost or committed twice."""

import pytest

from helpers.relay import Relay
from helpers.support import SOAK, column, scalar, wait_until
from helpers.workers import DONE, done, held, send, send_many, wait_until_empty, wait_until_waiting

pytestmark = pytest.mark.drivers

BOTH = [
    {"queue": "q", "concurrency": 4, "lease_ms": 1500},
    {"queue": "t", "concurrency": 4, "lease_ms": 1500, "transactional": True},
]


class Load:
    """A backlog for each of BOTH."""

    def __init__(self, conn):
        conn.execute("SELECT jmsq.configure(unnest('{q, t}'::text[]), max_deliveries => 0)")
        self.leased, self.transactional = [], []

    def add(self, conn):
        """Returns when the workers are in the middle of it."""
        self.leased += send_many(conn, 400, sleep_ms=2)
        self.transactional += send_many(conn, 200, "t", sleep_ms=2)
        wait_until(lambda: len(done(conn)) > len(self.transactional) - 180, 60, "progress")

    def assert_is_done(self, conn, workers):
        wait_until_empty(conn)
        wait_until_empty(conn, "t")
        assert done(conn) == self.transactional
        assert {id for worker in workers for id in worker.ids("end")} >= set(self.leased)


def test_workers_that_are_killed(conn, start):
    load = Load(conn)
    workers = []
    for _ in range(30 if SOAK else 2):
        workers.append(start(BOTH))
        workers[-1].wait_for_output("consuming")
        load.add(conn)
        workers[-1].kill_all()
    load.assert_is_done(conn, [*workers, start(BOTH)])


def test_a_restart_a_crash_and_a_failover(make_cluster, start):
    primary = make_cluster()
    primary.sql(DONE)
    with Relay(primary) as relay:
        with primary.connect() as conn:
            load = Load(conn)
        worker = start(BOTH, env=relay.variables | {"PGDATABASE": "postgres"})
        for end in [primary.stop, primary.kill] * (10 if SOAK else 1):
            with primary.connect() as conn:
                load.add(conn)
            end()
            primary.start()

        standby = make_cluster(standby_of=primary)
        primary.configure(synchronous_standby_names="standby")
        primary.reload()
        with primary.connect() as conn:
            state = "SELECT sync_state FROM pg_stat_replication"
            wait_until(lambda: column(conn, state) == ["sync"], what="a synchronous standby")
            load.add(conn)
        relay.cluster, before = standby, relay.connections
        primary.kill()
        wait_until(lambda: relay.connections > before + 5, what="the worker to try the standby")
        standby.promote()

        with standby.connect() as conn:
            load.add(conn)
            load.assert_is_done(conn, [worker])
        worker.terminate()
        assert worker.wait(30) == 0


def test_a_job_that_ends_while_the_server_is_down_is_acknowledged_later(make_cluster, start, gate):
    server = make_cluster()
    with server.connect() as conn:
        send(conn, until=gate.path)
    worker = start(env=server.environment(), lease_ms=600_000)
    worker.wait_for("start")
    server.crash()
    gate.open()
    worker.wait_for("end")

    latecomer = start(env=server.environment())
    server.start()
    with server.connect() as conn:
        wait_until_empty(conn)
        wait_until_waiting(conn, 2)
    assert len(worker.events("start") + latecomer.events("start")) == 1


def test_a_silent_cut(conn, start, relay, gate):
    """It takes as long as the workers' patience, so all that it does to them is in one test."""
    conn.execute("ALTER TABLE done ADD PRIMARY KEY (id)")  # an orphan's insert blocks the retry
    conn.execute("SELECT pg_advisory_lock(1)")
    load = Load(conn)
    idle = start([{"queue": "idle"}], env=relay.variables)
    wait_until_waiting(conn)
    send(conn, "long", until=gate.path)
    slow = [
        send(conn, "slow", until=gate.path),
        send(conn, "slow", sql="SELECT pg_advisory_xact_lock_shared(1)"),
    ]
    patient = start(
        [
            {"queue": "long", "lease_ms": 1500},
            {"queue": "slow", "lease_ms": 1500, "concurrency": 2, "transactional": True},
        ],
        env=relay.variables,
    )
    patient.wait_for("start", 3)
    # With no room and no lease to extend, this one has nothing to ask of its other connections.
    slow.append(send(conn, "full", until=gate.path))
    full = start(queue="full", lease_ms=1500, transactional=True, env=relay.variables)
    full.wait_for("start")
    busy = start(BOTH, env=relay.variables)
    load.add(conn)

    relay.cut()
    send(conn, "idle")
    conn.execute("SELECT pg_advisory_unlock(1)")
    patient.wait_for("lost")
    gate.open()
    relay.mend()

    for queue in "idle", "long", "slow", "full":
        wait_until_empty(conn, queue, timeout=120)
    assert len(idle.events("end")) == 1
    load.transactional = slow + load.transactional
    load.assert_is_done(conn, [busy])


def test_a_transaction_that_is_slow_to_begin_keeps_its_message(conn, start, pooler, gate):
    """The wait and two jobs fill the pool, so the third job begins after its lease has run out."""
    conn.execute("SELECT jmsq.create_queue('q')")
    consumers = [{"queue": "q", "lease_ms": 1500, "concurrency": 3, "transactional": True}]
    worker = start([*consumers, {"queue": "idle"}], env=pooler)
    wait_until_waiting(conn)
    messages = send_many(conn, 3, until=gate.path)
    worker.wait_for("start", 2)
    conn.execute("SELECT jmsq.pause('q')")  # or a new receive could overtake that job
    conn.execute("SELECT pg_sleep(2)")

    gate.open()
    wait_until_empty(conn)
    assert done(conn) == messages
    assert [event["count"] for event in worker.events("start")] == [1, 1, 1]
    assert "run out" not in worker.log.read_text()


def test_through_pgbouncer_with_more_jobs_than_connections(conn, start, pooler):
    load = Load(conn)
    worker = start([{**consumer, "concurrency": 200} for consumer in BOTH], env=pooler)
    wait_until_waiting(conn)
    for _ in range(2):
        load.add(conn)
        load.assert_is_done(conn, [worker])

    worker.terminate()
    assert worker.wait(30) == 0
    assert "again" not in worker.log.read_text()


def test_connections_stay_few_whatever_the_concurrency(conn, start, gate):
    send_many(conn, 100, until=gate.path)
    send_many(conn, 100, "t", until=gate.path)
    worker = start([{**consumer, "concurrency": 100} for consumer in BOTH])
    worker.wait_for("start", 108)

    others = """SELECT count(*) - 1 FROM pg_stat_activity
                 WHERE datname = current_database() AND backend_type = 'client backend'"""
    assert scalar(conn, others) <= 12
    assert len(held(conn, queue="t", state="ready")) == 92
