"""usage: drain.py CONTENDER COUNT    Fills a queue, drains it, and prints the jobs a second.

The time runs from the worker's start until it has stopped, with every outcome committed.
"""

import logging
import sys
import time
from collections.abc import Callable

import psycopg

import jmsq

PGQUEUER_BATCH = 1000
PROCRASTINATE_CONCURRENCY = 16


class Countdown:
    """All that a job does."""

    def __init__(self, count: int, on_zero: Callable[[], object]) -> None:
        self.left, self.on_zero = count, on_zero

    def step(self) -> None:
        self.left -= 1
        if self.left == 0:
            self.on_zero()


def execute(*statements: str) -> None:
    with psycopg.connect(autocommit=True) as conn:
        for statement in statements:
            conn.execute(statement)


def assert_is_empty(source: str) -> None:
    with psycopg.connect() as conn:
        if conn.execute(f"SELECT FROM {source}").rowcount:
            sys.exit(f"jobs are left in {source}")


def start_clock() -> float:
    execute("VACUUM ANALYZE", "CHECKPOINT")
    return time.perf_counter()


def drain_jmsq(count: int, is_async: bool) -> float:
    with psycopg.connect() as conn:
        jmsq.send_batch(conn, "jobs", [{}] * count)
    worker = jmsq.Worker()
    countdown = Countdown(count, worker.stop)

    def job(message: jmsq.Message) -> None:
        countdown.step()

    async def async_job(message: jmsq.Message) -> None:
        countdown.step()

    worker.consumer("jobs")(async_job if is_async else job)
    start = start_clock()
    worker.run()
    seconds = time.perf_counter() - start
    assert_is_empty("jmsq.browse('jobs', state => 'all')")
    return seconds


async def drain_pgqueuer(count: int) -> float:
    import asyncpg
    from pgqueuer import AsyncpgDriver, Queries, QueueManager

    queries = Queries(AsyncpgDriver(await asyncpg.connect()))
    await queries.install()
    await queries.optimize_autovacuum()
    await queries.enqueue(["job"] * count, [b"{}"] * count, [0] * count)
    manager = QueueManager(queries)
    countdown = Countdown(count, manager.shutdown.set)

    async def job(job: object) -> None:
        countdown.step()

    manager.entrypoint("job")(job)
    start = start_clock()
    await manager.run(batch_size=PGQUEUER_BATCH)
    seconds = time.perf_counter() - start
    assert_is_empty("pgqueuer")
    await queries.uninstall()
    return seconds


async def drain_procrastinate(count: int) -> float:
    import procrastinate

    async def job() -> None:
        pass

    execute("CREATE SCHEMA procrastinate")
    connector = procrastinate.PsycopgConnector(kwargs={"options": "-c search_path=procrastinate"})
    logging.getLogger("procrastinate").setLevel(logging.ERROR)
    app = procrastinate.App(connector=connector)
    task = app.task(name="job")(job)
    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        await task.batch_defer_async(*[{}] * count)
        start = start_clock()
        await app.run_worker_async(concurrency=PROCRASTINATE_CONCURRENCY, wait=False)
        seconds = time.perf_counter() - start
    assert_is_empty("procrastinate.procrastinate_jobs WHERE status <> 'succeeded'")
    execute("DROP SCHEMA procrastinate CASCADE")
    return seconds


def main(contender: str, count: int) -> float:
    if contender in ("def", "async def"):
        return drain_jmsq(count, contender == "async def")
    import uvloop

    drain = {"PGQueuer": drain_pgqueuer, "Procrastinate": drain_procrastinate}[contender]
    return float(uvloop.run(drain(count)))


if __name__ == "__main__":
    print(int(sys.argv[2]) / main(sys.argv[1], int(sys.argv[2])))
