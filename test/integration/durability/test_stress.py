"""Producers and consumers at full speed on one queue: nothing is doubled, stranded or reordered."""

import json
import math
import random
import threading
import time
from collections import Counter, defaultdict

import pytest

from helpers.support import in_background, rows, scalar, wait_until

PRODUCING_SECONDS = 2
LEAST_MESSAGES = 500
MAX_BACKLOG = 150
PRODUCERS = 3
COLOURS, TENANTS = ["red", "blue"], ["ann", "bob", "cy", None]
RED, BLUE = "colour = 'red'", "colour = 'blue'"
OVERLAPPING = [None, None, RED, BLUE, "JMSPriority > 4"]


class Witness:
    """What the clients saw.

    A consumer reports a message after it gets it and before it lets go, so two reports overlap
    only if two holds did.
    """

    def __init__(self, max_in_flight, tenant_max_in_flight):
        self.max_in_flight = max_in_flight or math.inf
        self.tenant_max_in_flight = tenant_max_in_flight or math.inf
        self.in_flight = Counter()  # by tenant
        self.lock = threading.Lock()
        self.sent = set()
        self.settled = set()
        self.deliveries = Counter()
        self.holders = {}  # by message id, and by group
        self.settled_in_group = defaultdict(int)

    def note_sent(self, ids):
        with self.lock:
            self.sent.update(ids)

    def note_taken(self, consumer, messages):
        with self.lock:
            in_batch = Counter()
            for id, count, group, sequence, tenant, _ in messages:
                self.in_flight[tenant] += 1
                assert self.in_flight[tenant] <= self.tenant_max_in_flight
                assert sum(self.in_flight.values()) <= self.max_in_flight
                assert id not in self.settled, f"message {id} came again after it was settled"
                assert id not in self.holders, f"message {id} has two holders"
                self.holders[id] = consumer
                self.deliveries[id] += 1
                assert count == self.deliveries[id], f"message {id} has the wrong count"
                if group:
                    holder = self.holders.setdefault(group, consumer)
                    assert holder is consumer, f"group {group} has two holders"
                    in_batch[group] += 1
                    expected = self.settled_in_group[group] + in_batch[group]
                    assert sequence == expected, f"group {group} is out of order"

    def note_letting_go(self, messages, settled):
        with self.lock:
            for id, _, group, _, tenant, _ in messages:
                self.in_flight[tenant] -= 1
                del self.holders[id]
                self.holders.pop(group, None)
                if settled:
                    self.settled.add(id)
                    self.settled_in_group[group] += 1


def produce(conn, number, witness, stop):
    """Each producer has groups of its own, so group_seq counts their commits in order."""
    rng = random.Random(number)
    committed = Counter()
    while not stop.is_set():
        if len(witness.sent) - len(witness.settled) > MAX_BACKLOG:
            stop.wait(0.005)
            continue
        ids, sequences = [], committed.copy()
        conn.execute("BEGIN")
        for _ in range(rng.randint(1, 4)):
            group = rng.choice([None, None, f"{number}a", f"{number}b"])
            sequences[group] += 1
            ids += rows(
                conn,
                "SELECT jmsq.send_batch('work', %s::text[], priority => %s, persistent => %s,"
                " delay_ms => %s, properties => %s, group_id => %s, group_seq => %s)",
                [
                    ["body"] * (1 if group else rng.choice([1, 1, 5])),
                    rng.choice([1, 4, 4, 8]),
                    rng.random() < 0.8,
                    rng.choice([0] * 9 + [10]),
                    json.dumps({"colour": rng.choice(COLOURS), "tenant": rng.choice(TENANTS)}),
                    group,
                    sequences[group] if group else None,
                ],
            )
        if rng.random() < 0.15:
            conn.execute("ROLLBACK")
        else:
            conn.execute("COMMIT")
            committed = sequences
            witness.note_sent(id for id, in ids)


