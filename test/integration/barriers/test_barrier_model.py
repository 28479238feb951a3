"""Random transactions on barriers do what a model of them does.

JMSQ_MODEL_SEEDS=FIRST-LAST runs other seeds than the usual few.
"""

import copy
import os
import random
from collections import Counter
from dataclasses import dataclass, field

from helpers.barriers import HOUR, close, join
from helpers.support import raises_sqlstate, rows

FIRST_SEED, LAST_SEED = map(int, os.environ.get("JMSQ_MODEL_SEEDS", "1-2").split("-"))
TRANSACTIONS = 200
NAMES, QUEUES, TOPIC = "abcde", ["one", "two"], "both"


@dataclass(eq=False)
class Barrier:
    name: str
    acknowledged: int = 0
    failed: int = 0
    closing: tuple | None = None  # destination, the parent's name, on_failure
    parent: "Barrier | None" = None
    is_finished: bool = False


@dataclass(eq=False)
class Message:
    queue: str
    barrier: Barrier | None
    follow_up: tuple | None = None  # the barrier's name and counts
    id: int | None = None
    awaits_commit: bool = False  # as one that was released does


@dataclass
class Model:
    barriers: dict = field(default_factory=dict)
    messages: list = field(default_factory=list)

    def open(self, name):
        return self.barriers.setdefault(name, Barrier(name))

    def has_finished(self, name):
        return name in self.barriers and self.barriers[name].is_finished

    def pending(self, barrier):
        inner = sum(b.parent is barrier for b in self.barriers.values())
        return inner + sum(m.barrier is barrier for m in self.messages)

    def add(self, destination, barrier, follow_up=None, id=None):
        for queue in ["left", "right"] if destination == TOPIC else [destination]:
            self.messages.append(Message(queue, barrier, follow_up, id))

    def remove(self, message, failed):
        self.messages.remove(message)
        if message.barrier:
            message.barrier.acknowledged += not failed
            message.barrier.failed += failed

    def finish_all(self):
        def is_complete(b):
            return b.closing and not b.is_finished and not self.pending(b)

        while barrier := next(filter(is_complete, self.barriers.values()), None):
            destination, _, on_failure = barrier.closing
            if target := on_failure if barrier.failed else destination:
                outcome = barrier.name, barrier.acknowledged, barrier.failed
                self.add(target, barrier.parent, outcome)
            elif barrier.parent:
                barrier.parent.failed += 1
            barrier.is_finished, barrier.parent = True, None

    def view(self):
        def state(b):
            if b.is_finished:
                return "failed" if b.failed else "succeeded"
            return "closed" if b.closing else "open"

        listed = self.barriers.values()
        return sorted((b.name, state(b), self.pending(b), b.acknowledged, b.failed) for b in listed)


