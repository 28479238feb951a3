"""Real Celery workers, with jmsq for their broker."""

import itertools
import json
import re
import subprocess
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

from helpers.manual import blocks, example
from helpers.programs import Program, pgbouncer
from helpers.python_client import python_command
from helpers.relay import Relay
from helpers.support import REPOSITORY, column, wait_until
from helpers.workers import Gate, held, wait_until_empty

pytestmark = pytest.mark.drivers

LATE = {"task_acks_late": True}


class Shop:
    """Runs celery_app.py as a worker or as a client."""

    def __init__(self, environment, folder):
        self.environment = environment | {
            "BROKER": "jmsq://",
            "C_FORCE_ROOT": "1",
            "PYTHONPATH": f"{Path(__file__).parent}:{folder}",
        }
        self.cleanup = ExitStack()
        self._folder = folder
        self._serial = itertools.count()

    def worker(self, *options, app="celery_app", settings=None, env=None):
        name = f"w{next(self._serial)}"
        command = python_command("-m", "celery", f"--app={app}", "worker", f"--hostname={name}@x")
        command += ["--loglevel=INFO", "--concurrency=2", "--without-mingle", *options]
        variables = self.environment | {"SETTINGS": json.dumps(settings or {})} | (env or {})
        worker = Program(command, self._folder / f"{name}.log", env=variables)
        self.cleanup.enter_context(worker)
        wait_until(lambda: "ready." in worker.log.read_text() or worker.poll(), 90, "the worker")
        return worker

    def run(self, code, env=None):
        command = python_command("-c", "from celery_app import *\n" + textwrap.dedent(code))
        subprocess.run(command, env=self.environment | (env or {}), check=True, timeout=120)


@pytest.fixture
def shop(cluster, database, tmp_path):
    shop = Shop(cluster.environment(database), tmp_path)
    with shop.cleanup:
        yield shop


@pytest.fixture
def least_rights(conn, shop, make_role):
    """The shop gets a role with the manual's rights, those for rpc:// included."""
    role = shop.environment["PGUSER"] = make_role()
    pages = blocks(REPOSITORY / "docs/python.md")
    (script,) = [block.code for block in pages if "CREATE ROLE celery" in block.code]
    conn.execute(script.partition(";")[2].replace("'celery', 'all'", f"'{role}', 'all'"))
    conn.execute("SELECT jmsq.grant('*', %s, 'all')", [role])


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


def reported(event, *workers):
    logs = "".join(worker.log.read_text() for worker in workers)
    return re.findall(rf"<{event} (\w+)>", logs)


def test_the_example_of_the_manual(shop, tmp_path):
    code = example("docs/python.md", "import Celery")
    (tmp_path / "tasks.py").write_text(re.sub(r'jmsq://[^"]*', "jmsq://", code))
    worker = shop.worker(app="tasks")
    shop.run("import tasks; tasks.resize.apply_async([7], priority=9)")
    worker.wait_for_output("resizing 7")


@pytest.mark.parametrize("pool", ["prefork", "threads", "solo"])
def test_results_chains_retries_and_a_clean_stop(conn, shop, least_rights, pool):
    worker = shop.worker(f"--pool={pool}")
    shop.run(
        """
        assert add.delay(1, 2).get(60) == 3
        assert (add.s(1, 2) | add.s(10)).delay().get(60) == 13
        assert add.apply_async(["so", "on"], countdown=0.2).get(60) == "soon"
        assert flaky.delay().get(60) == 2
        """
    )
    worker.terminate()
    assert worker.wait(60) == 0
    assert column(conn, "SELECT name FROM jmsq.stats WHERE name LIKE 'celery%' AND ready > 0") == []
    assert not re.search("ERROR|CRITICAL", worker.log.read_text())


def test_the_highest_priority_goes_first(shop):
    shop.run("for n in 3, 9, 0, 7: job.apply_async([n], priority=n)")
    worker = shop.worker("--pool=solo", "--concurrency=1")
    wait_until(lambda: len(reported("end", worker)) == 4)
    assert reported("start", worker) == list("9730")


