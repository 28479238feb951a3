"""A received message."""

import json
from datetime import datetime, timedelta, timezone
from typing import Any

# A receive stops once it has this much. It is an argument, so that it is set first.
NO_WAIT = "CASE WHEN set_config('jmsq.max_receive_size', '16MB', true) <> '' THEN 0 END"

# Nothing here can fail to load, so one odd message cannot spoil its batch.
RECEIVE = f"""\
SELECT receipt, body_type, body, body_bytes, nullif(properties, '{{}}')::text, id, delivery_count,
       destination, priority, correlation_id, reply_to, type, group_id, group_seq,
       date_part('epoch', sent_at), date_part('epoch', expires_at)
  FROM jmsq.receive(%s, {NO_WAIT}, lease_ms => %s, max_messages => %s)"""

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def _time(seconds: float) -> datetime:
    try:
        return _EPOCH + timedelta(seconds=seconds)
    except OverflowError:
        return datetime.max.replace(tzinfo=timezone.utc)


class Message:
    """One delivery of a message."""

    __slots__ = ("_properties", "_row", "body", "lost", "queue")

    body: Any
    """A str for text, bytes for bytes, None for no body, and otherwise the parsed JSON."""

    queue: str
    """The queue or subscription that it was taken from."""

    lost: bool
    """Becomes true when another worker may get the message. Long work should then give up."""

    def __init__(self, queue: str, row: tuple[Any, ...]) -> None:
        self.queue = queue
        self.lost = False
        self._row = row
        self._properties: dict[str, Any] | None = None

    def __repr__(self) -> str:
        return f"<jmsq.Message {self.id} from {self.queue!r}, delivery {self.delivery_count}>"

    def _decode(self) -> None:
        _, body_type, text, data = self._row[:4]
        if text is None:
            self.body = data
        else:
            self.body = text if body_type == "text" else json.loads(text)

    @property
    def _receipt(self) -> str:
        return str(self._row[0])

    @property
    def _size(self) -> int:
        row = self._row
        return len(row[2] or row[3] or "") + len(row[4] or "")

    @property
    def text(self) -> str | None:
        """A text or JSON body as it was sent, with every digit of its numbers."""
        return self._text(2)

    @property
    def body_type(self) -> str:
        """text, bytes, object, map, stream or none."""
        return str(self._row[1])

    @property
    def properties(self) -> dict[str, Any]:
        if self._properties is None:
            self._properties = json.loads(self._row[4]) if self._row[4] else {}
        return self._properties

    @property
    def id(self) -> int:
        """The same on every delivery, so it serves as an idempotency key."""
        return int(self._row[5])

    @property
    def delivery_count(self) -> int:
        """1 on the first delivery."""
        return int(self._row[6])

    @property
    def redelivered(self) -> bool:
        return self.delivery_count > 1

    @property
    def destination(self) -> str:
        """Where it was sent; for a subscription, the topic."""
        return str(self._row[7])

    @property
    def priority(self) -> int:
        return int(self._row[8])

    @property
    def correlation_id(self) -> str | None:
        return self._text(9)

    @property
    def reply_to(self) -> str | None:
        return self._text(10)

    @property
    def type(self) -> str | None:
        return self._text(11)

    @property
    def group_id(self) -> str | None:
        return self._text(12)

    @property
    def group_seq(self) -> int | None:
        return None if self._row[13] is None else int(self._row[13])

    @property
    def sent_at(self) -> datetime:
        return _time(self._row[14])

    @property
    def expires_at(self) -> datetime | None:
        return None if self._row[15] is None else _time(self._row[15])

    def _text(self, column: int) -> str | None:
        value: str | None = self._row[column]
        return value
