"""What a message costs the server: bytes of WAL, buffers touched, and instructions.

None of these depends on the machine's speed, so there is one round. What a run of one cycle costs
is taken off, which leaves out the work of connecting. The WAL includes that of the vacuum
afterwards, and no full-page images.
"""

import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from .clients import Connection, clear, connect, idle_connection, number, pgbench, psql
from .figures import BUFFERS, BYTES, INSTRUCTIONS, Figure, Options, compare
from .workloads import WORKLOADS, Side, Workload

NAMES = ("send", "auto", "lease", "batch", "history", "tenants", "publish-batch", "publish-large")
MESSAGES_A_CLIENT = 500
PERF_EVENT = "instructions"

POSITION = "SELECT pg_current_wal_insert_lsn() - '0/0'"
TOUCHED = "SELECT blks_hit + blks_read FROM pg_stat_database WHERE datname = current_database()"
CLIENTS_LEFT = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'"


def perf_command(conn: Connection, output: str) -> list[str]:
    """Counts for the processes that the server starts. Empty if that cannot be done from here."""
    status = Path(f"/proc/{conn.info.backend_pid}/status")
    if not (shutil.which("perf") and conn.info.host.startswith("/") and status.exists()):
        return []
    (postmaster,) = re.findall(r"^PPid:\s*(\d+)", status.read_text(), re.MULTILINE)
    command = ["perf", "stat", "-x,", "-e", PERF_EVENT, "-p", postmaster, "-o", output, "--"]
    return [] if subprocess.run([*command, "true"], capture_output=True).returncode else command


def run_cycles(conn: Connection, work: Workload, side: Side, cycles: int) -> dict[str, float]:
    """The cost of so many cycles on each client, by unit."""
    wal, touched = number(conn, POSITION), number(conn, TOUCHED)
    with tempfile.NamedTemporaryFile("r") as counts:
        perf = perf_command(conn, counts.name)
        pgbench(side.cycle, work.clients, f"--transactions={cycles}", under=perf)
        counted = re.findall(r"^([\d.]+),", Path(counts.name).read_text(), re.MULTILINE)

    # A backend reports its buffers as it exits.
    while number(conn, CLIENTS_LEFT):
        time.sleep(0.02)
    time.sleep(0.1)
    cost = {BUFFERS: number(conn, TOUCHED) - touched}
    psql("VACUUM;")
    cost[BYTES] = number(conn, POSITION) - wal
    if counted:
        cost[INSTRUCTIONS] = sum(map(float, counted))
    return cost


def measure(work: Workload, side: Side) -> dict[str, float]:
    # Pages made after a checkpoint need no full-page image until the next one.
    clear()
    psql("CHECKPOINT;", side.setup, "VACUUM ANALYZE;")
    cycles = MESSAGES_A_CLIENT // work.messages
    with idle_connection(f"LISTEN {side.channel};"), connect() as conn:
        overhead = run_cycles(conn, work, side, 1)
        total = run_cycles(conn, work, side, 1 + cycles)
    messages = cycles * work.clients * work.messages
    return {unit: (total[unit] - overhead[unit]) / messages for unit in total}


def run(options: Options) -> Iterator[Figure]:
    for name in NAMES:
        work = WORKLOADS[name]
        ours, theirs = measure(work, work.ours), measure(work, work.theirs)
        for unit in ours:
            yield compare([(ours[unit], theirs[unit])], unit, work.against, detail=f"in `{name}`")
    if INSTRUCTIONS not in ours:
        yield Figure("not counted: perf cannot count them for this server", "in instructions")