def test_remote_control_reaches_every_worker_and_leaves_nothing_behind(conn, shop, least_rights):
    workers = shop.worker("--task-events"), shop.worker("--pool=threads")
    shop.run(
        """
        replies = app.control.ping(timeout=60, limit=2)
        assert sorted(name for reply in replies for name in reply) == ["w0@x", "w1@x"], replies
        app.control.revoke("unwanted", reply=True, timeout=60, limit=2)
        job.apply_async(["revoked"], task_id="unwanted")
        app.control.add_consumer("extra", destination=["w1@x"], reply=True, timeout=60)
        job.apply_async(["extra"], queue="extra")
        """
    )
    workers[1].wait_for_output("<end extra>")
    wait_until_empty(conn, "celery")
    assert reported("start", *workers) == ["extra"]
    assert not any("permission denied" in worker.log.read_text() for worker in workers)

    for worker in workers:
        worker.kill_all()
    wait_until(lambda: not column(conn, "SELECT name FROM jmsq.subscriptions"), 90, "the clean-up")


def test_a_killed_workers_tasks_go_to_another_at_once_and_a_live_ones_do_not(conn, shop, gate):
    first = shop.worker(settings=LATE)
    shop.run(f"for n in range(5): job.delay(n, {gate.path!r})")
    wait_until(lambda: len(held(conn, queue="celery", state="in_flight")) == 5)
    second = shop.worker(settings=LATE)
    assert reported("start", second) == []

    first.kill()  # and not its children, which have a copy of its socket unless they gave it up
    wait_until(lambda: len(reported("start", second)) == 2)
    gate.open()
    wait_until_empty(conn, "celery")
    assert sorted(reported("end", second)) == list("01234")


def test_a_worker_that_stops_finishes_its_tasks_and_gives_back_the_rest(conn, shop, gate):
    shop.run(f"for n in range(5): job.delay(n, {gate.path!r})")
    worker = shop.worker(settings=LATE)
    wait_until(lambda: len(reported("start", worker)) == 2)
    worker.terminate()
    worker.wait_for_output("Warm shutdown")
    gate.open()
    assert worker.wait(60) == 0
    assert held(conn, "state, delivery_count", "celery") == [("ready", 0)] * (
        5 - len(reported("end", worker))
    )


def test_a_crash_a_silent_cut_and_a_failover_lose_no_task(make_cluster, shop):
    primary = make_cluster()
    shop.environment |= {k: v for k, v in primary.environment().items() if k.startswith("PG")}
    settings = LATE | {"broker_transport_options": {"socket_timeout": 3}}
    with Relay(primary) as relay:
        worker = shop.worker(settings=settings, env=relay.variables)

        def be_busy(label):
            shop.run(f"for n in range(40): job.delay(f'{label}{{n}}', seconds=0.05)")
            worker.wait_for_output(f"<end {label}")

        def finish(label, server):
            wanted = {f"{label}{n}" for n in range(40)}
            wait_until(lambda: wanted <= set(reported("end", worker)), 120, f"the tasks of {label}")
            with server.connect() as conn:
                wait_until_empty(conn, "celery")

        be_busy("crash")
        primary.kill()
        primary.start()
        finish("crash", primary)

        be_busy("cut")
        relay.mend()  # which leaves the old connections silent
        finish("cut", primary)

        relay.mend()
        be_busy("idle")
        finish("idle", primary)

        standby = make_cluster(standby_of=primary)
        primary.configure(synchronous_standby_names="standby")
        primary.reload()
        with primary.connect() as conn:
            state = "SELECT sync_state FROM pg_stat_replication"
            wait_until(lambda: column(conn, state) == ["sync"], what="a synchronous standby")
        be_busy("failover")
        relay.cluster = standby
        primary.kill()
        standby.promote()
        finish("failover", standby)


def test_a_transaction_pooler_serves_senders_and_is_refused_by_a_worker(cluster, database, shop):
    with pgbouncer(cluster, database) as pooler:
        shop.run("job.delay('pooled')", env=pooler)
        refused = shop.worker(env=pooler)
        assert refused.wait(60) != 0
        assert "a session of its own" in refused.log.read_text()
    shop.worker().wait_for_output("<end pooled>")
