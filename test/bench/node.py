"""The Node worker with no option set, beside graphile-worker at its own fastest settings."""

import functools
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from harness.system import BUILD_ROOT, REPOSITORY, output_of

from .clients import set_up
from .figures import MILLISECONDS, RATE, Figure, Options, compare
from .workers import LONG_BACKLOG, level_memory, wake_up
from .workloads import JMSQ_EMPTY

PEER = "graphile-worker"
BACKLOG = 200_000
SENDS_A_SECOND = 100


@functools.cache
def build() -> None:
    output_of("npm", "--prefix", REPOSITORY / "node", "run", "build")


def measure(task: str, worker: str, count: int) -> Any:
    build()
    set_up(JMSQ_EMPTY)
    command = ["node", str(Path(__file__).with_name("node_workers.js")), task, worker, str(count)]
    modules = {"NODE_PATH": str(BUILD_ROOT / "graphile/node_modules")}
    return json.loads(subprocess.check_output(command, env=os.environ | modules))


def drain(options: Options) -> Iterator[Figure]:
    pairs = [
        (measure("drain", "jmsq", BACKLOG)["rate"], measure("drain", "graphile", BACKLOG)["rate"])
        for _ in range(options.rounds)
    ]
    yield compare(pairs, RATE, PEER, at_least=2.5)


def latency(options: Options) -> Iterator[Figure]:
    def measure_median(worker: str) -> float:
        return float(median(measure("latency", worker, SENDS_A_SECOND * options.seconds)))

    pairs = [(measure_median("jmsq"), measure_median("graphile")) for _ in range(options.rounds)]
    yield compare(pairs, MILLISECONDS, PEER, detail="median")
    yield wake_up(median(ours for ours, _ in pairs))


def memory(options: Options) -> Iterator[Figure]:
    yield level_memory(measure("drain", "jmsq", LONG_BACKLOG)["megabytes"])
