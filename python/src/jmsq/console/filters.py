"""How templates write numbers, times, bodies and links."""

import re
from datetime import datetime, timedelta, timezone
from typing import Any

from flask import Flask, request, url_for
from markupsafe import Markup

from .. import _failures, _words
from . import charts, guards, remedies, state
from .actions import ACTIONS

JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[\[\]{},:]|[^\s\[\]{},:"]+')
MOST_INDENT = 20


def visible(value: object) -> object:
    """All that a template writes passes here. For a field's value, `|e` keeps the text as it is."""
    if value is None:
        return ""
    return _words.block(value) if type(value) is str else value


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.1f}" if 0 < value < 10 and value % 1 else f"{value:,.0f}"


def age(span: timedelta | None) -> str:
    return "" if span is None else _words.age(span)


def moment(at: datetime | None) -> str:
    return "" if at is None else f"{at:%Y-%m-%d %H:%M:%S %Z}"


def when(at: datetime | None) -> Markup:
    if at is None:
        return Markup()
    span = at - datetime.now(timezone.utc)
    text = f"in {age(span)}" if span > timedelta(0) else f"{age(span)} ago"
    text = "now" if abs(span) < timedelta(seconds=2) else text
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        at.isoformat(), moment(at), text
    )


def brief(sentence: str) -> str:
    """One of the server's, with its times to the second."""
    return re.sub(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\.\d+(?=[+-]\d\d)", r"\1", sentence)


def exact_duration(ms: str) -> str:
    """As a form takes it back."""
    units = (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1))
    return (
        next(f"{int(ms) // n} {unit}" for unit, n in units if int(ms) % n == 0) if int(ms) else "0"
    )


def indented(json: str) -> str:
    """By its tokens, since parsing it would round its numbers."""
    parts, depth = [], 0
    for token in JSON_TOKEN.findall(json):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        new_line = "\n" + "  " * min(depth, MOST_INDENT)
        before = new_line if token in ("}", "]") else ""
        after = new_line if token in ("{", "[", ",") else " " if token == ":" else ""
        parts.append(before + token + after)
    return "".join(parts)


def hex_dump(data: bytes) -> str:
    lines = []
    for start in range(0, len(data), 16):
        part = data[start : start + 16]
        letters = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in part)
        lines.append(f"{start:06x}  {part.hex(' '):47}  {letters}")
    return "\n".join(lines)


def here(**changes: object) -> str:
    """This page's address, with other arguments. None leaves one out."""
    own = {key: text for key, text in request.args.items() if key.isalpha() and key != "endpoint"}
    arguments: dict[str, Any] = own | changes
    return url_for(request.endpoint or "overview.show", **arguments)


def install(app: Flask) -> None:
    app.jinja_options = {"finalize": visible, "trim_blocks": True, "lstrip_blocks": True}
    for function in (number, age, moment, when, brief, exact_duration, indented, hex_dump):
        app.add_template_filter(function)
    app.add_template_filter(_words.count, "counted")
    app.add_template_filter(_words.size)
    app.add_template_filter(_failures.sentence)
    app.jinja_env.globals.update(
        ACTIONS=ACTIONS,
        chart_of=lambda name, *most: charts.chart(state.rates().of(name, *most)),
        csrf_token=guards.csrf_token,
        here=here,
        is_update=state.is_update,
        remedy_buttons=remedies.buttons,
    )
