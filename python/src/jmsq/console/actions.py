"""Everything that the console can change: one call each, whose right the server checks."""

from collections.abc import Mapping
from dataclasses import dataclass

from .. import _words
from .server import Connection, row

GONE = "That message is in flight or has gone, so nothing was changed. Look at its queue again."
ALREADY = "It was so already."

# A parameter's kind is its SQL type, or one of these.
DURATION = "duration"  # as people write it; the call gets milliseconds
OPTION = "option"  # text that is left out if it is empty
LINES = "lines"  # text from a textarea, which a browser sends with CRLF
BODY = "body"  # the same, but a JSON object or array goes as JSON
SELECTOR = "selector"  # every message if it is not given

SETTINGS = {
    "max_deliveries": ("int", "Deliveries before a message is a dead letter; 0 is no limit"),
    "redelivery_delay_ms": (DURATION, "The wait before the second delivery"),
    "redelivery_multiplier": ("float8", "Each further wait is this many times the last"),
    "max_redelivery_delay_ms": (DURATION, "The longest wait"),
    "redelivery_jitter": ("float8", "0.2 spreads each wait over ±20%"),
    "dead_letter_queue": ("text", "Where dead letters go"),
    "default_ttl_ms": (DURATION, "The time until a message expires; 0 is never"),
    "expiry_queue": ("text", "Where expired messages go; with none they are dropped"),
    "max_length": ("bigint", "Past this many messages a send fails; 0 is no limit"),
    "dedupe_window_ms": (DURATION, "How long a dedupe key is remembered"),
    "retention_ms": (DURATION, "How long history is kept"),
    "last_value_property": ("text", "Of messages with one value of it, only the last stays"),
    "max_in_flight": ("int", "The most in flight at once; 0 is no limit"),
    "rate": ("int", "Deliveries in each period; 0 is no limit"),
    "rate_period_ms": (DURATION, "The period of every rate"),
    "tenant_property": ("text", "The property that names a message's tenant"),
    "tenant_max_in_flight": ("int", "The most in flight for each tenant"),
    "tenant_rate": ("int", "The rate for each tenant"),
}


@dataclass(frozen=True)
class Action:
    """Its sentences can name a parameter, `{result}`, and for a number of messages `{count}`."""

    label: str
    parameters: Mapping[str, str]  # name and kind, in the order of the function's arguments
    done: str
    unchanged: str = ALREADY
    function: str = ""  # if it is not named like the action
    sql: str = ""  # if it is no function of jmsq's

    # One that has a question is confirmed on a page of its own.
    question: str = ""
    consequence: str = ""
    destroys: bool = True
    counts: bool = False  # it acts only on the messages that that page counted


QUEUE = {"destination": "text"}
SOME = QUEUE | {"selector": SELECTOR}
MESSAGE = QUEUE | {"id": "bigint"}
TENANT = QUEUE | {"tenant": "text"}
NAME = {"name": "text"}
AMENDED = "Amended message {id}."

