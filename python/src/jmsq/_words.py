"""Text for people, and from them: what the command and the console have in common."""

import json
import re
from datetime import timedelta

# What a terminal would obey, what turns text around, and what hides in it.
_HIDDEN = "\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff"
_IN_LINE = re.compile(f"[\x00-\x1f{_HIDDEN}]")
_IN_BLOCK = re.compile(f"[\x00-\x08\x0b-\x1f{_HIDDEN}]")
_IN_JSON = re.compile(f"[{_HIDDEN}]")

_SECONDS = {"d": 86400, "h": 3600, "min": 60, "s": 1, "ms": 0.001}
_UNITS = {
    **{unit: unit for unit in _SECONDS},
    "day": "d",
    "hour": "h",
    "hr": "h",
    "minute": "min",
    "m": "min",
    "second": "s",
    "sec": "s",
}
_TERM = r"\s*(\d{1,12}(?:\.\d+)?)\s*([a-z]+)\s*"


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def line(text: str) -> str:
    """The text with its control characters spelt out, as in \\x1b."""
    return _IN_LINE.sub(_escape, text)


def block(text: str) -> str:
    """The same, but line feeds and tabs stay."""
    return _IN_BLOCK.sub(_escape, text)


def safe_json(text: str) -> str:
    """The same JSON value, in a form that is safe to print. JSON escapes the rest by itself."""
    return _IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def count(number: int, noun: str = "message") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def age(span: timedelta) -> str:
    """In the largest unit of which there are two, as in 90 s and 3 h."""
    seconds = abs(span.total_seconds())
    least = "s" if seconds >= 1 else "ms"
    unit = next((u for u in ("d", "h", "min") if seconds >= 2 * _SECONDS[u]), least)
    return f"{seconds / _SECONDS[unit]:,.0f} {unit}"


def size(length: float) -> str:
    for unit in ("B", "kB"):
        if length < 10240:
            return f"{length:,.0f} {unit}"
        length /= 1024
    return f"{length:,.0f} MB"


def parse_ms(text: str) -> int:
    """The milliseconds in a duration such as 90s, 5 min or 1h 30m."""
    typed = text.strip().lower()
    terms = [
        (float(number), _UNITS.get(unit) or _UNITS.get(unit.removesuffix("s")))
        for number, unit in re.findall(_TERM, typed)
    ]
    if typed != "0" and (not terms or re.sub(_TERM, "", typed) or not all(u for _, u in terms)):
        raise ValueError(f'"{text}" is not a duration. Give a unit, as in 30s, 5min, 2h or 1d.')
    return round(sum(1000 * number * _SECONDS[unit] for number, unit in terms if unit))


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


# Numbers are only checked, so none is too long, and the server gets them as they were written.
STRICT_JSON = json.JSONDecoder(
    parse_constant=_refuse_constant, parse_int=lambda _: 0, parse_float=lambda _: 0.0
)


def body_type_of(body: str) -> str:
    """A JSON object or array is sent as an object, which workers decode. All else is text."""
    try:
        return "object" if isinstance(STRICT_JSON.decode(body), dict | list) else "text"
    except (ValueError, RecursionError):
        return "text"
