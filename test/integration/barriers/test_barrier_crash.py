"""Each follow-up is sent once, with the right counts, whatever races or is killed.

JMSQ_SOAK=1, as `make soak` sets it, makes the run long.
"""

import itertools
import random
import threading
import time

import psycopg
import pytest

from helpers.barriers import close, counts, follow_ups, join, reject, take, wait_for_finish
from helpers.integrity import check_relations
from helpers.support import SOAK, column, in_background, rows, scalar, wait_until

ROUNDS, FINISHES_A_ROUND = (10, 300) if SOAK else (1, 20)
OUTCOME = "JMS_jmsq_finished", "JMS_jmsq_acknowledged", "JMS_jmsq_failed"

# The ledgers have no keys: what happens twice must show, not be refused.
SET_UP = """
    CREATE TABLE joined (barrier text);
    CREATE TABLE settled (barrier text, failed bool);
    CREATE TABLE finished (barrier text, acknowledged int, failed int);
    SELECT jmsq.configure('work', max_deliveries => 0)"""

MISMATCHES = """
    SELECT * FROM (SELECT name AS barrier, state FROM jmsq.barriers) b
      FULL JOIN (SELECT barrier, count(*) AS joined FROM joined GROUP BY 1) j USING (barrier)
      FULL JOIN (SELECT barrier, count(*) AS settled, sum(failed::int) AS failed
                   FROM settled GROUP BY 1) s USING (barrier)
      FULL JOIN (SELECT barrier, count(*) AS times, sum(acknowledged + failed) AS members,
                        sum(failed) AS failed FROM finished GROUP BY 1) f USING (barrier)
     WHERE (times = 1 AND members = joined AND members = settled AND f.failed = s.failed
            AND state = CASE WHEN f.failed = 0 THEN 'succeeded' ELSE 'failed' END) IS NOT TRUE"""


def add_members(conn, barrier, count):
    join(conn, barrier, count, "work")
    conn.execute("INSERT INTO joined SELECT %s FROM generate_series(1, %s)", [barrier, count])


class Load:
    """Each step is one transaction, which also writes down what it did."""

    def __init__(self, server):
        self.server, self.numbers = server, itertools.count()
        self.stop_making, self.stop = threading.Event(), threading.Event()
        steps = [self.make, self.join_late, self.maintain, *[self.consume] * 3]
        self.clients = [in_background(self.run, step, n) for n, step in enumerate(steps)]

    def run(self, step, seed):
        rng = random.Random(seed)
        stop = self.stop_making if step in (self.make, self.join_late) else self.stop
        while not stop.is_set():
            try:
                with self.server.connect() as conn:
                    while not stop.is_set():
                        with conn.transaction(force_rollback=rng.random() < 0.1):
                            step(conn, rng)
            except psycopg.OperationalError as error:
                assert error.sqlstate != "40P01"
                time.sleep(0.05)

    def make(self, conn, rng):
        time.sleep(0.03)
        if scalar(conn, "SELECT ready FROM jmsq.stats WHERE name = 'work'") > 30:
            return
        outer, *inner = (f"b{next(self.numbers)}" for _ in range(3))
        for barrier in inner:
            add_members(conn, barrier, rng.randint(1, 3))
            close(conn, barrier, "work", outer, on_failure="work")
            conn.execute("INSERT INTO joined VALUES (%s)", [outer])
        close(conn, outer, "work", on_failure="work")

    def join_late(self, conn, rng):
        """Aims at barriers that are about to finish."""
        time.sleep(0.01)
        closed = "SELECT name FROM jmsq.barriers WHERE state = 'closed' ORDER BY pending LIMIT 1"
        if barrier := scalar(conn, closed):
            try:
                with conn.transaction():
                    add_members(conn, barrier, 1)
            except psycopg.DatabaseError as error:
                if error.sqlstate != "JQ005":
                    raise
            time.sleep(rng.random() * 0.02)

    def maintain(self, conn, rng):
        time.sleep(rng.random() * 0.1)
        conn.execute("SELECT jmsq.maintain()")

    def consume(self, conn, rng):
        receive = "SELECT receipt, properties FROM jmsq.receive('work', 50, lease_ms => 60000)"
        for receipt, properties in rows(conn, receive):
            barrier, fails = properties.get("JMS_jmsq_barrier"), rng.random() < 0.1
            if "JMS_jmsq_finished" in properties:
                facts = [properties[name] for name in OUTCOME]
                conn.execute("INSERT INTO finished VALUES (%s, %s, %s)", facts)
            if barrier:
                conn.execute("INSERT INTO settled VALUES (%s, %s)", [barrier, fails])
                if rng.random() < 0.2:
                    add_members(conn, barrier, 1)
            conn.execute(f"SELECT jmsq.{'reject' if fails else 'ack'}(%s)", [receipt])

    def wait_for(self, query, what):
        def holds():
            for client in self.clients:
                if client.done():
                    client.result()
            return self.server.sql(query) == "t"

        wait_until(holds, what=what)

    def make_progress(self):
        goal = int(self.server.sql("SELECT count(*) FROM finished")) + FINISHES_A_ROUND
        self.wait_for(f"SELECT count(*) >= {goal} FROM finished", "barriers to finish")


