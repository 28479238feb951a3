"""One message: why it waits, its headers and body, and what has become of it."""

import re

from flask import Blueprint, abort, render_template, request, url_for

from ..remedies import Button
from ..server import Connection, Row, row, rows
from ..state import is_update, login, region

pages = Blueprint("message", __name__)

BODY_BYTES = 64 * 1024
MOST_EVENTS = 50
MOST_PROPERTIES = 200

MESSAGE = """
    SELECT id, body, body_bytes, body_size, body_type, state, delivery_count, destination, priority,
           correlation_id, reply_to, type, group_id, group_seq, persistent, sent_at, deliver_at,
           expires_at, lease_expires_at, holder_pid, received_at, user_id, app_id,
           user_id = current_user AS is_mine,
           properties ? 'JMS_jmsq_original_destination' AS is_dead,
           left(properties ->> 'JMS_jmsq_detail', 2000) AS failure,
           ARRAY(SELECT ARRAY[key, left(value::text, 2000)] FROM jsonb_each(properties)
                  ORDER BY starts_with(key, 'JMS_jmsq_') DESC, key LIMIT %(most)s) AS properties,
           (SELECT jsonb_pretty(coalesce(jsonb_object_agg(key, value), '{}'))
              FROM jsonb_each(properties) WHERE NOT starts_with(key, 'JMS_jmsq_')) AS own_properties
      FROM jmsq.peek(%(queue)s, %(selector)s, 1, 'all', 0, %(bytes)s::int)"""

# A dead letter's past is in the queue that it left.
HISTORY = """
    SELECT at, event, delivery_count, actor, left(detail, 2000) AS detail
      FROM (SELECT %(queue)s::text
            UNION
            SELECT name FROM jmsq.destinations
             WHERE name = (SELECT properties ->> 'JMS_jmsq_original_destination'
                             FROM jmsq.peek(%(queue)s, %(selector)s, 1, 'all', 0, 0))
               AND 'browse' = ANY (jmsq.my_rights(name))) places (name),
           jmsq.history(name, %(id)s, max_rows => %(most)s::int)
     ORDER BY at"""


def remedies(queue: str, message: Row, why: Row, rights: list[str]) -> list[Button]:
    """explain says what is in the way. What concerns the whole queue is mended on its page."""
    obstacle, one = why.get("obstacle"), {"destination": queue, "id": str(message["id"])}
    if obstacle == "group" and (front := re.findall(r"message (\d+)", why["detail"])):
        link = url_for(".show", queue=queue, id=front[-1])
        return [Button(f"See message {front[-1]}", link=link)]
    if obstacle in ("delay", "retry") and message["may_change"]:
        return [Button("Deliver now", "reschedule", one | {"delay_ms": "0"})]
    if "manage" in rights and obstacle == "holder" and "ransaction" not in why["detail"]:
        return [
            Button("Take back", "reclaim", {"destination": queue, "selector": message["selector"]})
        ]
    if "manage" in rights and obstacle == "paused" and why["detail"].startswith(("The q", "The s")):
        return [Button("Resume the queue", "resume", {"destination": queue})]
    if obstacle in ("holder", "paused", "limit"):
        return [Button("Mend it in the queue", link=url_for("queue.messages", name=queue))]
    return []


@pages.get("/message")
def show() -> tuple[str, int]:
    queue, typed = request.args.get("queue", ""), request.args.get("id", "")
    if not (found := re.fullmatch(r"\s*(?:ID:)?([0-9]{1,18})\s*", typed, re.IGNORECASE)):
        abort(400, "A message's id is a number, as a send returns it.")
    number = int(found[1])
    selector = f"JMSMessageID = 'ID:{number}'"

    def load_history(conn: Connection) -> list[Row]:
        return rows(conn, HISTORY, queue=queue, id=number, selector=selector, most=MOST_EVENTS)

    context: Row = {"history": region("history", ("history", queue, number), load_history)}
    if not is_update():
        with login().connect() as conn:
            bounds = {"bytes": BODY_BYTES, "most": MOST_PROPERTIES}
            message = row(conn, MESSAGE, queue=queue, selector=selector, **bounds)
            why = row(conn, "SELECT * FROM jmsq.explain(%(queue)s, %(id)s)", queue=queue, id=number)
            rights = row(conn, "SELECT jmsq.my_rights(%(queue)s)", queue=queue)["my_rights"]
        context["is_gone"] = not message
        if message:
            has_right = "manage" in rights or ("send" in rights and message["is_mine"])
            message["may_change"] = has_right and message["state"] != "in_flight"
            message.update(is_cut=message["body_size"] > BODY_BYTES, selector=selector)
            buttons = remedies(queue, message, why, rights)
            context.update(message=message, why=why, rights=rights, buttons=buttons)
    page = render_template("message.html", queue=queue, id=number, shown=BODY_BYTES, **context)
    return page, 404 if context.get("is_gone") else 200
