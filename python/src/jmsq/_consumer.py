"""A function that consumes a queue, and how it is called."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import _tracing
from ._errors import Reject, Retry
from ._message import Message


@dataclass(frozen=True)
class Consumer:
    queue: str
    function: Callable[..., Any]
    concurrency: int
    lease_ms: int
    transactional: bool

    def __post_init__(self) -> None:
        function = self.function
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function!r} is a generator, so calling it would do no work")
        arguments = ["message", "connection"] if self.transactional else ["message"]
        try:
            inspect.signature(function, follow_wrapped=False).bind(*arguments)
        except TypeError:
            raise TypeError(
                f"the consumer of {self.queue!r} must take ({', '.join(arguments)})"
            ) from None
        except ValueError:  # a built-in, which shows no signature
            pass

    @property
    def is_async(self) -> bool:
        return any(map(inspect.iscoroutinefunction, (self.function, type(self.function).__call__)))

    def call(self, message: Message, recording: bool, *connection: Any) -> None:
        _decode(message)
        with _tracing.span(message, recording):
            result = self.function(message, *connection)
            if result is not None:
                _check_done(result)

    async def acall(self, message: Message, recording: bool, *connection: Any) -> None:
        _decode(message)
        with _tracing.span(message, recording):
            result = await self.function(message, *connection)
            if result is not None:
                _check_done(result)


def _check_done(result: object) -> None:
    """Some results show that the work is still to be done, so its message must not be lost."""
    if isinstance(result, Retry | Reject):
        raise result
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise TypeError("the consumer returned a generator, whose work nothing would run")
    if inspect.isawaitable(result):
        if inspect.iscoroutine(result):
            result.close()
        raise TypeError("the consumer returned an awaitable: await it, in an `async def`")


def _decode(message: Message) -> None:
    try:
        message._decode()
    except (ValueError, RecursionError) as error:
        raise Reject(f"the body cannot be decoded: {error}") from None
