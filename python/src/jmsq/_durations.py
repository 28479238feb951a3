"""Durations as callers give them, and as the server takes them."""

import math
from datetime import timedelta

Duration = timedelta | float
"""A timedelta, or a number of seconds."""


def milliseconds(duration: Duration, name: str) -> int:
    """Rounds up, since to the server a time to live of 0 is for ever."""
    if isinstance(duration, bool) or not isinstance(duration, timedelta | int | float):
        raise TypeError(f"{name} must be a timedelta or a number of seconds, not {duration!r}")
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not 0 <= seconds <= timedelta.max.total_seconds():
        raise ValueError(f"{name} must be finite and not negative, not {duration!r}")
    return math.ceil(round(seconds * 1000, 3))
