"""A handler that inserts a row for each message: its rate, its latency, and its cost when idle.

The rate is compared with one client that does the same in transacted mode. The server must be on
this machine, since the idle process's CPU time is read from /proc.
"""

import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from .clients import Connection, connect, number, pgbench, set_up
from .figures import MILLISECONDS, RATE, Figure, Options, compare
from .workloads import JMSQ_EMPTY

BACKLOG_PER_SECOND = 1500
LATENCY_MESSAGES = 200
LATENCY_TARGET_MS = 10
PAUSE_SECONDS = 0.01
IDLE_SECONDS = 2
PATIENCE_SECONDS = 120

SETUP = f"""{JMSQ_EMPTY}
    CREATE TABLE job (body text, done_at timestamptz DEFAULT clock_timestamp());
    CREATE FUNCTION work(m jmsq.message) RETURNS void LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO job (body) VALUES (m.body); END';
"""
HANDLE = "SELECT jmsq.handle('q', 'work')"
CLIENT_CYCLE = """BEGIN;
SELECT body FROM jmsq.receive('q', ack_mode => 'transacted') \\gset
INSERT INTO job (body) VALUES (:body);
COMMIT;
"""
RATE_OF_JOBS = "SELECT (count(*) - 1) / extract(epoch FROM max(done_at) - min(done_at)) FROM job"


def await_jobs(conn: Connection, count: int) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while number(conn, "SELECT count(*) FROM job") < count:
        if time.monotonic() > deadline:
            sys.exit(f"the handler had not finished after {PATIENCE_SECONDS} seconds")
        time.sleep(0.2)


def drain(backlog: int, by_handler: bool) -> float:
    set_up(f"{SETUP} SELECT jmsq.send_batch('q', array_fill(repeat('x', 100), '{{{backlog}}}'));")
    with connect() as conn:
        if by_handler:
            conn.execute(HANDLE)
            await_jobs(conn, backlog)
        else:
            pgbench(CLIENT_CYCLE, 1, f"--transactions={backlog}")
        return number(conn, RATE_OF_JOBS)


def median_latency_ms(conn: Connection) -> float:
    for _ in range(LATENCY_MESSAGES):
        conn.execute("SELECT jmsq.send('q', clock_timestamp()::text)")
        time.sleep(PAUSE_SECONDS)
    await_jobs(conn, LATENCY_MESSAGES)
    delays = conn.execute("SELECT extract(epoch FROM done_at - body::timestamptz) FROM job")
    return statistics.median(float(seconds) * 1000 for (seconds,) in delays)


def idle_cpu_ms(conn: Connection) -> float:
    pid = number(conn, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'jmsq handler'")
    statistics_file = Path(f"/proc/{pid:.0f}/schedstat")
    before = int(statistics_file.read_text().split()[0])
    time.sleep(IDLE_SECONDS)
    return (int(statistics_file.read_text().split()[0]) - before) / 1e6


def run(options: Options) -> Iterator[Figure]:
    backlog = BACKLOG_PER_SECOND * options.seconds
    pairs = [(drain(backlog, True), drain(backlog, False)) for _ in range(options.rounds)]
    yield compare(pairs, RATE, "a transacted client", detail="drain", at_least=1.5)

    set_up(f"{SETUP} {HANDLE};")
    with connect() as conn:
        latency = median_latency_ms(conn)
        text = f"{MILLISECONDS.format(latency)} from send to call, target {LATENCY_TARGET_MS} ms"
        yield Figure(text, "median", missed=latency >= LATENCY_TARGET_MS)
        used = idle_cpu_ms(conn)
        yield Figure(f"{MILLISECONDS.format(used)} of CPU in {IDLE_SECONDS} s", "idle", used >= 1)
