"""jmsq from SQLAlchemy 2: a send, a receive in a transaction, and a lease.

Connects as the PG* variables say.
"""

import json

from sqlalchemy import bindparam, create_engine, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Session

# Not func.jmsq.send(..., delay_ms=5), which cannot pass an argument by name.
SEND = text(
    "SELECT jmsq.send(:queue, :body, properties => :properties, delay_ms => :delay_ms)"
).bindparams(bindparam("body", type_=JSONB), bindparam("properties", type_=JSONB))
RECEIVE = text("SELECT id, body FROM jmsq.receive(:queue, ack_mode => 'transacted')")
LEASE = text("SELECT id, body, receipt FROM jmsq.receive(:queue, lease_ms => :lease_ms)")
ACK = text("SELECT jmsq.ack(:receipt)")
PAY = text("INSERT INTO payments VALUES (:id, :cents)")


def send(session: Session, cents: int, delay_ms: int) -> None:
    body, properties = {"cents": cents}, {"region": "EU"}
    session.execute(
        SEND, {"queue": "payments", "body": body, "properties": properties, "delay_ms": delay_ms}
    )


def pay(session: Session, message_id: int, body: str) -> None:
    session.execute(PAY, {"id": message_id, "cents": json.loads(body)["cents"]})


def main() -> None:
    with Session(create_engine("postgresql+psycopg://")) as session:
        # The sends commit with whatever else the transaction does.
        with session.begin():
            for cents, delay_ms in [(100, 0), (200, 0), (300, 3_600_000)]:
                send(session, cents, delay_ms)

        # Short work: the message and the payment commit together.
        with session.begin():
            if message := session.execute(RECEIVE, {"queue": "payments"}).first():
                pay(session, message.id, message.body)

        # Long work: commit the lease, work, then acknowledge with the result.
        with session.begin():
            message = session.execute(LEASE, {"queue": "payments", "lease_ms": 30_000}).first()
        if message:
            with session.begin():
                session.execute(ACK, {"receipt": message.receipt})
                pay(session, message.id, message.body)


if __name__ == "__main__":
    main()
