"""How long a small tenant's messages wait while another tenant floods the queue, as a chart.

One consumer spends a millisecond on each message. The small tenant sends twenty a second, and
after the first second the large one sends a few seconds' work at once.
"""

import sys
import time
from collections.abc import Iterator

from .clients import Connection, connect, set_up
from .figures import MILLISECONDS, Figure, Options, compare
from .svg import Series, line_chart
from .workloads import JMSQ_EMPTY, fill

SECONDS = 8
FLOOD_AT = 1
FLOOD_MESSAGES = 2000
WORK_SECONDS = 0.001
PAUSE_SECONDS = 0.05
PATIENCE_SECONDS = 120

FLOOD = fill(FLOOD_MESSAGES, """, properties => '{"tenant": "large"}'""")
SEND = """SELECT jmsq.send('q', %s::text, properties => '{"tenant": "small"}')"""
RECEIVE = "SELECT properties ->> 'tenant', body FROM jmsq.receive('q')"


def waits(conn: Connection) -> Iterator[tuple[float, float]]:
    """For each of the small tenant's messages: the second of its send, and its wait in ms."""
    start = time.monotonic()
    sent = received = 0
    is_flooded = False
    while (now := time.monotonic() - start) < SECONDS or received < sent:
        if now > PATIENCE_SECONDS:
            sys.exit(f"the small tenant got {received} of its {sent} messages")
        if now >= FLOOD_AT and not is_flooded:
            conn.execute(FLOOD)
            is_flooded = True
        elif sent * PAUSE_SECONDS <= now < SECONDS:
            conn.execute(SEND, [str(now)])
            sent += 1
        for tenant, body in conn.execute(RECEIVE):
            if tenant == "small":
                received += 1
                yield float(body), (time.monotonic() - start - float(body)) * 1000
        time.sleep(WORK_SECONDS)


def measure(name: str, tenant_property: str) -> Series:
    set_up(JMSQ_EMPTY + f"SELECT jmsq.configure('q', tenant_property => '{tenant_property}');")
    with connect() as conn:
        return Series(name, sorted(waits(conn)))


def run(options: Options) -> Iterator[Figure]:
    lines = [measure("with tenants", "tenant"), measure("without", "")]
    fair, plain = (max(wait for _, wait in line.points) for line in lines)
    detail = "the small tenant's longest wait"
    yield compare([(fair, plain)], MILLISECONDS, "jmsq, a plain queue", detail=detail)

    chart_file = options.chart_folder / "fairness.svg"
    chart_file.write_text(
        line_chart(
            f"A small tenant's wait in milliseconds, when another sends {FLOOD_MESSAGES:,} at once",
            "Time of the send, in seconds",
            lines,
        )
    )
    yield Figure(f"written to {chart_file}")
