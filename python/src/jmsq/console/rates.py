"""The recent rates of each queue, worked out from the totals that pages have read."""

import threading
import time
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

MOST_SAMPLES = 90
MOST_SECONDS = 900

# Between closer samples, a rate would be mostly noise.
LEAST_SECONDS = 1.5

ALL = ""  # the name for the sum of all queues


class Totals(NamedTuple):
    sent: float
    acknowledged: float
    failed: float


class Sample(NamedTuple):
    at: float
    totals: Totals


class Rates:
    """For one role, which may not see what others do."""

    def __init__(self) -> None:
        self._samples: dict[str, list[Sample]] = {}
        self._lock = threading.Lock()

    def record(self, totals: Mapping[str, Totals]) -> None:
        """If it has ALL, it has every queue, and the others are forgotten."""
        now = time.monotonic()
        with self._lock:
            if ALL in totals:
                self._samples = {n: s for n, s in self._samples.items() if n in totals}
            for name, latest in totals.items():
                samples = self._samples.setdefault(name, [])
                if samples and now - samples[-1].at < LEAST_SECONDS:
                    continue
                # An idle stretch needs only its ends.
                if len(samples) > 1 and samples[-2].totals == samples[-1].totals == latest:
                    samples.pop()
                samples.append(Sample(now, latest))
                while len(samples) > MOST_SAMPLES or now - samples[0].at > MOST_SECONDS:
                    del samples[0]

    def of(self, name: str, most: int = MOST_SAMPLES) -> list[Sample]:
        """The rates a second up to each sample. Totals fall when the server restarts."""
        with self._lock:
            samples = self._samples.get(name, [])[-most - 1 :]
        rates = []
        for old, new in pairwise(samples):
            changes = zip(old.totals, new.totals, strict=True)
            seconds = new.at - old.at
            rates.append(Sample(new.at, Totals(*(max(b - a, 0) / seconds for a, b in changes))))
        return [Sample(samples[0].at, rates[0].totals), *rates] if rates else []

    def latest(self, name: str) -> Totals:
        rates = self.of(name, 1)
        return rates[-1].totals if rates else Totals(0, 0, 0)
