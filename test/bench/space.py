"""Whether jmsq's tables and indexes level off in a long run, with autovacuum left to itself."""

from collections.abc import Iterator

from .clients import connect, number, pgbench
from .figures import RATE, Figure, Options
from .throughput import staged
from .workloads import CLIENTS, Side

SECONDS = 600
SAMPLES = 10

# The last size over the size at half time. Steady growth would make it 2.
LEVEL_GROWTH = 1.2

MEGABYTES = """SELECT sum({}(oid)) / 1024 ^ 2 FROM pg_class
 WHERE relnamespace = 'jmsq'::regnamespace AND relkind = 'r'"""
SIZE_FUNCTIONS = {"tables": "pg_table_size", "indexes": "pg_indexes_size"}


def run(side: Side, options: Options) -> Iterator[Figure]:
    step = max((options.duration or SECONDS) // SAMPLES, 1)
    history: dict[str, list[float]] = {part: [] for part in SIZE_FUNCTIONS}
    with staged(side), connect() as conn:
        for sample in range(1, SAMPLES + 1):
            rate = pgbench(side.cycle, CLIENTS, f"--time={step}").rate
            for part, function in SIZE_FUNCTIONS.items():
                history[part].append(number(conn, MEGABYTES.format(function)))
            latest = ", ".join(f"{part} {sizes[-1]:,.1f} MB" for part, sizes in history.items())
            yield Figure(f"{latest}, at {RATE.format(rate)}", f"after {sample * step} s")

    for part, sizes in history.items():
        growth = sizes[-1] / sizes[SAMPLES // 2 - 1]
        growing = growth > LEVEL_GROWTH
        yield Figure(
            f"{'still growing' if growing else 'level'}: {growth:.2f}x their size at half time, "
            f"target at most {LEVEL_GROWTH}x",
            part,
            growing,
        )
