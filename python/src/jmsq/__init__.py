"""Send messages in your own transactions, and run workers, on jmsq's queues in PostgreSQL."""

import jmsq_kombu_alias  # noqa: F401 - for an installation whose .pth files are not read

from . import testing
from ._errors import Reject, Retry, SetupError
from ._message import Message
from ._sending import SendOptions, apublish, asend, asend_batch, publish, send, send_batch
from ._worker import Worker

__all__ = [
    "Message",
    "Reject",
    "Retry",
    "SendOptions",
    "SetupError",
    "Worker",
    "apublish",
    "asend",
    "asend_batch",
    "publish",
    "send",
    "send_batch",
    "testing",
]
