"""What a consumer's function may raise, and what a worker raises."""

from ._durations import Duration, milliseconds


class Retry(Exception):
    """Raise it to have the message again after `delay`, or else after the usual back-off.

    The attempt counts towards the queue's max_deliveries.
    """

    def __init__(self, delay: Duration | None = None, reason: str | None = None) -> None:
        super().__init__(delay, reason)
        self.delay_ms = None if delay is None else milliseconds(delay, "delay")
        self.delay = delay
        self.reason = reason

    def __str__(self) -> str:
        return str(self.reason or "the consumer asked for a retry")


class Reject(Exception):
    """Raise it to make the message a dead letter now."""

    def __init__(self, reason: str = "the consumer rejected it") -> None:
        super().__init__(reason)
        self.reason = reason


class SetupError(Exception):
    """The server, the extension or a right is missing. The text says what to do."""
