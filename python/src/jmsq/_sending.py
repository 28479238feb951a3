"""send, send_batch and publish, and their asynchronous twins."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from typing_extensions import TypedDict, Unpack

from . import _tracing
from ._drivers import acolumn, column
from ._durations import Duration, milliseconds

Statement = tuple[str, dict[str, Any]]


class BatchOptions(TypedDict, total=False):
    priority: int | None
    delay: Duration | None
    deliver_at: datetime | None
    ttl: Duration | None
    persistent: bool | None
    properties: Mapping[str, str | int | float | bool | None] | None
    correlation_id: str | int | UUID | None
    reply_to: str | None
    type: str | None
    group_id: str | int | UUID | None
    group_seq: int | None
    body_type: str | None


class SendOptions(BatchOptions, total=False):
    """The options of the SQL function jmsq.send, with `delay` and `ttl` as durations."""

    dedupe_key: str | int | UUID | None


def send(connection: Any, destination: str, body: Any, **options: Unpack[SendOptions]) -> int:
    """Send a message in the connection's transaction, and give its id.

    The connection is psycopg's, Django's, or a SQLAlchemy session or connection. A str is sent as
    text, bytes as bytes, None as no body, and anything else as JSON.
    """
    return column(connection, *_one("send", destination, body, options))[0]


async def asend(
    connection: Any, destination: str, body: Any, **options: Unpack[SendOptions]
) -> int:
    """send, for psycopg's AsyncConnection or SQLAlchemy's AsyncSession or AsyncConnection."""
    return (await acolumn(connection, *_one("send", destination, body, options)))[0]


def publish(connection: Any, topic: str, body: Any, **options: Unpack[SendOptions]) -> int:
    """As send, but the destination must be a topic, and is made one if it is new."""
    return column(connection, *_one("publish", topic, body, options))[0]


async def apublish(connection: Any, topic: str, body: Any, **options: Unpack[SendOptions]) -> int:
    """publish, for an asynchronous connection."""
    return (await acolumn(connection, *_one("publish", topic, body, options)))[0]


def send_batch(
    connection: Any, destination: str, bodies: Iterable[Any], **options: Unpack[BatchOptions]
) -> list[int]:
    """Send a message for each body, in one statement, and give their ids in order.

    The bodies are of one kind: all text, all bytes or all JSON.
    """
    return column(connection, *_many(destination, bodies, options))


async def asend_batch(
    connection: Any, destination: str, bodies: Iterable[Any], **options: Unpack[BatchOptions]
) -> list[int]:
    """send_batch, for an asynchronous connection."""
    return await acolumn(connection, *_many(destination, bodies, options))


_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def _encode(body: Any) -> tuple[str, str | bytes | None]:
    """The SQL type and the value. It is json, since jsonb would reorder keys and refuse a NUL."""
    if body is None or isinstance(body, str):
        return "text", body
    if isinstance(body, bytes | bytearray | memoryview):
        return "bytea", bytes(body)
    return "json", _to_json(body)


def _argument(option: str, value: Any) -> tuple[str, str, Any]:
    """The SQL argument's name, type and value."""
    match option, value:
        case (("delay" | "ttl"), _):
            return f"{option}_ms", "bigint", milliseconds(value, option)
        case (("priority" | "group_seq"), int()):
            return option, "int", int(value)
        case "persistent", bool():
            return option, "boolean", value
        case "properties", Mapping():
            return option, "jsonb", _to_json({**value})
        case "deliver_at", datetime():
            if value.utcoffset() is None:
                raise ValueError("deliver_at needs a time zone, as in datetime.now(timezone.utc)")
            return option, "timestamptz", value
        case (("correlation_id" | "group_id" | "dedupe_key"), int() | UUID()):
            return option, "text", str(value)
        case (("correlation_id" | "group_id" | "dedupe_key"), str()):
            return option, "text", value
        case (("reply_to" | "type" | "body_type"), str()):
            return option, "text", value
    raise TypeError(f"{option} cannot be a {type(value).__name__}")


def _cast(name: str, sql_type: str) -> str:
    """JSON goes by way of text, or a driver that knows the type would encode it again."""
    value = f"%({name})s"
    if sql_type.startswith("json"):
        value = f"CAST({value} AS text{'[]' if sql_type.endswith('[]') else ''})"
    return f"CAST({value} AS {sql_type})"


def _call(
    function: str, destination: str, body_type: str, body: Any, options: Mapping[str, Any]
) -> Statement:
    known = (BatchOptions if function == "send_batch" else SendOptions).__optional_keys__
    if unknown := options.keys() - known:
        raise TypeError(
            f"{function} has no option {min(unknown)!r}; it has {', '.join(sorted(known))}"
        )
    if not isinstance(destination, str):
        raise TypeError(f"the destination must be a str, not {type(destination).__name__}")
    if context := _tracing.current_context():
        properties = options.get("properties") or {}
        if "traceparent" not in properties:
            options = {**options, "properties": {**context, **properties}}

    arguments = [_cast("destination", "text"), _cast("body", body_type)]
    parameters = {"destination": destination, "body": body}
    for option, given in options.items():
        if given is not None:
            name, sql_type, parameters[option] = _argument(option, given)
            arguments.append(f"{name} => {_cast(option, sql_type)}")
    return f"SELECT jmsq.{function}({', '.join(arguments)})", parameters


def _one(function: str, destination: str, body: Any, options: SendOptions) -> Statement:
    return _call(function, destination, *_encode(body), options)


def _many(destination: str, bodies: Iterable[Any], options: BatchOptions) -> Statement:
    if isinstance(bodies, str | bytes | Mapping):
        raise TypeError(f"bodies must be a list of bodies, not one {type(bodies).__name__}")
    encoded = [_encode(body) for body in bodies]
    kinds = {sql_type for sql_type, value in encoded if value is not None} or {"text"}
    if len(kinds) > 1:
        raise TypeError("a batch's bodies must be all str, all bytes or all JSON values")
    return _call("send_batch", destination, f"{kinds.pop()}[]", [v for _, v in encoded], options)
