"""jmsq beside pgmq and PgQue, which are not part of this project: --peer names their scripts.

pgmq settles single messages, so it can run jmsq's cycles. PgQue's consumers settle all that came
between two ticks, so it is compared in streams: clients only send, and one consumer takes batches.
"""

import json
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from . import throughput
from .clients import Connection, connect, number, pgbench, psql
from .figures import MILLISECONDS, RATE, Figure, Options, compare
from .workloads import (
    BACKLOG,
    BODY,
    CLIENTS,
    HELD,
    JMSQ_EMPTY,
    SNAPSHOT,
    SUBSCRIPTIONS,
    WORKLOADS,
    Side,
    Workload,
    bodies,
)

JSON_BODY = "'" + json.dumps(BODY[2:-2]) + "'::jsonb"

CLEAR = """DO $$ BEGIN
    PERFORM pgmq.drop_queue(queue_name) FROM pgmq.list_queues();
    IF to_regnamespace('pgque') IS NOT NULL THEN
        PERFORM pgque.drop_queue(queue_name, true) FROM pgque.queue;
    END IF;
END $$;
"""

PGMQ_FILL = f"SELECT count(*) FROM pgmq.send_batch('q1', array_fill({JSON_BODY}, ARRAY[%d]));\n"
PGMQ = CLEAR + "SELECT pgmq.create('q1');" + PGMQ_FILL % BACKLOG
PGMQ_SEND = f"SELECT pgmq.send('q1', {JSON_BODY});\n"
PGMQ_POP = "SELECT msg_id, message FROM pgmq.pop('q1') \\gset\n"
PGMQ_LEASE = PGMQ_SEND + """SELECT msg_id, message FROM pgmq.read('q1', 30, 1) \\gset
SELECT pgmq.delete('q1', :msg_id::bigint);
"""
PGMQ_BATCH = PGMQ_FILL % 100 + """
SELECT array_agg(msg_id) AS ids, sum(length(message::text)) AS bytes
  FROM pgmq.read('q1', 30, 100) \\gset
SELECT count(*) FROM pgmq.delete('q1', :ids::bigint[]);
"""


def against_pgmq(name: str, cycle: str, target: float | None) -> Workload:
    return replace(WORKLOADS[name], theirs=Side(PGMQ, cycle), against="pgmq", target=target)


CYCLES = {
    "send": against_pgmq("send", PGMQ_SEND, 1.0),
    "auto": against_pgmq("auto", PGMQ_SEND + PGMQ_POP, 2.0),
    "lease": against_pgmq("lease", PGMQ_LEASE, 2.5),
    "batch": against_pgmq("batch", PGMQ_BATCH, 5.0),
    "held": replace(
        against_pgmq("held", PGMQ_LEASE, 25.0),
        theirs=replace(HELD, setup=PGMQ, cycle=PGMQ_LEASE),
    ),
}


@dataclass(frozen=True)
class Stream:
    messages: int = 1  # in one send
    readers: int = 1  # each of which gets every message
    bystander: str = ""
    pause: float = 0.1  # seconds between the consumer's passes, which is PgQue's usual tick
    seconds: int | None = None
    sends_a_second: int | None = None


@dataclass(frozen=True)
class Outcome:
    rate: float
    mean_wait_ms: float
    bytes_a_message: float


class Contender(ABC):
    """A queue's statements for a stream."""

    name: str

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.readers = f"generate_series(1, {stream.readers}) n"

    @abstractmethod
    def setup(self) -> str:
        """Make the queues, or the subscriptions, q1 and so on."""

    @abstractmethod
    def send(self) -> str:
        """What each client repeats."""

    @abstractmethod
    def fetch(self, conn: Connection, reader: str) -> tuple[int, float]:
        """Consume what is there in one transaction. Give the count, and the sum of the ages."""

    def between_passes(self, conn: Connection) -> None:
        time.sleep(self.stream.pause)


def totals(sent_at: str, body: str) -> str:
    age = f"date_part('epoch', clock_timestamp() - {sent_at})"
    return f"count(*) messages, coalesce(sum({age}), 0) ages, sum(length({body})) bytes"


class Jmsq(Contender):
    name = "jmsq"

    def setup(self) -> str:
        if self.stream.readers == 1:
            return JMSQ_EMPTY + "SELECT jmsq.create_queue('q1');"
        return JMSQ_EMPTY + f"SELECT jmsq.subscribe('t', 'q' || n) FROM {self.readers};"

    def send(self) -> str:
        target = "q1" if self.stream.readers == 1 else "t"
        if self.stream.messages == 1:
            return f"SELECT jmsq.send('{target}', {BODY});"
        return f"SELECT count(*) FROM jmsq.send_batch('{target}', {bodies(self.stream.messages)});"

    def fetch(self, conn: Connection, reader: str) -> tuple[int, float]:
        source = "jmsq.receive(%s, max_messages => 100000)"
        query = f"SELECT {totals('sent_at', 'body')} FROM {source}"
        ((count, ages, _),) = conn.execute(query, [reader]).fetchall()
        return count, ages

    def between_passes(self, conn: Connection) -> None:
        if self.stream.sends_a_second:
            conn.execute("CALL jmsq.wait('{q1}', 100)")
        else:
            super().between_passes(conn)


