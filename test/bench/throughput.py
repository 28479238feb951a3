"""Messages a second, for the two sides of a workload in turn."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from .clients import idle_connection, pgbench, set_up
from .figures import RATE, Figure, Options, Pair, compare
from .workloads import Side, Workload


@contextmanager
def staged(side: Side) -> Iterator[None]:
    """Fill the side's queue, and keep its listener and its bystander connected."""
    set_up(side.setup)
    bystander = idle_connection(side.bystander) if side.bystander else nullcontext()
    with idle_connection(f"LISTEN {side.channel};"), bystander:
        yield


def measure(work: Workload, side: Side, seconds: int) -> float:
    result = pgbench(side.cycle, work.clients, f"--time={seconds}", protocol=work.protocol)
    return result.rate * work.messages


@contextmanager
def aged(work: Workload, side: Side) -> Iterator[None]:
    with staged(side):
        if side.aging_seconds:
            pgbench(side.cycle, work.clients, f"--time={side.aging_seconds}")
        yield


def measure_rounds(work: Workload, side: Side, seconds: int, rounds: int) -> list[float]:
    with aged(work, side):
        return [measure(work, side, seconds) for _ in range(rounds)]


def run(work: Workload, options: Options) -> Iterator[Figure]:
    # A figure with no target needs less precision, and the whole run has to stay short.
    seconds = options.seconds if work.target else max(options.seconds // 2, 1)
    seconds = min(seconds, work.max_seconds or seconds)
    at_once = options.rounds if work.is_staged_once else 1
    pairs: list[Pair] = []
    while len(pairs) < options.rounds:
        ours = measure_rounds(work, work.ours, seconds, at_once)
        pairs += zip(ours, measure_rounds(work, work.theirs, seconds, at_once))
    yield compare(pairs, RATE, work.against, at_least=work.target)
