"""Every throughput workload beside the same under the last release, on a server of its own."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from math import log, sqrt
from statistics import mean, stdev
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

# The two sides are nearly equal, so noise would often decide after a few rounds.
FEWEST_ROUNDS, MOST_ROUNDS = 10, 40


def aimed_at(cluster: Cluster) -> AbstractContextManager[object]:
    aim: AbstractContextManager[object] = patch.dict(os.environ, cluster.environment(), clear=True)
    return aim


def is_decided(pairs: list[Pair]) -> bool:
    """Is the ratio two standard errors from the bound, on either side?"""
    if not FEWEST_ROUNDS <= len(pairs) < MOST_ROUNDS:
        return len(pairs) >= MOST_ROUNDS
    logs = [log(ours / theirs / AS_FAST) for ours, theirs in pairs]
    return abs(mean(logs)) > 2 * stdev(logs) / sqrt(len(logs))


def measure_pairs(new: Cluster, old: Cluster, work: Workload, seconds: int) -> list[Pair]:
    """The tables grow, and most quickly where nothing consumes, so they are often made anew."""
    rounds_at_once = 1 if work.max_seconds else FEWEST_ROUNDS if work.is_staged_once else 5
    pairs: list[Pair] = []
    while not is_decided(pairs):
        with ExitStack() as stack:
            for cluster in (new, old):
                with aimed_at(cluster):
                    stack.enter_context(throughput.aged(work, work.ours))
            while True:
                rates = {}
                for cluster in (old, new) if len(pairs) % 2 else (new, old):
                    with aimed_at(cluster):
                        rates[cluster] = throughput.measure(work, work.ours, seconds)
                pairs.append((rates[new], rates[old]))
                if len(pairs) % rounds_at_once == 0:
                    break
    for cluster in (new, old):
        with aimed_at(cluster):
            clear()
    return pairs


def run(options: Options) -> Iterator[Figure]:
    with private_server(durable=True) as new, private_server(durable=True, release=RELEASE) as old:
        for cluster in (new, old):
            cluster.sql("ALTER SYSTEM SET max_wal_size = '384MB'")
            cluster.sql("SELECT pg_reload_conf()")
        for name, work in WORKLOADS.items():
            if name in NEW_SINCE:
                continue
            seconds = min(options.seconds, work.max_seconds or options.seconds)
            pairs = measure_pairs(new, old, work, seconds)
            detail = f"{name}, {len(pairs)} rounds"
            figure = compare(pairs, RATE, f"jmsq {RELEASE}", detail=detail, at_least=AS_FAST)
            yield replace(figure, is_regression=figure.missed)