def consume(conn, number, selector, witness, stop):
    rng = random.Random(number)
    while not stop.is_set():
        mode = rng.choice(["transacted", "transacted", "client", "lease"])
        if mode == "transacted":
            conn.execute("BEGIN; SAVEPOINT attempt")
        messages = rows(
            conn,
            "SELECT id, delivery_count, group_id, group_seq, properties ->> 'tenant', receipt"
            " FROM jmsq.receive('work', %s, %s, %s, %s, %s)",
            [
                rng.choice([0, 200, 200]),
                selector,
                None if mode == "lease" else mode,
                3_600_000 if mode == "lease" else None,
                rng.choice([1, 1, 3, 10]),
            ],
        )
        witness.note_taken(conn, messages)
        conn.execute("SELECT")  # the others run while these are held
        settles = rng.random() < 0.75
        witness.note_letting_go(messages, settles)

        receipts = [message[-1] for message in messages]
        if mode == "transacted":
            undo = rng.choice(["ROLLBACK", "ROLLBACK TO attempt; COMMIT"])
            conn.execute("COMMIT" if settles else undo)
        elif mode == "client":
            call = "SELECT jmsq.acknowledge()" if settles else "SELECT jmsq.recover()"
            assert scalar(conn, call) == len(messages)
        elif settles:
            assert scalar(conn, "SELECT jmsq.ack_batch(%s::text[])", [receipts]) == len(messages)
        else:
            conn.execute(
                "SELECT jmsq.release(r, %s, %s) FROM unnest(%s::text[]) r",
                [*rng.choice([(0, None), (0, None), (0, "busy"), (5, None)]), receipts],
            )


@pytest.mark.parametrize(
    "selectors, most, tenants_most",
    [
        pytest.param([None] * 5, 0, 0, id="no_selectors"),
        pytest.param([RED, RED, BLUE, BLUE], 0, 0, id="disjoint_selectors"),
        pytest.param(OVERLAPPING, 0, 0, id="overlapping_selectors"),
        pytest.param(OVERLAPPING, 4, 0, id="a_limit"),
        pytest.param(OVERLAPPING, 7, 2, id="tenants_with_limits"),
    ],
)
def test_concurrent_clients_settle_every_message_once_and_groups_in_order(
    conn, connect, selectors, most, tenants_most
):
    conn.execute(
        "SELECT jmsq.configure('work', max_deliveries => 0, max_in_flight => %s,"
        " tenant_max_in_flight => %s, tenant_property => %s)",
        [most, tenants_most, "tenant" if tenants_most else None],
    )
    witness = Witness(most, tenants_most)
    stop_producing, stop_consuming = threading.Event(), threading.Event()
    producers = [
        in_background(produce, connect(), number, witness, stop_producing)
        for number in range(PRODUCERS)
    ]
    consumers = [
        in_background(consume, connect(), number, selector, witness, stop_consuming)
        for number, selector in enumerate(selectors)
    ]

    def wait_for(condition, what):
        def holds():
            for client in producers + consumers:
                if client.done():
                    client.result()
            return condition()

        try:
            wait_until(holds, what=what)
        except TimeoutError:
            left = "SELECT id, state, group_id FROM jmsq.browse('work', NULL, 20, 'all')"
            pytest.fail(f"gave up waiting for {what}; the queue starts with {rows(conn, left)}")

    try:
        until = time.monotonic() + PRODUCING_SECONDS
        wait_for(lambda: time.monotonic() > until and len(witness.sent) > LEAST_MESSAGES, "sends")
        stop_producing.set()
        wait_for(lambda: all(producer.done() for producer in producers), "the producers to stop")
        wait_for(lambda: witness.sent <= witness.settled, "the consumers to empty the queue")
    finally:
        stop_producing.set()
        stop_consuming.set()
    for client in producers + consumers:
        client.result(30)

    assert witness.settled == witness.sent
    assert max(witness.deliveries.values()) > 1
    for table in ("stored_message", "stored_message_unlogged"):
        assert scalar(conn, f"SELECT count(*) FROM jmsq.{table}") == 0
    totals = "SELECT sent, acknowledged FROM jmsq.stats WHERE name = 'work'"
    assert rows(conn, totals) == [(len(witness.sent), len(witness.sent))]
