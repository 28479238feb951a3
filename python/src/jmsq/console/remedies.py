"""Buttons for the calls that a remedy names.

A remedy's text is never run. It is only searched for calls that are among the console's actions,
on the very name that the finding is about.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from flask import url_for

from .actions import ACTIONS

VALUE = r"E?'(?:[^']|'')*'|\$\$.*?\$\$|-?\d+|NULL"
ARGUMENT = re.compile(rf"(?:(\w+) => )?({VALUE})")
CALL = re.compile(rf"jmsq\.(\w+)(?:\(((?:(?:\w+ => )?(?:{VALUE})(?:, |(?=\))))*)\))?")
TRANSACTION = re.compile(r"SELECT pg_terminate_backend\(pid\) .* backend_xid = '(\d+)';")

LABELS = {
    "reschedule": "Deliver message {id} now",
    "cancel": "Cancel message {id}",
    "configure": "Double the limit",
    "configure_tenant": "Double the tenant's limit",
    "redrive": "Redrive all",
}
PAGES = {
    **dict.fromkeys(["schedule", "unschedule", "resume_schedule"], "schedules"),
    **dict.fromkeys(["handle", "unhandle"], "handlers"),
    **dict.fromkeys(["close_barrier", "drop_barrier", "barriers"], "barriers"),
}


@dataclass(frozen=True)
class Button:
    """An action with its parameters, or else a link."""

    label: str
    action: str = ""
    given: dict[str, str] | None = None
    link: str = ""


def _text_of(value: str) -> str | None:
    if value.startswith("$$"):
        return value[2:-2]
    if value.endswith("'"):
        text = value.removeprefix("E")[1:-1].replace("''", "'")
        return text.replace("\\\\", "\\") if value.startswith("E") else text
    return None if value == "NULL" else value


def _look(function: str, subject: str, arguments: list[tuple[str, str | None]]) -> Button:
    named = dict(arguments)
    if function == "explain" and len(arguments) > 1:
        link = url_for("message.show", queue=subject, id=arguments[1][1])
        return Button(f"See message {arguments[1][1]}", link=link)
    if function == "browse" and subject.endswith(".DLQ") and "state" not in named:
        return Button("See the causes", link=url_for("dead_letters.show", queue=subject))
    if function == "browse":
        link = url_for("queue.messages", name=subject, state=named.get("state"))
        return Button("See the messages", link=link)
    if function in ("configure", "set_selector"):
        return Button("Open the settings", link=url_for("queue.settings", name=subject))
    return Button("See why", link=url_for("queue.messages", name=subject))


def _buttons(remedy: str, subject: str, rights: Collection[str] | None) -> Iterator[Button]:
    may_manage = "manage" in (rights or ())
    if found := TRANSACTION.fullmatch(remedy):
        if may_manage:
            yield Button("End the transaction", "end_transaction", {"xid": found[1]})
        return
    for call in CALL.finditer(remedy):
        function = call[1]
        arguments = [(name, _text_of(value)) for name, value in ARGUMENT.findall(call[2] or "")]
        is_on_subject = bool(arguments) and arguments[0][1] == subject
        if page := PAGES.get(function):
            link = url_for(f"listings.{page}", search=arguments[0][1] if arguments else None)
            yield Button(f"Open the {page}", link=link)
        elif function in ACTIONS and (is_on_subject or function == "maintain"):
            action = ACTIONS[function]
            places = zip(action.parameters, arguments, strict=False)
            given = {name or place: text for place, (name, text) in places if text is not None}
            if may_manage:
                yield Button(LABELS.get(function, action.label).format_map(given), function, given)
        elif rights and "browse" in rights and function in ("explain", "browse", "diagnose"):
            if is_on_subject:
                yield _look(function, subject, arguments)
        elif rights and function in ("configure", "set_selector"):
            yield _look(function, subject, arguments)


def buttons(remedy: str, subject: str, rights: Collection[str] | None) -> list[Button]:
    """Those that the role has the right for. `rights` is None if the subject is no queue."""
    return list({button.label: button for button in _buttons(remedy, subject, rights)}.values())
