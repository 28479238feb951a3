"""The JMS provider beside an embedded Artemis and plain JDBC, on a durable private server.

usage: PYTHONPATH=test python3 -m bench.jms [SECONDS-FOR-EACH-FIGURE]
"""

import os
import subprocess
import sys
import tempfile

from harness.__main__ import DURABLE_SETTINGS
from harness.cluster import Cluster
from harness.installation import Installation
from harness.system import REPOSITORY, free_port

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


def main(seconds: str = "6") -> None:
    classpath = build()
    with Installation() as installation, tempfile.TemporaryDirectory() as journal:
        installation.install_jmsq()
        with Cluster(installation, tcp=True) as cluster:
            cluster.initdb(DURABLE_SETTINGS, options=())
            cluster.start()
            cluster.sql("CREATE EXTENSION jmsq")
            url = f"jdbc:postgresql://127.0.0.1:{cluster.port}/postgres"
            url += f"?user=postgres&password={cluster.password}"
            program = ["java", *STEADY_JVM, "-cp", classpath, "jmsq.bench.Benchmark"]
            subprocess.run([*program, url, journal, str(free_port()), seconds], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
