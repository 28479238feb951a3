"""A message in this worker's hands."""

from collections.abc import Callable

from .._message import Message
from .._outcomes import Outcome


class Job:
    __slots__ = (
        "expires_at",
        "extend_at",
        "interrupt",
        "is_doubtful",
        "is_retry",
        "message",
        "outcome",
        "seconds",
        "size",
        "taken_at",
    )

    def __init__(self, message: Message, taken_at: float, extend_at: float, expires_at: float):
        self.message = message
        self.size = message._size
        self.is_retry = message.redelivered

        # By the monotonic clock.
        self.taken_at = taken_at
        self.extend_at = extend_at
        self.expires_at = expires_at

        # Set by the runner. An outcome is COMMITTED if the job's own transaction settled it.
        self.interrupt: Callable[[], object] | None = None
        self.outcome: Outcome | None = None
        self.seconds = 0.0

        # The outcome may be refused, or meet a lock, so it must not share a statement.
        self.is_doubtful = False

    def lose(self) -> None:
        """Tell the work that another worker may get the message."""
        self.message.lost = True
        if interrupt := self.interrupt:
            interrupt()


COMMITTED = Outcome("committed")
