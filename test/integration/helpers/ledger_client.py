"""A client for the crash test to kill. It keeps a ledger in the transactions that change messages.

usage: ledger_client.py ROLE CONNINFO BATCH CONFIRMATIONS

It reconnects for as long as its parent lives, and exits on any error that a crash does not explain.
After each commit it adds a line to the file CONFIRMATIONS: a ledger and an id that is now in it.
"""

import json
import math
import os
import random
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterable
from typing import Any

import psycopg

LEASE_MS = 1000
TENANTS = ["ann", "ann", "bob", "cy", "di", None]

# The queues that a message to each destination reaches.
ROUTES = {"payments": ["payments"], "events": ["audit", "mirror"], "prices": ["prices"]}

SEND = """
    WITH batch AS (
        SELECT * FROM jmsq.send_batch(
            %(destination)s, ARRAY(SELECT %(body)s || n FROM generate_series(1, %(count)s) n),
            priority => %(priority)s, persistent => %(persistent)s, group_id => %(group)s,
            delay_ms => %(delay_ms)s, properties => %(properties)s) WITH ORDINALITY AS b (id, n)
    ), entries AS (
        INSERT INTO sent
        SELECT queue, id, md5(%(body)s || n)::uuid, %(persistent)s, %(fate)s, %(product)s
          FROM batch, unnest(%(queues)s::text[]) queue
    )
    SELECT max(id) FROM batch"""
RECEIVE = """
    SELECT id, md5(body), properties ->> 'fate', receipt, properties ->> 'tenant'
      FROM jmsq.receive(%s, 100, ack_mode => %s, lease_ms => %s, max_messages => %s)"""
EDITS = {
    "cancel": "jmsq.cancel(%(queue)s, %(id)s)",
    "reschedule": "jmsq.reschedule(%(queue)s, %(id)s, %(delay_ms)s, priority => %(priority)s)",
    "amend": "jmsq.amend(%(queue)s, %(id)s, %(body)s::text)",
}


def array_literal(values: Iterable[object]) -> str:
    """Much faster than the driver, for values that need no quotes."""
    return f"{{{','.join(map(str, values))}}}"


class Client:
    def __init__(
        self, conn: psycopg.Connection[Any], role: str, batch: int, confirmations: str
    ) -> None:
        self.conn = conn
        self.role = role
        self.queue = "mirror" if role == "subscriber" else "payments"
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
        """Payments are the bulk. Events have large bodies, and prices replace each other."""
        destination = random.choices(list(ROUTES), [85, 10, 5])[0]
        is_price = destination == "prices"
        fate = "settle" if is_price else random.choices(["settle", "reject", "fail"], [90, 5, 5])[0]
        group = random.choice("abcdefgh") if random.random() < 0.15 else None
        is_large = destination == "events" or random.random() < 0.03
        is_usual = destination == "payments" and fate == "settle" and not group and not is_large
        product = random.randrange(3) if is_price else None
        properties = {"fate": fate, "tenant": random.choice(TENANTS), "product": product}
        self.conn.execute("BEGIN")
        [(last_id,)] = self.conn.execute(
            SEND,
            {
                "destination": destination,
                "queues": ROUTES[destination],
                "body": random.randbytes(5000 if is_large else 16).hex(),
                "count": random.randint(1, self.batch if is_usual else 3),
                "priority": random.choice([3, 4, 4, 5]),
                "persistent": is_price or random.random() < 0.9,
                "group": group,
                "delay_ms": 200 if random.random() < 0.1 else 0,
                "fate": fate,
                "product": product,
                "properties": json.dumps(properties),
            },
        )
        self.finish("sent", last_id)

    def edit(self) -> None:
        """Change a message near the head of a queue, where the consumers race for it."""
        time.sleep(0.02)
        queue = random.choice(["payments", "payments", *ROUTES["events"]])
        head = "SELECT id FROM jmsq.browse(%s, NULL, 10, %s)"
        ids = self.conn.execute(head, [queue, random.choice(["ready", "delayed"])]).fetchall()
        if not ids:
            return
        verb = random.choice(list(EDITS))
        values = {
            "verb": verb,
            "queue": queue,
            "id": random.choice(ids)[0],
            "delay_ms": random.choice([0, 100]),
            "priority": random.choice([3, 5]),
            "body": random.randbytes(16).hex(),
        }
        self.conn.execute("BEGIN")
        entry = "INSERT INTO edited SELECT %(queue)s, %(id)s, %(verb)s, md5(%(body)s)::uuid WHERE "
        if self.conn.execute(entry + EDITS[verb], values).rowcount:
            self.finish("edited", values["id"])
        else:
            self.conn.execute("ROLLBACK")

    def receive(self, mode: str, lease_ms: int | None = None) -> list[Any]:
        count = random.randint(1, self.batch)
        self.lease_lasts_until = time.time() + lease_ms / 1000 if lease_ms else math.inf
        messages = self.conn.execute(RECEIVE, [self.queue, mode, lease_ms, count]).fetchall()
        self.received_at = time.time()
        return messages

    def record(self, messages: list[Any]) -> None:
        """Enter messages as settled, with a time during which they were surely in flight."""
        ids, digests, _, _, tenants = zip(*messages)
        self.conn.execute(
            "INSERT INTO settled SELECT %s, * FROM unnest(%s::bigint[], %s::uuid[])",
            [self.queue, array_literal(ids), array_literal(digests)],
        )
        until = min(time.time(), self.lease_lasts_until)
        if self.queue == "payments" and self.received_at < until:
            counts = Counter(tenant or "" for tenant in tenants)
            self.conn.execute(
                "INSERT INTO held SELECT key, value::int, %s, %s FROM json_each_text(%s)",
                [self.received_at, until, json.dumps(counts)],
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
        for _, _, fate, receipt, _ in messages:
            if fate != "settle":
                verb = "reject" if fate == "reject" else "release"
                self.conn.execute(f"SELECT jmsq.{verb}(%s)", [receipt])
        if good := [message for message in messages if message[2] == "settle"]:
            self.conn.execute("BEGIN")
            self.record(good)
            if lease_ms:
                receipts = array_literal(message[3] for message in good)
                self.conn.execute("SELECT jmsq.ack_batch(%s::text[])", [receipts])
            else:
                self.conn.execute("SELECT jmsq.acknowledge()")
            if not self.finish("settled", good[-1][0]) and not lease_ms:
                self.conn.execute("SELECT jmsq.recover()")

    def step(self) -> None:
        role = self.role
        try:
            if role == "producer":
                self.produce()
            elif role == "editor":
                self.edit()
            elif role == "transacted":
                self.consume_transacted()
            else:
                self.consume_by_receipt(LEASE_MS if role == "lease" else None)
        except psycopg.Error as error:
            # The queue is full, or the lease ran out and another consumer has the message.
            if (role, error.sqlstate) not in [("producer", "JQ006"), ("lease", "JQ004")]:
                raise
            self.conn.rollback()
            time.sleep(0.05)


def main(role: str, conninfo: str, batch: str, confirmations: str) -> None:
    parent = os.getppid()
    while os.getppid() == parent:
        conn = None
        try:
            conn = psycopg.connect(conninfo, autocommit=True, application_name=str(os.getpid()))
            client = Client(conn, role, int(batch), confirmations)
            while os.getppid() == parent:
                client.step()
        except psycopg.Error:
            if conn is not None and not conn.closed:
                raise
            time.sleep(0.05)


if __name__ == "__main__":
    main(*sys.argv[1:])
