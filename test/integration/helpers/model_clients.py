"""The connections of a model run, and their transactions, kept in step with the reference model."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import psycopg

from helpers.model_data import Holder, Message, Transaction
from helpers.reference_model import Model
from helpers.support import Connection, rows, wait_until_gone

CONNECTIONS = 4
MAX_PREPARED = 3


class Mismatch(AssertionError):
    """The server and the model disagree."""


@dataclass
class Client:
    name: str
    conn: Connection
    holder: Holder = field(default_factory=Holder)
    transaction: Transaction | None = None  # None in autocommit
    held: list[tuple[Message, str]] = field(default_factory=list)

    @property
    def viewpoint(self) -> Transaction:
        """The transaction that its next statement would run in, or one like it."""
        return self.transaction or Transaction(self.holder)


class Clients:
    model_class = Model

    def __init__(self, connect: Callable[[], Connection], seed: int, use_hints: bool) -> None:
        self.connect = connect
        self.seed = seed
        self.use_hints = use_hints
        self.name = f"seed{seed}.hints{use_hints:d}"
        self.random = random.Random(seed)
        self.model = self.model_class()
        self.prepared: dict[str, Transaction] = {}
        self.history: list[str] = []
        self.observer = self.open("observer")
        self.clients = [self.open(f"client {n}") for n in range(CONNECTIONS)]

    def close(self) -> None:
        for client in [*self.clients, self.observer]:
            client.conn.close()
        with self.connect() as conn:
            for gid in self.prepared:
                conn.execute(f"ROLLBACK PREPARED '{gid}'")

    # Talking to the server

    def open(self, name: str) -> Client:
        client = Client(name, self.connect())
        client.conn.prepare_threshold = None
        self.set_up(client)
        return client

    def set_up(self, client: Client) -> None:
        client.conn.execute(f"SET jmsq.use_hints = {self.use_hints}; SET lock_timeout = '30s'")

    def call(self, client: Client, query: str, *params: Any, error: str | None = None) -> list[Any]:
        self.history.append(f"{client.name}: {query} {params or ''}")
        try:
            result = rows(client.conn, query, params or None)
        except psycopg.Error as raised:
            self.history.append(f"    {raised}")
            self.expect(raised.sqlstate or "a lost connection", error)
            return []
        if result:
            self.history.append(f"    {result}")
        self.expect(None, error)
        return result

    def expect(self, actual: object, expected: object) -> None:
        if actual != expected:
            raise Mismatch(
                f"seed {self.seed}, use_hints {self.use_hints}\nserver: {actual}\n"
                f"model:  {expected}\nThe calls:\n" + "\n".join(self.history)
            )

    @contextmanager
    def statement(self, client: Client) -> Iterator[Transaction]:
        transaction = client.viewpoint
        self.model.statements += 1
        yield transaction
        if client.transaction is None:
            self.model.commit(transaction)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    # Transactions and connections

    def begin_or_end(self, client: Client) -> None:
        if client.transaction:
            self.end(client, "COMMIT" if self.chance(0.6) else "ROLLBACK")
        elif self.chance(0.2):
            self.call(client, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
            client.transaction = Transaction(client.holder, snapshot=self.model.commits)
        else:
            self.call(client, "BEGIN")
            client.transaction = Transaction(client.holder)

    def end(self, client: Client, command: str) -> None:
        assert client.transaction
        self.call(client, command)
        self.conclude(client.transaction, command)
        client.transaction = None

    def conclude(self, transaction: Transaction, command: str) -> None:
        if command == "COMMIT":
            self.model.commit(transaction)
        else:
            transaction.roll_back()

    def savepoint(self, client: Client) -> None:
        if client.transaction is None:
            self.begin_or_end(client)
        assert client.transaction
        savepoints = client.transaction.savepoints
        if not savepoints or self.chance(0.3):
            self.call(client, f"SAVEPOINT s{len(savepoints)}")
            client.transaction.savepoint()
        elif self.chance(0.7):
            self.roll_back_to(client, self.random.randrange(len(savepoints)))
        else:
            level = self.random.randrange(len(savepoints))
            self.call(client, f"RELEASE s{level}")
            del savepoints[level:]

    def roll_back_to(self, client: Client, level: int) -> None:
        assert client.transaction
        self.call(client, f"ROLLBACK TO s{level}")
        client.transaction.roll_back(client.transaction.savepoints[level])
        del client.transaction.savepoints[level + 1:]

    def prepare(self, client: Client) -> None:
        if client.transaction is None or len(self.prepared) == MAX_PREPARED:
            return
        gid = f"{self.name}.{len(self.history)}"
        if client.transaction.can_prepare:
            self.call(client, f"PREPARE TRANSACTION '{gid}'")
            self.prepared[gid] = client.transaction
        else:
            self.call(client, f"PREPARE TRANSACTION '{gid}'", error="JQ005")
            client.transaction.roll_back()
        client.transaction = None

    def finish_prepared(self, client: Client) -> None:
        if self.prepared:
            gid = self.random.choice(list(self.prepared))
            command = self.random.choice(["COMMIT", "ROLLBACK"])
            finisher = self.observer if client.transaction else client
            self.call(finisher, f"{command} PREPARED '{gid}'")
            self.conclude(self.prepared.pop(gid), command)

    def disconnect(self, client: Client) -> None:
        client.holder.alive = False
        if client.transaction is None and self.chance(0.5):
            self.call(client, "DISCARD ALL")
            self.set_up(client)
            successor = Client(client.name, client.conn)
        else:
            self.history.append(f"{client.name} disconnects")
            pid = client.conn.info.backend_pid
            client.conn.close()
            wait_until_gone(self.observer.conn, pid)
            if client.transaction:
                client.transaction.roll_back()
            successor = self.open(client.name)
        self.clients[self.clients.index(client)] = successor
