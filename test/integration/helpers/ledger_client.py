"""A client for the crash test to kill. It writes a ledger in the transactions that send or settle.

usage: ledger_client.py ROLE CONNINFO BATCH CONFIRMATIONS

It reconnects for as long as its parent lives, and exits on any error that a crash does not explain.
After each commit it adds a line to the file CONFIRMATIONS: a ledger and an id that is now in it.
"""

import json
import os
import random
import sys
import time
import uuid
from typing import Any

import psycopg

QUEUE = "payments"
LEASE_MS = 1000

SEND = """
    INSERT INTO sent
    SELECT id, md5(%(body)s || n), %(persistent)s, %(fate)s
      FROM jmsq.send_batch(
               %(queue)s, ARRAY(SELECT %(body)s || n FROM generate_series(1, %(count)s) n),
               priority => %(priority)s, persistent => %(persistent)s, group_id => %(group)s,
               properties => %(properties)s) WITH ORDINALITY AS batch (id, n)
    RETURNING id"""
RECEIVE = """
    SELECT id, md5(body), properties ->> 'fate', receipt
      FROM jmsq.receive(%s, 100, ack_mode => %s, lease_ms => %s, max_messages => %s)"""


class Client:
    def __init__(self, conn: psycopg.Connection[Any], batch: int, confirmations: str) -> None:
        self.conn = conn
        self.batch = batch
        self.confirmations = confirmations

    def finish(self, ledger: str, id: int) -> bool:
        """End the transaction one way or another, and say whether it committed."""
        luck = random.random()
        if luck < 0.05:
            self.conn.execute("ROLLBACK")
            return False
        if luck < 0.2:
            gid = f"{self.conn.info.backend_pid} {uuid.uuid4()}"
            self.conn.execute(f"PREPARE TRANSACTION '{gid}'")
            self.conn.execute(f"COMMIT PREPARED '{gid}'")
        else:
            self.conn.execute("COMMIT")
        with open(self.confirmations, "a") as file:
            file.write(f"{ledger} {id}\n")
        return True

    def produce(self) -> None:
        fate = random.choices(["settle", "reject", "fail"], [90, 5, 5])[0]
        group = random.choice("abcdefgh") if random.random() < 0.15 else None
        is_large = random.random() < 0.03
        is_usual = fate == "settle" and not group and not is_large
        self.conn.execute("BEGIN")
        ids = self.conn.execute(
            SEND,
            {
                "queue": QUEUE,
                "body": random.randbytes(5000 if is_large else 16).hex(),
                "count": random.randint(1, self.batch if is_usual else 3),
                "priority": random.choice([3, 4, 4, 5]),
                "persistent": random.random() < 0.9,
                "group": group,
                "fate": fate,
                "properties": json.dumps({"fate": fate}),
            },
        ).fetchall()
        self.finish("sent", ids[-1][0])

    def receive(self, mode: str, lease_ms: int | None = None) -> list[Any]:
        count = random.randint(1, self.batch)
        return self.conn.execute(RECEIVE, [QUEUE, mode, lease_ms, count]).fetchall()

    def record(self, messages: list[Any]) -> None:
        self.conn.execute(
            "INSERT INTO settled SELECT * FROM unnest(%b::bigint[], %b::text[])",
            [[message[0] for message in messages], [message[1] for message in messages]],
        )

    def consume_transacted(self) -> None:
        """A message that cannot be handled takes its whole batch back with it."""
        self.conn.execute("BEGIN")
        messages = self.receive("transacted")
        if messages and all(message[2] == "settle" for message in messages):
            self.record(messages)
            self.finish("settled", messages[-1][0])
        else:
            self.conn.execute("ROLLBACK")

    def consume_by_receipt(self, lease_ms: int | None) -> None:
        messages = self.receive("client", lease_ms)
        for _, _, fate, receipt in messages:
            if fate != "settle":
                verb = "reject" if fate == "reject" else "release"
                self.conn.execute(f"SELECT jmsq.{verb}(%s)", [receipt])
        if good := [message for message in messages if message[2] == "settle"]:
            self.conn.execute("BEGIN")
            self.record(good)
            if lease_ms:
                self.conn.execute("SELECT jmsq.ack_batch(%b)", [[message[3] for message in good]])
            else:
                self.conn.execute("SELECT jmsq.acknowledge()")
            if not self.finish("settled", good[-1][0]) and not lease_ms:
                self.conn.execute("SELECT jmsq.recover()")

    def step(self, role: str) -> None:
        try:
            if role == "producer":
                self.produce()
            elif role == "transacted":
                self.consume_transacted()
            else:
                self.consume_by_receipt(LEASE_MS if role == "lease" else None)
        except psycopg.Error as error:
            # The queue is full, or the lease ran out and another consumer has the message.
            if (role, error.sqlstate) not in [("producer", "JQ006"), ("lease", "JQ004")]:
                raise
            self.conn.rollback()
            time.sleep(0.02)


def main(role: str, conninfo: str, batch: str, confirmations: str) -> None:
    parent = os.getppid()
    while os.getppid() == parent:
        conn = None
        try:
            conn = psycopg.connect(conninfo, autocommit=True, application_name=str(os.getpid()))
            client = Client(conn, int(batch), confirmations)
            while os.getppid() == parent:
                client.step(role)
        except psycopg.Error:
            if conn is not None and not conn.closed:
                raise
            time.sleep(0.05)


if __name__ == "__main__":
    main(*sys.argv[1:])
