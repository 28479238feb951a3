"""Random calls on several connections give exactly what the reference model gives.

JMSQ_MODEL_SEEDS=FIRST-LAST runs other seeds than the usual few.
"""

import os
from functools import partial

import pytest

from harness.cluster import TEST_SETTINGS
from helpers.model_clients import Mismatch
from helpers.model_run import Run
from helpers.model_upkeep_run import UpkeepRun
from helpers.support import Cluster, Installation, column, scalar

FIRST_SEED, LAST_SEED = map(int, os.environ.get("JMSQ_MODEL_SEEDS", "1-4").split("-"))
STEPS = 1200


@pytest.mark.parametrize("use_hints", [True, False], ids=["hints", "no_hints"])
@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_random_calls_match_the_model(cluster, database, seed, use_hints):
    run = Run(partial(cluster.connect, database), seed, use_hints, queues=1 + seed % 2)
    run.run(STEPS)
    assert run.deliveries > STEPS / 5


def test_random_calls_match_the_model_while_hints_are_evicted(make_cluster):
    cluster = make_cluster({"jmsq.max_tracked_queues": 16})
    run = Run(cluster.connect, FIRST_SEED, use_hints=True, queues=100)
    run.run(3 * STEPS)
    assert run.deliveries > STEPS / 5


@pytest.fixture(scope="module")
def workerless(installation):
    """One server for all seeds, on which only jmsq.maintain() moves messages."""
    with Cluster(installation) as cluster:
        cluster.initdb({**TEST_SETTINGS, "max_worker_processes": 0})
        cluster.start()
        yield cluster
        cluster.check_log()


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_random_calls_match_the_model_with_topics_limits_and_expiry(workerless, seed):
    database = f"seed_{seed}"
    workerless.sql(f"CREATE DATABASE {database}")
    workerless.sql("CREATE EXTENSION jmsq", database)
    run = UpkeepRun(partial(workerless.connect, database), seed, use_hints=seed % 4 != 0)
    run.run(STEPS)
    assert run.deliveries > STEPS / 10
    letters = [letter for queue in run.model.dead_letters.values() for letter in queue]
    assert {"max_deliveries", "expired"} <= {letter.cause_of_death for letter in letters}
    workerless.sql(f"DROP DATABASE {database}")


@pytest.fixture
def faulty_installation():
    """A jmsq that leaves the hint where it is when a hold ends early."""
    with Installation() as faulty:
        faulty.install_jmsq(define="JMSQ_FAULT_NO_REOPEN")
        yield faulty


@pytest.mark.bulky
def test_the_model_catches_a_missing_hint_pull_back(faulty_installation, make_cluster):
    cluster = make_cluster(installation=faulty_installation)
    Run(cluster.connect, seed=1, use_hints=False).run(STEPS)
    with pytest.raises(Mismatch, match=r"server: \[.*\nmodel:  \[\("):
        Run(cluster.connect, seed=1, use_hints=True).run(STEPS)


# Interleavings that few seeds reach. In each, a hint could hide a message that can be received.


def receive(conn, arguments=""):
    return column(conn, f"SELECT body FROM jmsq.receive('q' {arguments})")


def test_a_transaction_receives_its_own_send_after_another_has_scanned_past_it(conn, connect):
    conn.execute("SELECT jmsq.create_queue('q')")
    conn.execute("BEGIN; SELECT jmsq.send('q', 'own')")
    assert receive(connect()) == []
    assert receive(conn) == ["own"]


def test_a_group_message_whose_sender_saw_it_behind_another_is_not_stranded(conn, connect):
    sender = connect()
    conn.execute("SELECT jmsq.send('q', 'first', group_id => 'g', priority => 1)")
    sender.execute("BEGIN; SELECT jmsq.send('q', 'second', group_id => 'g', priority => 9)")
    urgent = ", selector => 'JMSPriority = 9'"
    assert receive(sender, urgent) == []
    assert receive(conn) == ["first"]
    sender.execute("COMMIT")
    assert receive(conn, urgent) == ["second"]


def test_a_group_message_whose_sender_saw_it_blocked_by_a_lease_is_not_stranded(conn, connect):
    sender = connect()
    conn.execute("SELECT jmsq.send('q', 'first', group_id => 'g')")
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('q', lease_ms => 3600000)")
    sender.execute("BEGIN; SELECT jmsq.send('q', 'second', group_id => 'g')")
    assert receive(sender) == []
    conn.execute("SELECT jmsq.ack(%s)", [receipt])
    sender.execute("COMMIT")
    assert receive(conn) == ["second"]
