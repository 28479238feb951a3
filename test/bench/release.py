"""A queue that uses nothing new, beside the same under release 1.0, each on a server of its own."""

import os
from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

from harness.__main__ import private_server
from harness.cluster import Cluster

from . import throughput
from .figures import RATE, Figure, Options, compare
from .workloads import BACKLOG, BODY, JMSQ_EMPTY, WORKLOADS, Workload

RELEASE = "1.0"
AS_FAST = 0.95

# Release 1.0 cannot send a batch on the newest servers.
NAMES = ("send", "auto", "lease")
SETUP = JMSQ_EMPTY + f"SELECT count(jmsq.send('q', {BODY})) FROM generate_series(1, {BACKLOG});"


def measure(cluster: Cluster, work: Workload, seconds: int) -> float:
    with patch.dict(os.environ, cluster.environment(), clear=True):
        return throughput.measure_rounds(work, replace(work.ours, setup=SETUP), seconds, 1)[0]


def run(options: Options) -> Iterator[Figure]:
    with private_server(durable=True) as new, private_server(durable=True, release=RELEASE) as old:
        for name in NAMES:
            work = WORKLOADS[name]
            pairs = [
                (measure(new, work, options.seconds), measure(old, work, options.seconds))
                for _ in range(options.rounds)
            ]
            yield compare(pairs, RATE, f"jmsq {RELEASE}", detail=name, at_least=AS_FAST)
