"""Every throughput workload beside the same under the last release, on a server of its own."""

import os
from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

from harness.__main__ import private_server
from harness.cluster import Cluster

from . import throughput
from .clients import clear
from .figures import RATE, Figure, Options, Pair, compare
from .workloads import WORKLOADS, Workload

RELEASE = "1.1"
AS_FAST = 0.95
NEW_SINCE = {"barrier", "barriers-open"}

# The two sides are nearly equal, so noise would often decide with the usual number.
TIMES_THE_ROUNDS = 3


def measure(cluster: Cluster, work: Workload, seconds: int, rounds: int) -> list[float]:
    with patch.dict(os.environ, cluster.environment(), clear=True):
        rates = throughput.measure_rounds(work, work.ours, seconds, rounds)
        clear()
    return rates


def measure_pairs(new: Cluster, old: Cluster, work: Workload, options: Options) -> Iterator[Pair]:
    seconds = min(options.seconds, work.max_seconds or options.seconds)
    rounds = TIMES_THE_ROUNDS * options.rounds
    at_once = options.rounds if work.is_staged_once else 1
    for turn in range(rounds // at_once):
        order = (old, new) if turn % 2 else (new, old)
        rates = {cluster: measure(cluster, work, seconds, at_once) for cluster in order}
        yield from zip(rates[new], rates[old])


def run(options: Options) -> Iterator[Figure]:
    with private_server(durable=True) as new, private_server(durable=True, release=RELEASE) as old:
        for cluster in (new, old):
            cluster.sql("ALTER SYSTEM SET max_wal_size = '512MB'")
            cluster.sql("SELECT pg_reload_conf()")
        for name, work in WORKLOADS.items():
            if name in NEW_SINCE:
                continue
            pairs = list(measure_pairs(new, old, work, options))
            figure = compare(pairs, RATE, f"jmsq {RELEASE}", detail=name, at_least=AS_FAST)
            yield replace(figure, is_regression=figure.missed)
