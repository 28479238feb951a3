"""Tenants, limits, rates, last values, edits and history, used together, do what the model does.

JMSQ_MODEL_SEEDS=FIRST-LAST runs other seeds than the usual few.
"""

import os
from functools import partial

import pytest

from harness.cluster import TEST_SETTINGS
from helpers.integrity import ORPHANS, check_relations, check_restore
from helpers.model_edit_run import EditRun
from helpers.model_history_run import HistoryRun
from helpers.support import Cluster, column, scalar

USUAL_SEEDS = 2
FIRST_SEED, LAST_SEED = map(int, os.environ.get("JMSQ_MODEL_SEEDS", f"1-{USUAL_SEEDS}").split("-"))
STEPS = 1200


@pytest.fixture(scope="module", params=["hints", "no_hints", "evicted_hints"])
def hints(request):
    return request.param


@pytest.fixture(scope="module")
def server(installation, hints):
    """One for all seeds, on which only jmsq.maintain() moves messages."""
    with Cluster(installation) as cluster:
        cluster.initdb({**TEST_SETTINGS, "max_worker_processes": 0})
        if hints == "evicted_hints":
            cluster.configure(**{"jmsq.max_tracked_queues": 16})
        cluster.start()
        yield cluster
        cluster.check_log()


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_random_calls_with_every_feature_match_the_model(server, seed, hints):
    """Half the runs keep no history, since a queue then keeps fewer records of its last values."""
    keeps_history = seed % 2 == 1
    evicts = hints == "evicted_hints"
    database = f"seed_{seed}"
    server.sql(f"CREATE DATABASE {database}")
    server.sql("CREATE EXTENSION jmsq", database)
    connect = partial(server.connect, database)
    kind = HistoryRun if keeps_history else EditRun
    run = kind(connect, seed, hints != "no_hints", idle_queues=40 * evicts)
    run.run(STEPS)

    assert run.deliveries > STEPS / 10
    if seed <= USUAL_SEEDS:
        assert {"cancel", "reschedule", "amend", "holder", "superseded", None} <= set(+run.seen)
        assert {"new value", "moved in"} <= set(+run.seen)
        assert not keeps_history or {"replayed", "backlog", "redriven"} <= set(+run.seen)
    assert evicts or run.seen["turn"] > 0
    with connect() as conn:
        assert column(conn, ORPHANS) == []
        assert scalar(conn, "SELECT pg_relation_size('jmsq.stored_body')") > 0
        check_relations(conn)
    check_restore(server, database)
    server.sql(f"DROP DATABASE {database}")
