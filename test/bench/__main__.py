"""Run jmsq beside the best hand-written SKIP LOCKED queue and print the ratios.

`make bench ARGS='...'` runs this on a private server. By itself it needs psql and pgbench on PATH,
and PG* variables that name a scratch database on a server where jmsq is installed. It drops and
recreates the extension there, and the tables job and subscription.

Figures go to stderr as they come, and at the end to stdout as Markdown tables. Exits 1 if a
workload is slower than under the last release. docs/benchmark.md has the method.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from . import (
    barriers,
    chart,
    console,
    consumers,
    cost,
    counting,
    diagnosis,
    fairness,
    handlers,
    jms,
    latency,
    node,
    peers,
    python_workers,
    release,
    report,
    space,
    throughput,
)
from .figures import Benchmark, Figure, Options
from .workloads import LEASING, RECORDING, WORKLOADS

DEFAULT: dict[str, Benchmark] = {
    "release": release.run,  # first, so that its servers' WAL is gone before this one's grows
    **{name: partial(throughput.run, workload) for name, workload in WORKLOADS.items()},
    "wait": partial(latency.run, latency.WAITING, 1.0),
    "listen": partial(latency.run, latency.LISTENING, 1.5),
    "consumers": consumers.run,
    "stats": counting.run,
    "diagnose": diagnosis.run,
    "barrier-size": barriers.run,
    "cost": cost.run,
    "fairness": fairness.run,
    "handlers": handlers.run,
    "console": console.run,
}
ON_REQUEST: dict[str, Benchmark] = {
    "chart": chart.run,
    "java": jms.run,
    "node": node.drain,
    "node-latency": node.latency,
    "node-memory": node.memory,
    "python": python_workers.run,
    "python-latency": python_workers.latency,
    "python-memory": python_workers.memory,
    "celery": python_workers.celery,
    "export": console.carry,
    "peers": peers.run,
    "space": partial(space.run, LEASING),
    "space-history": partial(space.run, RECORDING),
}
BENCHMARKS = DEFAULT | ON_REQUEST

DOCS = Path(__file__).resolve().parents[2] / "docs"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(
        prog="test/bench/run",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--seconds", type=positive, default=2, help="length of one measurement (default: 2)")
    add("--rounds", type=positive, default=3, help="rounds to take the median of (default: 3)")
    add(
        "--duration",
        type=positive,
        help=f"seconds to run chart (default: {chart.SECONDS} a side) or space ({space.SECONDS})",
    )
    add("--chart-folder", type=Path, default=DOCS, help="where charts go (default: docs)")
    add("--all", action="store_true", help="run every workload")
    add(
        "--peer",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="an SQL file that installs pgmq or PgQue, for peers; may be given twice",
    )
    add(
        "names",
        metavar="WORKLOAD",
        nargs="*",
        help=f"by default {', '.join(DEFAULT)}; only when named: {', '.join(ON_REQUEST)}",
    )
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in BENCHMARKS]:
        parser.error(f"no workload is named {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    options = Options(args.seconds, args.rounds, args.duration, args.chart_folder, args.peer)
    return args.names or list(BENCHMARKS if args.all else DEFAULT), options


def main() -> int:
    names, options = parse_arguments()
    results: list[tuple[str, Figure]] = []
    try:
        for name in names:
            for figure in BENCHMARKS[name](options):
                print(figure.line(name), file=sys.stderr, flush=True)
                results.append((name, figure))
    finally:
        print(report.markdown(results))
    return int(any(figure.is_regression for _, figure in results))


if __name__ == "__main__":
    sys.exit(main())