ACTIONS = {
    # Queues
    "pause": Action("Pause", QUEUE, "Paused {destination}. Sends go on."),
    "resume": Action("Resume", QUEUE, "Resumed {destination}."),
    "retry_now": Action("Retry now", SOME, "Ended the wait of {count}."),
    "maintain": Action("Run upkeep", {}, "Upkeep expired or dead-lettered {count}."),
    "configure": Action(
        "Save",
        QUEUE | {name: kind for name, (kind, _) in SETTINGS.items()},
        "Changed the settings of {destination}.",
    ),
    "send": Action(
        "Send",
        QUEUE
        | {"body": BODY, "priority": "int", "ttl_ms": DURATION, "delay_ms": DURATION}
        | {"properties": "jsonb"}
        | dict.fromkeys(["correlation_id", "type", "group_id", "body_type"], OPTION),
        "Sent message {result} to {destination}.",
    ),
    "purge": Action(
        "Purge",
        SOME,
        "Deleted {count} from {destination}.",
        function="purge_ids",
        question="Delete {count} from {destination}?",
        consequence="This cannot be undone. Messages in flight, and any that arrive from now on,"
        " are spared.",
        counts=True,
    ),
    "reclaim": Action(
        "Take back",
        SOME,
        "Took back {count}.",
        question="Take back what is in flight in {destination}?",
        consequence="Leases and holds end, and their messages are delivered again. A consumer that"
        " is still at work on one can no longer acknowledge it, so that work may be done twice.",
        destroys=False,
    ),
    "end_transaction": Action(
        "End the transaction",
        {"xid": "xid"},
        "Ended the connection of transaction {xid}.",
        "That transaction has ended already.",
        sql="""SELECT coalesce(bool_or(pg_terminate_backend(pid)), false) AS result
                 FROM pg_stat_activity WHERE backend_xid = %(xid)s::xid""",
        question="End transaction {xid}?",
        consequence="Its connection is closed, and all that it has done is rolled back.",
    ),
    # Tenants
    "pause_tenant": Action("Pause", TENANT, "Paused the tenant."),
    "resume_tenant": Action("Resume the tenant", TENANT, "Resumed the tenant."),
    "configure_tenant": Action(
        "Save", TENANT | {"max_in_flight": "int", "rate": "int"}, "Changed the tenant's limits."
    ),
    # One message
    "reschedule": Action(
        "Reschedule",
        MESSAGE | {"delay_ms": DURATION, "priority": "int"},
        "Rescheduled message {id}.",
        GONE,
    ),
    "amend": Action("Save", MESSAGE | {"body": LINES, "properties": "jsonb"}, AMENDED, GONE),
    "amend_json": Action("Save", MESSAGE | {"body": "json"}, AMENDED, GONE, function="amend"),
    "cancel": Action(
        "Cancel the message",
        MESSAGE,
        "Cancelled message {id}.",
        GONE,
        question="Delete 1 message, number {id}, from {destination}?",
        consequence="It will not be delivered. This cannot be undone.",
    ),
    # Dead letters
    "redrive": Action(
        "Redrive",
        {"dead_letter_queue": "text", "selector": SELECTOR},
        "Sent {count} back.",
        function="redrive_ids",
        question="Redrive {count} from {dead_letter_queue}?",
        consequence="Each goes back to the queue that it left, and starts its attempts afresh."
        " Mend the cause first, or it will come back.",
        destroys=False,
        counts=True,
    ),
    "redrive_one": Action(
        "Redrive",
        MESSAGE,
        "Sent message {id} back.",
        GONE,
        sql="""SELECT jmsq.redrive(%(destination)s,
                   'JMSMessageID = ''ID:' || %(id)s::bigint || '''') > 0 AS result""",
    ),
    # Subscriptions
    "subscribe": Action(
        "Subscribe", {"topic": "text", **NAME, "selector": OPTION}, "Subscribed {name} to {topic}."
    ),
    "set_selector": Action(
        "Save",
        {"subscription": "text", "selector": OPTION},
        "Changed what {subscription} gets from now on.",
    ),
    "unsubscribe": Action(
        "Unsubscribe",
        NAME,
        "Deleted the subscription {name}.",
        question="Delete the subscription {name}, and its backlog of {count}?",
        consequence="It gets nothing more. This cannot be undone.",
        counts=True,
    ),
    # Schedules, handlers and barriers
    "run_schedule": Action("Run now", NAME, "Sent message {result}."),
    "pause_schedule": Action("Pause", NAME, "Paused the schedule {name}."),
    "resume_schedule": Action("Resume", NAME, "Resumed the schedule {name}."),
    "unschedule": Action(
        "Delete",
        NAME,
        "Deleted the schedule {name}.",
        question="Delete the schedule {name}?",
        consequence="It sends nothing more. The messages that it has sent stay.",
    ),
    "unhandle": Action(
        "Remove",
        QUEUE,
        "Removed the handler of {destination}.",
        question="Remove the handler of {destination}?",
        consequence="A call under way finishes. The function and the queue's messages stay.",
    ),
    "close_barrier": Action(
        "Close",
        {"barrier": "text", **QUEUE, "body": BODY},
        "Closed the barrier {barrier}.",
    ),
    "drop_barrier": Action(
        "Drop",
        {"barrier": "text"},
        "Dropped the barrier {barrier}.",
        question="Drop the barrier {barrier}?",
        consequence="Its follow-up will not be sent. Its members stay, as ordinary messages.",
    ),
}


def _argument(kind: str, text: str | None) -> tuple[str, object]:
    """Its SQL type and its value. NULL means the default to every call."""
    if kind == SELECTOR:
        return "text", "TRUE" if text is None else text
    if text is not None and kind in (LINES, BODY, "json"):
        is_json = kind == "json" or (kind == BODY and _words.body_type_of(text) == "object")
        return "json" if is_json else "text", text.replace("\r\n", "\n")
    if kind != "text" and not (text or "").strip():
        text = None
    if kind == DURATION:
        return "bigint", text and _words.parse_ms(text)
    return "text" if kind in (OPTION, LINES, BODY) else kind, text


def perform(conn: Connection, name: str, given: Mapping[str, str], ids: str = "{}") -> object:
    """Raises ValueError for a bad duration. The server checks all else."""
    action = ACTIONS[name]
    arguments = {key: _argument(kind, given.get(key)) for key, kind in action.parameters.items()}
    if action.function.endswith("_ids"):
        arguments["ids"] = ("bigint[]", ids)
    listed = ", ".join(f'"{key}" => %({key})s::{kind}' for key, (kind, _) in arguments.items())
    query = action.sql or f"SELECT jmsq.{action.function or name}({listed}) AS result"
    return row(conn, query, **{key: value for key, (_, value) in arguments.items()})["result"]
