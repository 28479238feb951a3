"""One barrier from its first member to its follow-up, with a million members and with a tenth."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

from .clients import connect, number, set_up
from .figures import Figure, Options, compare, within_a_second
from .workloads import JMSQ_EMPTY, JOIN, fill

MANY, FEW = 1_000_000, 100_000
BATCH = 1000
MICROSECONDS = "{:,.1f} µs"
KILOBYTES = "{:,.0f} kB"

SETTLE = f"""SELECT jmsq.ack_batch(array_agg(receipt))
               FROM jmsq.receive('q', lease_ms => 30000, max_messages => {BATCH})"""
FOLLOW_UP = """SELECT coalesce(sum((properties ->> 'JMS_jmsq_acknowledged')::int), 0)
                 FROM jmsq.receive('next', 60000)"""
MEMORY = "SELECT sum(total_bytes) / 1024 FROM pg_backend_memory_contexts"


@dataclass(frozen=True)
class Life:
    member_us: float
    sender_kb: float  # just before the one transaction that adds all members commits
    follow_up_ms: float  # from the last acknowledgement


def measure(members: int) -> Life:
    set_up(JMSQ_EMPTY)
    with connect() as conn:
        start = time.monotonic()
        with conn.transaction():
            for _ in range(members // BATCH):
                conn.execute(fill(BATCH, JOIN))
            conn.execute("SELECT jmsq.close_barrier('all', 'next', 'done'::text)")
            memory = number(conn, MEMORY)
        for _ in range(members // BATCH):
            conn.execute(SETTLE)
        settled = time.monotonic()
        if (count := number(conn, FOLLOW_UP)) != members:
            sys.exit(f"the follow-up counted {count:.0f} members, not {members}")
        end = time.monotonic()
    return Life((settled - start) * 1e6 / members, memory, (end - settled) * 1000)


def run(options: Options) -> Iterator[Figure]:
    many, few = measure(MANY), measure(FEW)
    against = f"{FEW:,} members"
    times, sizes = [(many.member_us, few.member_us)], [(many.sender_kb, few.sender_kb)]
    yield compare(times, MICROSECONDS, against, detail="time a member", at_most=1.5)
    yield compare(sizes, KILOBYTES, against, detail="sender's memory", at_most=1.1)
    yield within_a_second(many.follow_up_ms, "until the follow-up")
