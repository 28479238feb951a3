"""What a benchmark is given and what it yields, and how rounds become a ratio."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

Pair = tuple[float, float]  # one round: jmsq's result, then the one that it is compared with


@dataclass(frozen=True)
class Options:
    seconds: int
    rounds: int
    duration: int | None
    chart_folder: Path
    peer_scripts: Sequence[Path]


@dataclass(frozen=True)
class Comparison:
    """The cells of a row in a table."""

    unit: str
    against: str
    ours: str
    theirs: str
    ratio: str
    target: str


@dataclass(frozen=True)
class Figure:
    """One result. The detail tells apart the figures of one benchmark."""

    text: str
    detail: str = ""
    missed: bool = False
    comparison: Comparison | None = None
    is_regression: bool = False  # which fails the run, as a missed target does not

    def line(self, name: str) -> str:
        label = f"{name} {self.detail}".rstrip()
        return f"{label}: {self.text}{', MISSED' if self.missed else ''}"


Benchmark = Callable[[Options], Iterator[Figure]]

RATE = "{:,.0f}/s"
MILLISECONDS = "{:,.2f} ms"
BYTES = "{:,.0f} B of WAL"
BUFFERS = "{:,.1f} buffers"
INSTRUCTIONS = "{:,.0f} instructions"


def compare(
    pairs: Sequence[Pair],
    unit: str,
    against: str,
    *,
    detail: str = "",
    at_least: float | None = None,
    at_most: float | None = None,
) -> Figure:
    """The median of each side, and the median of the rounds' ratios beside its target, if any."""
    ratio = median(ours / theirs for ours, theirs in pairs)
    ours, theirs = (unit.format(median(results)) for results in zip(*pairs))
    target, missed = "", False
    if at_least is not None:
        target, missed = f"{at_least:g}x", ratio < at_least
    elif at_most is not None:
        target, missed = f"at most {at_most:g}x", ratio > at_most
    text = f"{ours} against {theirs} ({against}): {ratio:.2f}x{target and ', target '}{target}"
    cells = Comparison(unit, against, ours, theirs, f"{ratio:.2f}x", target)
    return Figure(text, detail, missed, cells)


def within_a_second(milliseconds: float, detail: str = "") -> Figure:
    """For a time that the manual promises on any machine."""
    text = f"{MILLISECONDS.format(milliseconds)}, target at most a second"
    return Figure(text, detail, missed=milliseconds > 1000)
