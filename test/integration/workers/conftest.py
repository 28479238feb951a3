"""Every scenario in this folder runs once with the Node worker, and with the Python one
once for a plain function and once for an async one."""

import itertools
import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from helpers.node_client import node_client_command
from helpers.programs import pgbouncer
from helpers.python_client import python_command
from helpers.relay import Relay
from helpers.workers import DONE, Gate, Worker

HERE = Path(__file__).parent


@pytest.fixture(params=["node", "python", "asyncio"])
def program(request):
    if request.param == "node":
        return node_client_command(HERE / "program.js")
    return python_command(HERE / "program.py", request.param)


@pytest.fixture
def conn(conn):
    conn.execute(DONE)
    return conn


@pytest.fixture
def start(program, cluster, database, tmp_path):
    """start(concurrency=4) starts a worker for the queue q, on the test's database.

    consumers: a list, for other queues or several.      env: other PG* variables.
    """
    serial = itertools.count()
    with ExitStack() as cleanup:

        def start_worker(consumers=None, env=None, grace_ms=None, tracing=None, **consumer):
            config = {"consumers": consumers or [{"queue": "q", **consumer}]}
            config |= {"grace_ms": grace_ms, "tracing": tracing}
            argument = json.dumps({k: v for k, v in config.items() if v is not None})
            environment = cluster.environment(database) | (env or {})
            log = tmp_path / f"{next(serial)}.log"
            return cleanup.enter_context(Worker([*program, argument], log, env=environment))

        yield start_worker


@pytest.fixture(params=[False, True], ids=["leased", "transactional"])
def transactional(request):
    return request.param


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


@pytest.fixture
def relay(cluster):
    with Relay(cluster) as relay:
        yield relay


@pytest.fixture
def pooler(cluster, database):
    with pgbouncer(cluster, database) as variables:
        yield variables
