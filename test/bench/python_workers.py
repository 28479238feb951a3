"""The Python worker beside PGQueuer and Procrastinate, and Celery beside Celery on pgmq.

The programs are in python/. They run in the virtual environment that `make setup bench` makes.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness.system import BUILD_ROOT

from .clients import psql, set_up
from .figures import RATE, Figure, Options, compare
from .workers import LONG_BACKLOG, level_memory, wake_up
from .workloads import JMSQ_EMPTY

PYTHON = BUILD_ROOT / "venv-bench/bin/python"
PROGRAMS = Path(__file__).parent / "python"

# The backlogs, for each of --seconds.
JOBS = {"def": 50_000, "async def": 50_000, "PGQueuer": 15_000, "Procrastinate": 250}
TASKS = 1000


def measure(program: str, *arguments: object) -> list[float]:
    if not PYTHON.exists():
        sys.exit("run `make setup bench` first, to install the Python client and its peers")
    set_up(JMSQ_EMPTY)
    output = subprocess.check_output([PYTHON, PROGRAMS / program, *map(str, arguments)])
    return [float(word) for word in output.split()]


def run(options: Options) -> Iterator[Figure]:
    rounds = [
        {name: measure("drain.py", name, jobs * options.seconds)[0] for name, jobs in JOBS.items()}
        for _ in range(options.rounds)
    ]
    for style in "def", "async def":
        for peer in "PGQueuer", "Procrastinate":
            pairs = [(rates[style], rates[peer]) for rates in rounds]
            yield compare(pairs, RATE, peer, detail=style, at_least=2.5)


def latency(options: Options) -> Iterator[Figure]:
    yield wake_up(measure("wake.py", 100 * options.seconds)[0])


def memory(options: Options) -> Iterator[Figure]:
    yield level_memory(measure("memory.py", LONG_BACKLOG))


def celery(options: Options) -> Iterator[Figure]:
    def rate(broker: str) -> float:
        return measure("celery_drain.py", broker, "prefork", TASKS * options.seconds)[0]

    pairs = [(rate("jmsq"), rate("pgmq")) for _ in range(options.rounds)]
    psql("DROP SCHEMA pgmq CASCADE;")
    yield compare(pairs, RATE, "Celery on pgmq", at_least=1.5)
