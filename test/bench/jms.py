"""The JMS provider beside an embedded Artemis, and what XA costs, on servers of their own."""

import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator

from harness.__main__ import private_server
from harness.system import REPOSITORY, free_port

from .figures import RATE, Figure, Options, Pair, compare

PROJECT = REPOSITORY / "java"
TARGET = PROJECT / "target/bench"

# So that neither the JIT compiler nor the first touch of the heap's pages is in a figure.
STEADY_JVM = ["-XX:CompileThresholdScaling=0.1", "-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch"]

# Each workload of Benchmark.java: what it is, and the ratio to reach.
WORKLOADS: dict[str, tuple[str, float | None]] = {
    "100x1": ("100 a transaction, 1 thread", 2),
    "100x8": ("100 a transaction, 8 threads", 1.5),
    "async": ("asynchronous sends", 1),
    "dups_ok": ("a DUPS_OK listener", 1),
    "auto": ("an AUTO listener", None),
    "1x1": ("1 a transaction, 1 thread", 1.6),
    "1x8": ("1 a transaction, 8 threads", 1.6),
}
CASES = WORKLOADS | {
    f"{name}+relay": (f"{WORKLOADS[name][0]}, 1 ms away", 1)
    for name in ("100x1", "100x8", "async", "dups_ok")
}


def build() -> str:
    """Compile the benchmark, and give its class path."""
    listing = TARGET / "classpath"
    goals = ["test-compile", "dependency:build-classpath", f"-Dmdep.outputFile={listing}"]
    subprocess.run(["mvn", "-B", "-q", "-f", str(PROJECT), "-Pbench", *goals], check=True)
    own = [TARGET / "classes", TARGET / "test-classes", PROJECT / "src/bench/resources"]
    return os.pathsep.join([*map(str, own), listing.read_text()])


def measure(classpath: str, program: str, *arguments: object) -> list[list[str]]:
    """The fields of each round. The program's first argument is the server's URL."""
    java = ["java", *STEADY_JVM, "-cp", classpath, f"jmsq.bench.{program}"]
    with private_server(durable=True, tcp=True) as cluster:
        cluster.configure(max_prepared_transactions=10)
        cluster.restart()
        cluster.sql("CREATE EXTENSION jmsq")
        url = f"jdbc:postgresql://127.0.0.1:{cluster.port}/postgres"
        url += f"?user=postgres&password={cluster.password}"
        output = subprocess.check_output([*java, url, *map(str, arguments)], text=True)
    return [line.split()[1:] for line in output.splitlines() if line.startswith("round ")]


def beside_artemis(classpath: str, seconds: int) -> Iterator[Figure]:
    rounds: dict[str, list[Pair]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as journal:
        results = measure(classpath, "Benchmark", journal, free_port(), seconds, *CASES)
    for case, ours, theirs in results:
        rounds[case].append((float(ours), float(theirs)))
    for case, (detail, target) in CASES.items():
        yield compare(rounds[case], RATE, "Artemis", detail=detail, at_least=target)


def cost_of_xa(classpath: str, seconds: int) -> Iterator[Figure]:
    rounds = measure(classpath, "XaCost", seconds)
    for place, detail in (1, "XA in one phase"), (2, "XA in two phases"):
        pairs = [(float(rates[place]), float(rates[0])) for rates in rounds]
        yield compare(pairs, RATE, "a transacted session", detail=detail)


def run(options: Options) -> Iterator[Figure]:
    classpath = build()
    for part in beside_artemis, cost_of_xa:
        yield from part(classpath, options.seconds * options.rounds)
