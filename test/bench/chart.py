"""Throughput second by second under a held snapshot, for jmsq and the SQL queue, as a chart."""

import sys
from collections.abc import Iterator
from dataclasses import replace

from .clients import pgbench
from .figures import RATE, Figure, Options
from .svg import Series, line_chart
from .throughput import staged
from .workloads import CLIENTS, LEASING, SNAPSHOT, SQL_LEASING

SECONDS = 40
SIDES = {"jmsq": LEASING, "SQL queue": SQL_LEASING}


def run(options: Options) -> Iterator[Figure]:
    seconds = options.duration or SECONDS
    lines = []
    for name, side in SIDES.items():
        with staged(replace(side, bystander=SNAPSHOT)):
            # pgbench may stop before it reports its last second, so it runs for one more.
            result = pgbench(side.cycle, CLIENTS, f"--time={seconds + 1}", "--progress=1")
        points = [(second, rate) for second, rate in result.progress if round(second) <= seconds]
        if not points:
            sys.exit("pgbench reported no progress")
        lines.append(Series(name, points))
        first, last = RATE.format(points[0][1]), RATE.format(points[-1][1])
        yield Figure(f"{first} in the first second, {last} in the last", name)

    chart_file = options.chart_folder / "held-snapshot.svg"
    chart_file.write_text(
        line_chart(
            "Messages sent, leased and acknowledged per second, while a snapshot is held",
            "Age of the snapshot, in seconds",
            lines,
        )
    )
    yield Figure(f"written to {chart_file}")
