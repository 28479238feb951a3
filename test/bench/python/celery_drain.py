"""usage: celery_drain.py jmsq|pgmq POOL COUNT    Prints the tasks a second of a Celery worker.

The time runs from a backlog's first task to its last.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import psycopg
from celery import Celery
from psycopg.conninfo import make_conninfo


def pgmq_settings() -> dict[str, object]:
    """Its client reads no PG* variable, and has a default of its own for whatever is not given."""
    with psycopg.connect() as conn:
        info = conn.info
        login: dict[str, Any] = {"user": info.user, "password": info.password or None}
        address = make_conninfo(host=info.host, port=info.port, dbname=info.dbname, **login)
    options = {"init_extension": False, "polling_interval": 0.001, "wait_time_seconds": 0}
    return {
        "broker_url": "pgmq://",
        "broker_transport_options": {"conn_string": address, **options},
        "worker_prefetch_multiplier": 100,
    }


def do_nothing() -> None:
    pass


def print_time() -> None:
    os.write(1, f"{time.monotonic()}\n".encode())


broker = os.environ.setdefault("BENCH_BROKER", sys.argv[1])
app = Celery("bench")
app.conf.update(pgmq_settings() if broker == "pgmq" else {"broker_url": "jmsq://"})
empty = app.task(name="empty")(do_nothing)
mark = app.task(name="mark")(print_time)


def main(pool: str, count: int) -> float:
    with psycopg.connect(autocommit=True) as conn:
        if broker == "pgmq":
            import pgmq

            conn.execute("DROP SCHEMA IF EXISTS pgmq CASCADE")
            pgmq.install_pgmq_from_sql(conn=conn)
        for task in mark, *[empty] * (count - 1), mark:
            task.delay()
        conn.execute("VACUUM ANALYZE")
        conn.execute("CHECKPOINT")

    command = [sys.executable, "-m", "celery", "--quiet", "--app=celery_drain", "worker"]
    command += [f"--pool={pool}", "--concurrency=2"]
    environment = os.environ | {"C_FORCE_ROOT": "1", "PYTHONWARNINGS": "ignore"}
    folder = Path(__file__).parent
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as worker:
        assert worker.stdout
        try:
            first, last = float(worker.stdout.readline()), float(worker.stdout.readline())
        finally:
            worker.terminate()
            worker.communicate()
    return count / (last - first)


if __name__ == "__main__":
    print(main(sys.argv[2], int(sys.argv[3])))