class Run:
    def __init__(self, conn, seed):
        self.conn, self.rng, self.model, self.seen = conn, random.Random(seed), Model(), Counter()

    def refused(self, function, *arguments):
        self.seen["refused"] += 1
        with raises_sqlstate("JQ005"), self.conn.transaction():
            function(self.conn, *arguments)

    def join(self):
        name, destination = self.rng.choice(NAMES), self.rng.choice([*QUEUES, TOPIC])
        if self.model.has_finished(name):
            return self.refused(join, name, 1, destination)
        for id in join(self.conn, name, self.rng.randint(1, 2), destination):
            self.model.add(destination, self.model.open(name), id=id)

    def close(self):
        name, parent = self.rng.choice(NAMES), self.rng.choice([None, self.rng.choice(NAMES)])
        closing = self.rng.choice(["one", TOPIC]), parent, self.rng.choice([None, "two"])
        barrier = self.model.barriers.get(name)
        above, ancestors = self.model.barriers.get(parent), [parent]
        while above and (above := above.parent) and self.model.barriers.get(above.name) is above:
            ancestors.append(above.name)
        if barrier and barrier.closing == closing:
            assert not close(self.conn, name, *closing)
        elif (barrier and barrier.closing) or name in ancestors or self.model.has_finished(parent):
            self.refused(close, name, *closing)
        else:
            assert close(self.conn, name, *closing)
            barrier = self.model.open(name)
            barrier.closing, barrier.parent = closing, parent and self.model.open(parent)

    def drop(self):
        name = self.rng.choice([n for n in NAMES if self.model.has_finished(n)] or NAMES)
        barrier = self.model.barriers.pop(name, None)
        assert rows(self.conn, "SELECT jmsq.drop_barrier(%s)", [name]) == [(barrier is not None,)]
        if barrier and barrier.parent:
            barrier.parent.failed += 1

    def settle(self):
        ready = [m for m in self.model.messages if not m.awaits_commit]
        if not ready:
            return
        message = self.rng.choice(ready)
        one = f"'{message.queue}', selector => $$JMSMessageID = 'ID:{message.id}'$$"
        leased = f"FROM jmsq.receive({one}, lease_ms => {HOUR})"
        verb = self.rng.choice(["ack"] * 12 + ["reject", "purge", "release", "move"])
        if verb == "move":
            # Two copies in one queue could not be told apart.
            if sum(m.id == message.id for m in self.model.messages) > 1:
                return
            message.queue = "aside" if message.queue != "aside" else "one"
        calls = {
            "ack": f"ack(receipt) {leased}",
            "reject": f"reject(receipt) {leased}",
            "purge": f"purge({one})",
            "release": f"release(receipt, 0, 'busy', count_attempt => false) {leased}",
            "move": f"move({one}, target => '{message.queue}')",
        }
        assert rows(self.conn, "SELECT jmsq." + calls[verb])
        message.awaits_commit = verb == "release"
        if verb in ("ack", "reject", "purge"):
            self.model.remove(message, failed=verb != "ack")

    def maintain(self):
        """Also learns the ids of the follow-ups."""
        self.conn.execute("SELECT jmsq.maintain()")
        self.model.finish_all()
        stored = rows(
            self.conn,
            """SELECT q, id, body, (properties ->> 'JMS_jmsq_acknowledged')::int,
                      (properties ->> 'JMS_jmsq_failed')::int
                 FROM unnest('{one,two,left,right,aside}'::text[]) q,
                      jmsq.browse(q, state => 'all')""",
        )
        known = {(m.queue, m.id) for m in self.model.messages}
        new = sorted((q, tuple(facts), id) for q, id, *facts in stored if (q, id) not in known)
        unknown = [m for m in self.model.messages if m.id is None]
        unknown.sort(key=lambda m: (m.queue, m.follow_up))
        assert [found[:2] for found in new] == [(m.queue, m.follow_up) for m in unknown]
        assert len(stored) == len(self.model.messages)
        for message, (_, _, id) in zip(unknown, new):
            message.id = id
            self.seen["nested" if message.barrier else "follow-up"] += 1

    def compare(self):
        view = "SELECT name, state, pending, acknowledged, failed FROM jmsq.barriers ORDER BY 1"
        assert rows(self.conn, view) == self.model.view()

    def transaction(self, depth=0):
        before, rolls_back = copy.deepcopy(self.model), self.rng.random() < 0.15
        steps = [self.join] * 2 + [self.close] * 3 + [self.settle] * 9 + [self.drop, self.maintain]
        with self.conn.transaction(force_rollback=rolls_back):
            for _ in range(self.rng.randint(1, 6)):
                if depth < 2 and self.rng.random() < 0.1:
                    self.transaction(depth + 1)
                else:
                    self.rng.choice(steps)()
            self.compare()
        if rolls_back:
            self.model = before
        elif depth == 0:
            for message in self.model.messages:
                message.awaits_commit = False


def test_random_transactions_match_the_model(make_cluster):
    server = make_cluster({"max_worker_processes": 0}, extension=False)
    for seed in range(FIRST_SEED, LAST_SEED + 1):
        with server.connect() as conn:
            conn.execute("DROP EXTENSION IF EXISTS jmsq; CREATE EXTENSION jmsq")
            conn.execute("SELECT jmsq.subscribe(%s, unnest('{left,right}'::text[]))", [TOPIC])
            conn.execute(
                "SELECT jmsq.configure(unnest('{one,two,left,right,aside}'::text[]),"
                " max_deliveries => 0)"
            )
            print("seed", seed)
            run = Run(conn, seed)
            for _ in range(TRANSACTIONS):
                run.transaction()
                run.maintain()
                run.compare()
            assert run.seen.keys() == {"refused", "follow-up", "nested"}
