"""A message as a line of JSON: the columns of jmsq.message, with body_bytes in base64."""

import json
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from .._words import STRICT_JSON
from .common import CommandError

MESSAGE_COLUMNS = """
    id, body, translate(encode(body_bytes, 'base64'), E'\\n', '') AS body_bytes, body_type,
    properties, priority, correlation_id, reply_to, type, group_id, group_seq, persistent,
    sent_at, deliver_at, expires_at, destination, user_id, app_id, delivery_count, redelivered,
    state"""

# A body that is not a string is kept as it was written, as an object.
RESTORE = """
    SELECT jmsq.restore(%s, ARRAY(
        SELECT (NULL, body #>> '{}', delivery_count, NULL, NULL, destination, priority, properties,
                coalesce(body_type, CASE WHEN json_typeof(body) <> 'string' THEN 'object' END),
                decode(body_bytes, 'base64'), correlation_id, reply_to, type, group_id, group_seq,
                persistent, sent_at, deliver_at, expires_at, NULL, NULL, NULL, user_id, app_id,
                NULL, NULL, NULL)::jmsq.message
          FROM json_to_recordset(%s) AS line (
               body json, body_bytes text, body_type text, properties jsonb, priority int,
               correlation_id text, reply_to text, type text, group_id text, group_seq int,
               persistent boolean, sent_at timestamptz, deliver_at timestamptz,
               expires_at timestamptz, destination text, user_id text, app_id text,
               delivery_count int)))"""

# The last two lines belong to the old message or to one delivery, and are passed over.
KEYS = {
    *("body", "body_bytes", "body_type", "properties", "priority", "correlation_id", "reply_to"),
    *("type", "group_id", "group_seq", "persistent", "sent_at", "deliver_at", "expires_at"),
    *("destination", "user_id", "app_id", "delivery_count"),
    *("id", "redelivered", "state", "receipt", "lease_expires_at", "holder_pid"),
    *("producer_txid", "consumer_txid", "received_at"),
}

# The server would guess at the order of 01/02/2030, and at a missing zone.
TIME = re.compile(r"\d{4,}-\d\d-\d\d[T ][\d:.]+ ?(Z|UTC|[+-][\d:]+)", re.IGNORECASE)


class LineError(CommandError):
    def __init__(self, number: int, cause: str) -> None:
        super().__init__(f"line {number}: {cause} Nothing was imported.")


def _fault_of(text: str) -> str | None:
    try:
        text.encode()
        message = STRICT_JSON.decode(text)
    except UnicodeEncodeError:
        return "It is not UTF-8 text. Save the file as UTF-8."
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        return f"It is not JSON: {cause}. Give one object on each line."
    except (ValueError, RecursionError) as error:
        return f"It cannot be read: {error}."
    if not isinstance(message, dict):
        return 'It is not an object. Give one on each line, as in {"body": "hello"}.'
    for key in sorted(message.keys() - KEYS):
        nearest = get_close_matches(key.strip().lower(), KEYS, 1)
        advice = f'Did you mean "{nearest[0]}"?' if nearest else 'Put your data under "body".'
        return f'A message has no key "{key[:100]}". {advice}'
    for key in ("sent_at", "deliver_at", "expires_at"):
        if message.get(key) is not None and not TIME.fullmatch(str(message[key]).strip()):
            return f'Its "{key}" is not a time with a zone, such as "2030-01-31T09:00:00Z".'
    if not message.keys() & {"body", "body_bytes"}:
        return 'It has no "body". For a message without one, give "body": null.'
    return None


def read(file: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Gives each line that is not blank, with its number. The server checks the values."""
    for number, line in enumerate(file, 1):
        # Files that were joined have a byte-order mark each.
        if text := line.removeprefix("\ufeff").strip():
            if fault := _fault_of(text):
                raise LineError(number, fault)
            yield number, text