class Pgmq(Contender):
    name = "pgmq"

    def setup(self) -> str:
        return f"SELECT pgmq.create('q' || n) FROM {self.readers};"

    def send(self) -> str:
        if (self.stream.messages, self.stream.readers) == (1, 1):
            return PGMQ_SEND
        batch = f"array_fill({JSON_BODY}, ARRAY[{self.stream.messages}])"
        return f"SELECT count(*) FROM {self.readers}, pgmq.send_batch('q' || n, {batch});"

    def fetch(self, conn: Connection, reader: str) -> tuple[int, float]:
        query = f"""SELECT messages, ages, bytes, (SELECT count(*) FROM pgmq.delete(%(q)s, ids))
                      FROM (SELECT {totals("enqueued_at", "message::text")}, array_agg(msg_id) ids
                              FROM pgmq.read(%(q)s, 30, 100000)) batch"""
        ((count, ages, _, _),) = conn.execute(query, {"q": reader}).fetchall()
        return count, ages


class Pgque(Contender):
    name = "PgQue"

    def setup(self) -> str:
        return f"""SELECT pgque.create_queue('q');
SELECT pgque.set_queue_config('q', 'rotation_period', '1 second');
SELECT pgque.subscribe('q', 'q' || n) FROM {self.readers};"""

    def send(self) -> str:
        if self.stream.messages == 1:
            return f"SELECT pgque.send('q', {BODY}::text);"
        return f"SELECT cardinality(pgque.send_batch('q', {bodies(self.stream.messages)}));"

    def fetch(self, conn: Connection, reader: str) -> tuple[int, float]:
        query = f"""SELECT {totals("created_at", "payload")},
                           CASE WHEN count(*) > 0 THEN pgque.ack(max(batch_id)) END
                      FROM pgque.receive('q', %s, 1000000000)"""
        ((count, ages, _, _),) = conn.execute(query, [reader]).fetchall()
        return count, ages

    def between_passes(self, conn: Connection) -> None:
        super().between_passes(conn)
        for call in ("maint()", "maint_rotate_tables_step2()", "force_next_tick('q')", "ticker()"):
            conn.execute(f"SELECT pgque.{call}")


def measure(contender: Contender, seconds: int) -> Outcome:
    """The rate counts a message once, and the time until its last copy has been consumed."""
    stream = contender.stream
    options = [f"--time={stream.seconds or seconds}"]
    if stream.sends_a_second:
        options.append(f"--rate={stream.sends_a_second}")
    size = f"""SELECT sum(pg_total_relation_size(oid)) FROM pg_class
                WHERE relnamespace = '{contender.name.lower()}'::regnamespace AND relkind = 'r'"""
    side = Side(CLEAR + contender.setup(), contender.send(), stream.bystander, channel="unused")
    with throughput.staged(side), connect() as conn, ThreadPoolExecutor(1) as pool:
        size_before, start = number(conn, size), time.monotonic()
        senders = pool.submit(pgbench, side.cycle, CLIENTS, *options)
        copies, ages = 0, 0.0
        per_send = stream.messages * stream.readers
        while not senders.done() or copies < senders.result().cycles * per_send:
            contender.between_passes(conn)
            for reader in range(1, stream.readers + 1):
                count, age = contender.fetch(conn, f"q{reader}")
                copies, ages = copies + count, ages + age
        elapsed, messages = time.monotonic() - start, copies / stream.readers
        growth = number(conn, size) - size_before
    return Outcome(messages / elapsed, 1000 * ages / copies, growth / messages)


STREAMS = {
    "stream": Stream(),
    "stream of batches": Stream(messages=100),
    "fan-out": Stream(messages=100, readers=SUBSCRIPTIONS, seconds=1),
    "stream, held": Stream(bystander=SNAPSHOT, seconds=10),
    "latency": Stream(pause=0.01, sends_a_second=200),
}


def is_installed(schema: str) -> bool:
    with connect() as conn:
        return number(conn, f"SELECT count(to_regnamespace('{schema}'))") > 0


def run_stream(name: str, stream: Stream, options: Options) -> Iterator[Figure]:
    peers = [peer for peer in (Pgmq(stream), Pgque(stream)) if is_installed(peer.name)]
    contenders = [jmsq := Jmsq(stream), *peers]
    rounds = [
        {contender: measure(contender, options.seconds) for contender in contenders}
        for _ in range(1 if stream.bystander else options.rounds)
    ]
    for peer in peers:
        pairs = [(outcomes[jmsq], outcomes[peer]) for outcomes in rounds]
        if stream.sends_a_second:
            waits = [(ours.mean_wait_ms, theirs.mean_wait_ms) for ours, theirs in pairs]
            yield compare(waits, MILLISECONDS, peer.name, detail=name, at_most=1.0)
            continue
        rates = [(ours.rate, theirs.rate) for ours, theirs in pairs]
        yield compare(rates, RATE, peer.name, detail=name, at_least=1.0)
        if stream.bystander:
            sizes = [(ours.bytes_a_message, theirs.bytes_a_message) for ours, theirs in pairs]
            yield compare(sizes, "{:,.0f} B of disk", peer.name, detail=name)


def run(options: Options) -> Iterator[Figure]:
    for script in options.peer_scripts:
        psql(script.read_text())
    if not is_installed("pgmq"):
        sys.exit("name pgmq's script with --peer, and PgQue's if you like: see docs/benchmark.md")
    for name, workload in CYCLES.items():
        for figure in throughput.run(workload, options):
            yield replace(figure, detail=name)
    for name, stream in STREAMS.items():
        yield from run_stream(name, stream, options)
    psql(CLEAR)
