"""The JMS provider beside an embedded Artemis and plain JDBC, on a server of its own."""

import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator

from harness.__main__ import private_server
from harness.system import REPOSITORY, free_port

from .figures import RATE, Figure, Options, compare

PROJECT = REPOSITORY / "java"
TARGET = PROJECT / "target/bench"

# So that neither the JIT compiler nor the first touch of the heap's pages is in a figure.
STEADY_JVM = ["-XX:CompileThresholdScaling=0.1", "-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch"]


def build() -> str:
    """Compile the benchmark, and give its class path."""
    listing = TARGET / "classpath"
    goals = ["test-compile", "dependency:build-classpath", f"-Dmdep.outputFile={listing}"]
    subprocess.run(["mvn", "-B", "-q", "-f", str(PROJECT), "-Pbench", *goals], check=True)
    own = [TARGET / "classes", TARGET / "test-classes", PROJECT / "src/bench/resources"]
    return os.pathsep.join([*map(str, own), listing.read_text()])


def measure(seconds: int) -> list[list[str]]:
    """The fields of each round."""
    program = ["java", *STEADY_JVM, "-cp", build(), "jmsq.bench.Benchmark"]
    server = private_server(durable=True, tcp=True)
    with server as cluster, tempfile.TemporaryDirectory() as journal:
        cluster.sql("CREATE EXTENSION jmsq")
        url = f"jdbc:postgresql://127.0.0.1:{cluster.port}/postgres"
        url += f"?user=postgres&password={cluster.password}"
        arguments = [url, journal, str(free_port()), str(seconds)]
        output = subprocess.check_output([*program, *arguments], text=True)
    return [line.split()[1:] for line in output.splitlines() if line.startswith("round ")]


def run(options: Options) -> Iterator[Figure]:
    cases: dict[tuple[int, int], list[list[float]]] = defaultdict(list)
    for batch, threads, *rates in measure(options.seconds * options.rounds):
        cases[int(batch), int(threads)].append([float(rate) for rate in rates])
    for (size, thread_count), rounds in sorted(cases.items()):
        detail = f"{size} a transaction, {thread_count} at once"
        for place, other, target in (1, "Artemis", 1 if size == 1 else 2), (2, "JDBC", 0.85):
            pairs = [(results[0], results[place]) for results in rounds]
            yield compare(pairs, RATE, other, detail=detail, at_least=target)
