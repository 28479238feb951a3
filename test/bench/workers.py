"""The targets that the Node and the Python worker share."""

from collections.abc import Sequence

from .figures import MILLISECONDS, Figure

LONG_BACKLOG = 1_000_000
MOST_LATENCY_MS = 5
MOST_GROWTH = 1.2


def wake_up(median_ms: float) -> Figure:
    text = f"{MILLISECONDS.format(median_ms)} from a commit to its job, target {MOST_LATENCY_MS} ms"
    return Figure(text, missed=median_ms > MOST_LATENCY_MS)


def level_memory(megabytes: Sequence[float]) -> Figure:
    text = " ".join(f"{size:.0f}" for size in megabytes)
    text += f" MB after each tenth of {LONG_BACKLOG:,} jobs"
    return Figure(text, missed=megabytes[-1] > MOST_GROWTH * max(megabytes[:5]))
