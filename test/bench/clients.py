"""The ways to reach the server that the PG* variables name: psql, pgbench and psycopg."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg
from psycopg.rows import TupleRow

Connection = psycopg.Connection[TupleRow]


@dataclass(frozen=True)
class Result:
    """What pgbench reports, in cycles and cycles a second."""

    cycles: int
    rate: float
    progress: list[tuple[float, float]]  # seconds and rate, if --progress was given


def connect() -> Connection:
    """An autocommit connection that prepares every statement."""
    return psycopg.connect(autocommit=True, prepare_threshold=0)


def number(conn: Connection, query: str) -> float:
    ((value,),) = conn.execute(query).fetchall()
    return float(value)


def psql(*commands: str) -> None:
    script = "SET client_min_messages = warning;\n" + "\n".join(commands)
    command = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1"]
    if subprocess.run(command, input=script, text=True, stdout=subprocess.DEVNULL).returncode:
        sys.exit("could not set up the workload")


def clear() -> None:
    """Free the disk of what the last workload left."""
    psql("DROP EXTENSION IF EXISTS jmsq CASCADE;", "DROP TABLE IF EXISTS job, subscription;")


def set_up(script: str) -> None:
    """Run the script, and leave neither dead rows nor dirty pages to the measurement."""
    clear()
    psql(script, "VACUUM ANALYZE;", "CHECKPOINT;")
    time.sleep(0.2)


@contextmanager
def idle_connection(*commands: str) -> Iterator[None]:
    """Keep a connection open, after it has run the commands."""
    command = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin and process.stdout
        print(*commands, "\\echo ready", sep="\n", file=process.stdin, flush=True)
        if "ready\n" not in iter(process.stdout.readline, ""):
            sys.exit("could not open the side connection")
        yield
        process.communicate()


@contextmanager
def _pgbench_command(cycle: str, clients: int, protocol: str) -> Iterator[list[str]]:
    with tempfile.NamedTemporaryFile("w") as script:
        script.write(cycle)
        script.flush()
        yield ["pgbench", "-n", "-M", protocol, "-c", str(clients), "-f", script.name]


def pgbench(
    cycle: str, clients: int, *options: str, protocol: str = "prepared", under: Sequence[str] = ()
) -> Result:
    """Repeat the cycle for as long as the options say, perhaps under a command such as perf."""
    with _pgbench_command(cycle, clients, protocol) as command:
        result = subprocess.run([*under, *command, *options], capture_output=True, text=True)
    cycles = re.search(r"actually processed: (\d+)", result.stdout)
    rate = re.search(r"^tps = ([\d.]+)", result.stdout, re.MULTILINE)
    if result.returncode or not cycles or not rate:
        sys.exit(result.stderr)
    progress = re.findall(r"^progress: ([\d.]+) s, ([\d.]+) tps", result.stderr, re.MULTILINE)
    return Result(int(cycles[1]), float(rate[1]), [(float(s), float(r)) for s, r in progress])


@contextmanager
def background_pgbench(cycle: str, clients: int) -> Iterator[None]:
    """Repeat the cycle until the block ends."""
    with _pgbench_command(cycle, clients, "prepared") as command:
        process = subprocess.Popen(
            [*command, "--time=86400"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        try:
            yield
        finally:
            process.terminate()
            if errors := process.communicate()[1]:
                sys.exit(errors)
