"""Request and reply: a service that answers in capitals. Connects as the PG* variables say.

usage: request_reply.py serve
       request_reply.py ask TEXT ...
"""

import sys
import uuid
from typing import Any

import psycopg

QUEUE = "capitals"
TIMEOUT_MS = 30_000

Connection = psycopg.Connection[tuple[Any, ...]]


def value(conn: Connection, query: str, *params: object) -> Any:
    return conn.execute(query, params).fetchall()[0][0]


def ask(conn: Connection, reply_queue: str, text: str) -> str:
    # The correlation id keeps a late reply to an earlier request from being taken for this one's.
    correlation_id = uuid.uuid4().hex

    # In autocommit this commits, as it must before the wait: until then nobody can see it.
    conn.execute(
        "SELECT jmsq.send(%s, %s, reply_to => %s, correlation_id => %s, ttl_ms => %s)",
        [QUEUE, text, reply_queue, correlation_id, TIMEOUT_MS],
    )
    selector = f"JMSCorrelationID = '{correlation_id}'"
    reply = value(conn, "SELECT jmsq.receive_body(%s, %s, %s)", reply_queue, TIMEOUT_MS, selector)
    if reply is None:
        raise TimeoutError(f"no reply from {QUEUE}")
    return str(reply)


def serve(conn: Connection) -> None:
    """Only the answering: a jmsq.Worker adds retrying, reconnecting and stopping."""
    receive = "SELECT body, reply_to, correlation_id FROM jmsq.receive(%s)"
    while True:
        conn.execute("CALL jmsq.wait(%s)", [[QUEUE]])
        with conn.transaction():
            for body, reply_to, correlation_id in conn.execute(receive, [QUEUE]).fetchall():
                # Unlike send, reply does not fail if the requester has gone.
                conn.execute(
                    "SELECT jmsq.reply(%s, %s, %s)", [reply_to, body.upper(), correlation_id]
                )


def main() -> None:
    match sys.argv[1:]:
        case ["serve"]:
            with psycopg.connect(autocommit=True) as conn:
                serve(conn)
        case ["ask", *texts]:
            with psycopg.connect(autocommit=True) as conn:
                reply_queue = value(conn, "SELECT jmsq.create_temporary_queue()")
                for text in texts:
                    print(ask(conn, reply_queue, text))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
