"""A function that consumes a queue, and how it is called."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import _tracing
from ._errors import Reject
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
        if result is not None and inspect.isawaitable(result):
            if inspect.iscoroutine(result):
                result.close()
            raise TypeError("the consumer returned an awaitable: define it with `async def`")

    async def acall(self, message: Message, recording: bool, *connection: Any) -> None:
        _decode(message)
        with _tracing.span(message, recording):
            await self.function(message, *connection)


def _decode(message: Message) -> None:
    try:
        message._decode()
    except (ValueError, RecursionError) as error:
        raise Reject(f"the body cannot be decoded: {error}") from None
