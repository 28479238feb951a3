"""What becomes of a delivery, and the statement that tells the server."""

import logging
import random
import traceback
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._errors import Reject, Retry
from ._message import Message

log = logging.getLogger("jmsq")

# Nine such waits, which lie between ten attempts, come to more than ten minutes.
FIRST_DELAY_MS = 1250
MAX_DELAY_MS = 3_600_000
MAX_REASON_LENGTH = 2000

# Gives the positions of the stale receipts. Splitting is far cheaper than adapting a list.
SETTLE = """\
SELECT array_positions(jmsq.settle(string_to_array(%s, ' '), string_to_array(%s, ' '),
                                   %s::bigint[], %s::text[]), false)"""


class Outcome(NamedTuple):
    """The arguments of jmsq.settle for one receipt."""

    verb: str
    delay_ms: int | None = None
    reason: str | None = None


ACK = Outcome("ack")
RETURN = Outcome("return")


def settle_parameters(
    receipts: Sequence[str], outcomes: Sequence[Outcome], server_encoding: str | None
) -> list[Any]:
    verbs, delays, reasons = zip(*outcomes, strict=True)
    count = len(outcomes)
    return [
        " ".join(receipts),
        " ".join(verbs),
        None if delays.count(None) == count else list(delays),
        None if reasons.count(None) == count else [_storable(r, server_encoding) for r in reasons],
    ]


def _storable(reason: str | None, server_encoding: str | None) -> str | None:
    if reason is None:
        return None
    codec = "utf-8" if server_encoding == "UTF8" else "ascii"
    reason = reason[:MAX_REASON_LENGTH].replace("\0", "")
    return reason.encode(codec, "backslashreplace").decode()


def back_off(message: Message, reason: str) -> Outcome:
    """The server uses this delay only if the queue has none of its own."""
    doublings = min(message.delivery_count - 1, 20)
    delay_ms = FIRST_DELAY_MS * 2**doublings * random.uniform(1, 1.5)
    return Outcome("retry", min(round(delay_ms), MAX_DELAY_MS), reason)


def outcome_of(error: BaseException, message: Message) -> Outcome:
    """Decide what follows from a function's exception, and log it."""
    subject = f"message {message.id} from {message.queue!r}"
    if isinstance(error, Reject):
        log.warning("%s is rejected: %.*s", subject, MAX_REASON_LENGTH, error)
        return Outcome("reject", None, str(error))
    if isinstance(error, Retry):
        log.info("%s will be retried: %.*s", subject, MAX_REASON_LENGTH, error)
        if error.delay_ms is None:
            return back_off(message, str(error))
        return Outcome("release", error.delay_ms, str(error))
    log.error("%s failed on delivery %d", subject, message.delivery_count, exc_info=error)
    return back_off(message, "".join(traceback.format_exception_only(type(error), error)).strip())
