"""Rates as the paths of an SVG chart, in a box of 100 by 100."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from .rates import Sample, Totals

LEAST_SECONDS = 30


@dataclass(frozen=True)
class Series:
    name: str
    latest: float
    is_flat: bool
    line: str
    area: str


@dataclass(frozen=True)
class Chart:
    series: list[Series]
    top: float
    span: timedelta
    is_flat: bool


def round_up(rate: float) -> float:
    """To a round number with a round half."""
    power = 10.0 ** math.floor(math.log10(max(rate, 1)))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= rate)


def chart(rates: Sequence[Sample]) -> Chart | None:
    if not rates:
        return None
    end = rates[-1].at
    span = max(end - rates[0].at, LEAST_SECONDS)
    peak = max(max(rate.totals) for rate in rates)
    top = round_up(peak)
    xs = [100 - 100 * (end - rate.at) / span for rate in rates]
    series = []
    for index, name in enumerate(Totals._fields):
        ys = [100 - 100 * rate.totals[index] / top for rate in rates]
        line = "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        area = f"{line}V100H{xs[0]:.1f}Z"
        series.append(Series(name, rates[-1].totals[index], min(ys) == 100, line, area))
    return Chart(series, top, timedelta(seconds=span), peak == 0)
