"""psycopg, JDBC and node-postgres behind one interface, with ? for a parameter.

The last two run in the programs under probes/, which answer a line with a line. A request is a verb
and values; an answer is "ok" and rows of values joined by commas, or "error", a SQLSTATE and a
message. A value is its kind, a colon and its text in hexadecimal.
"""

import itertools
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import psycopg
import pytest

from helpers.support import NODE_PATH, REPOSITORY, Cluster, rows

JDBC_JAR = Path("/usr/share/java/postgresql.jar")
PROBES = Path(__file__).parent / "probes"
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


@contextmanager
def tcp_cluster(installation):
    """A server that JDBC, which knows no Unix sockets, can reach."""
    with Cluster(installation, tcp=True) as cluster:
        cluster.initdb()
        cluster.start()
        yield cluster


def address(cluster, database):
    """What follows the scheme in a URL for a database of tcp_cluster."""
    return f"//127.0.0.1:{cluster.port}/{database}?user=postgres&password={cluster.password}"


def java_command(source, directory):
    """Compile a class, and give the command that runs it. Skips the test without a JDK."""
    if not (shutil.which("javac") and JDBC_JAR.exists()):
        pytest.skip("there is no JDK with the PostgreSQL driver")
    if not (directory / f"{source.stem}.class").exists():
        options = [f"-J{option}" for option in QUICK_JVM]
        subprocess.run(["javac", *options, "-cp", JDBC_JAR, "-d", directory, source], check=True)
    return ["java", *QUICK_JVM, "-cp", f"{JDBC_JAR}{os.pathsep}{directory}", source.stem]


def maven(*arguments, project=REPOSITORY / "java", **environment):
    done = subprocess.run(
        ["mvn", "--batch-mode", "--no-transfer-progress", "--file", project, *arguments],
        env=os.environ | {"MAVEN_OPTS": " ".join(QUICK_JVM)} | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-12000:] + done.stderr[-2000:]


def node_package(name):
    """The folder of a package. Skips the test without Node and that package."""
    folders = [Path(folder, name) for folder in NODE_PATH.split(os.pathsep)]
    found = [folder for folder in folders if folder.exists()]
    if not (shutil.which("node") and found):
        pytest.skip(f"there is no Node.js with {name}")
    return found[0]


def node_command(script, package="pg"):
    """The command that runs a script. Skips the test without Node and the package."""
    node_package(package)
    return ["env", f"NODE_PATH={NODE_PATH}", "node", script]


def generate_prisma_client(folder):
    """Copy the Prisma recipe to a folder, and generate its client there."""
    package = node_package("prisma")
    shutil.copytree(REPOSITORY / "docs/examples/recipes/prisma", folder, dirs_exist_ok=True)
    (folder / "node_modules").symlink_to(package.parent)
    subprocess.run(
        ["node", package / "build/index.js", "generate"],
        cwd=folder,
        env=os.environ | {"CHECKPOINT_DISABLE": "1"},  # or it would look for a newer release
        check=True,
    )


def encode(value):
    match value:
        case None:
            kind, text = "null", ""
        case bytes():
            return f"bytes:{value.hex()}"
        case str():
            kind, text = "text", value
        case list():
            kind, text = "list", ",".join(value)
        case datetime():
            kind, text = "time", value.isoformat()
        case int() if abs(value) >= 2**31:
            kind, text = "long", str(value)
        case _:
            kind, text = type(value).__name__, json.dumps(value)
    return f"{kind}:{text.encode().hex()}"


def decode(word):
    kind, digits = word.split(":")
    data = bytes.fromhex(digits)
    return data if kind == "bytes" else data.decode() if kind == "text" else json.loads(data)


class Driver:
    def value(self, query, *params):
        ((value,),) = self.rows(query, *params)
        return value


class Psycopg(Driver):
    def connect(self, cluster, database, simple=False):
        factory = psycopg.ClientCursor if simple else psycopg.Cursor
        self.conn = cluster.connect(database, cursor_factory=factory)

    def rows(self, query, *params):
        return rows(self.conn, query.replace("?", "%s"), params)


class Probe(Driver):
    """A driver in a process of its own, which `with` ends. Its errors are raised as psycopg's."""

    def __init__(self, command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, text=True, **pipes)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def request(self, verb, *values):
        print(verb, *map(encode, values), file=self.process.stdin, flush=True)
        status, *words = self.process.stdout.readline().split()
        if status == "error":
            error = psycopg.Error(decode(words[1]))
            error.sqlstate = words[0]
            raise error
        return [tuple(map(decode, row.split(","))) for row in words]


class Jdbc(Probe):
    def __init__(self, directory):
        super().__init__(java_command(PROBES / "Probe.java", directory))

    def connect(self, cluster, database, simple=False):
        mode = "simple" if simple else "extended"
        url = f"jdbc:postgresql:{address(cluster, database)}&preferQueryMode={mode}"
        self.request("connect", url)

    def rows(self, query, *params):
        return self.request("execute", query, *params)


class Node(Probe):
    def __init__(self):
        super().__init__(node_command(PROBES / "probe.js"))

    def connect(self, cluster, database, simple=False):
        self.simple = simple
        self.request("connect", f"postgresql:{address(cluster, database)}")

    def rows(self, query, *params):
        if self.simple:  # which it uses for a statement that has no parameters
            literals = (psycopg.sql.quote(param) for param in params)
            return self.request("execute", re.sub(r"\?", lambda _: next(literals), query))
        numbers = itertools.count(1)
        return self.request("execute", re.sub(r"\?", lambda _: f"${next(numbers)}", query), *params)