def test_follow_ups_go_out_once_through_races_kills_crashes_and_a_failover(make_cluster):
    primary = make_cluster()
    standby = make_cluster(standby_of=primary)
    primary.sql(SET_UP)
    primary.expect_fault("terminated by signal 9")
    load = Load(primary)
    try:
        for _ in range(ROUNDS):
            load.make_progress()
            primary.sql(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE datname = 'postgres' AND pid <> pg_backend_pid()"
            )
            load.make_progress()
            primary.kill()
            primary.start()
        load.make_progress()
        primary.kill()
        assert standby.sql("SELECT count(*) > 0 AND min(pending) >= 0 FROM jmsq.barriers") == "t"
        standby.sql("SET jmsq.health_threshold_ms = 0; SELECT jmsq.health()")
        standby.promote()
        load.server = standby
        load.make_progress()
        load.stop_making.set()
        for maker in load.clients[:2]:
            maker.result(60)
        done = "SELECT count(*) >= (SELECT count(*) FROM jmsq.barriers) FROM finished"
        load.wait_for(done, "the last barriers")
    finally:
        load.stop_making.set()
        load.stop.set()
    for client in load.clients:
        client.result(60)
    with standby.connect() as conn:
        assert rows(conn, MISMATCHES) == []
        assert set(column(conn, "SELECT state FROM jmsq.barriers")) == {"succeeded", "failed"}
        conn.execute("SELECT jmsq.maintain()")
        assert scalar(conn, "SELECT count(*) FROM jmsq.tally") == 0
        check_relations(conn)


def test_members_that_a_crash_takes_with_their_temporary_queue_have_failed(make_cluster):
    server = make_cluster()
    conn = server.connect()
    queue = scalar(conn, "SELECT jmsq.create_temporary_queue()")
    join(conn, "b", 3, queue)
    close(conn, "b", on_failure="next")
    take(conn, 1, queue)
    conn.execute("SELECT jmsq.maintain()")
    assert counts(conn, "b") == ("closed", 2, 1, 0)
    server.restart("immediate")
    conn.close()
    with server.connect() as conn:
        wait_for_finish(conn, "b")
        assert follow_ups(conn) == [("b", 1, 2)]


def test_follow_ups_wait_for_the_end_of_a_restore_and_health_says_so(conn, connect):
    join(conn, "b")
    close(conn, "b")
    with connect() as restorer:
        restorer.execute("INSERT INTO jmsq.tally VALUES (1, 1, 0, 0, 0)")
        take(conn)
        conn.execute("SELECT jmsq.maintain()")
        problem = scalar(conn, "SELECT problem FROM jmsq.health() WHERE subject = 'barrier b'")
        assert "restored this database" in problem and follow_ups(conn) == []
    wait_for_finish(conn, "b")


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_dump_carries_barriers_in_every_state(
    cluster, database, conn, connect, make_database, jobs, tmp_path
):
    close(conn, "done")
    join(conn, "open", 1, "elsewhere")
    join(conn, "inner", 3)
    close(conn, "inner", "second", "outer", on_failure="second")
    close(conn, "outer")
    take(conn)
    reject(conn)
    join(conn, "complete", 1, "last")
    close(conn, "complete")
    blocker = connect()
    blocker.execute("BEGIN")
    join(blocker, "complete")
    take(conn, 1, "last")

    cluster.run("pg_dump", "-Fc", "--file", tmp_path / "dump", dbname=database)
    copy = make_database(extension=False)
    cluster.run("pg_restore", "--exit-on-error", f"--jobs={jobs}", "-d", copy, tmp_path / "dump")
    with cluster.connect(copy) as restored:
        wait_for_finish(restored, "complete")
        assert counts(restored, "open") == ("open", 1, 0, 0)
        assert counts(restored, "inner") == ("closed", 1, 1, 1)
        assert not close(restored, "done")
        take(restored)
        take(restored, 1, "second")
        wait_for_finish(restored, "outer")
        assert follow_ups(restored) == [("complete", 1, 0), ("done", 0, 0), ("outer", 1, 0)]
