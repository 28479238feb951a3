"""The throughput workloads: jmsq's statements, the hand-written SQL queue, and the targets."""

import base64
import random
from dataclasses import dataclass

BODY = "'" + "x" * 100 + "'"
BACKLOG = 10_000
HELD_SECONDS = 30
CLIENTS = 8
SUBSCRIPTIONS = 10
TENANTS = 100
OPEN_BARRIERS = 100_000
JOIN = """, properties => '{"JMS_jmsq_join": "all"}'"""

# Nothing consumes a fan-out while it is measured, so it must be short to leave room on the disk.
FAN_OUT_SECONDS = 2


@dataclass(frozen=True)
class Side:
    """One contender: how to fill its queue, and the statements of one cycle."""

    setup: str
    cycle: str
    bystander: str = ""  # what another connection runs, before it idles through the measurement
    aging_seconds: int = 0  # how long the cycle runs before it is measured
    channel: str = "jmsq_q"


@dataclass(frozen=True)
class Workload:
    ours: Side
    theirs: Side
    against: str
    target: float | None
    clients: int = CLIENTS
    messages: int = 1
    protocol: str = "prepared"
    max_seconds: int | None = None
    is_staged_once: bool = False  # for all its rounds, because that takes long


def bodies(count: int, body: str = BODY) -> str:
    return f"array_fill({body}::text, ARRAY[{count}])"


def fill(count: int, options: str = "", body: str = BODY) -> str:
    return f"SELECT count(*) FROM jmsq.send_batch('q', {bodies(count, body)}{options});"


SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1;"
OPEN_JOB = "BEGIN; SELECT id FROM jmsq.receive('q', ack_mode => 'transacted') \\gset"

JMSQ_EMPTY = "DROP EXTENSION IF EXISTS jmsq CASCADE; CREATE EXTENSION jmsq;"
JMSQ = JMSQ_EMPTY + fill(BACKLOG)
# The checkpoints let the WAL be reused.
JMSQ_DEEP = JMSQ + 10 * (
    fill(100_000) + fill(100_000, ", priority => 9, delay_ms => 86400000") + "CHECKPOINT;"
)
JMSQ_HISTORY = JMSQ + "SELECT jmsq.configure('q', retention_ms => 60000);"
JMSQ_SEND = f"SELECT jmsq.send('q', {BODY});\n"
JMSQ_RECEIVE = "SELECT id, body FROM jmsq.receive('q') \\gset\n"
JMSQ_VOLATILE = f"""SELECT jmsq.send('v', {BODY}, persistent => false);
SELECT id, body FROM jmsq.receive('v') \\gset
"""
JMSQ_LEASE = JMSQ_SEND + """SELECT receipt, body FROM jmsq.receive('q', lease_ms => 30000) \\gset
SELECT jmsq.ack(:receipt);
"""
JMSQ_BATCH = fill(100) + """
SELECT array_agg(receipt) AS receipts, sum(length(body)) AS bytes
  FROM jmsq.receive('q', lease_ms => 30000, max_messages => 100) \\gset
SELECT jmsq.ack_batch(:receipts);
"""
JMSQ_TOPIC = JMSQ_EMPTY + f"""SELECT jmsq.create_topic('t');
SELECT jmsq.subscribe('t', 'q' || n) FROM generate_series(1, {SUBSCRIPTIONS}) n;"""
JMSQ_PUBLISH = f"SELECT jmsq.publish('t', {BODY});\n"
JMSQ_PUBLISH_BATCH = f"SELECT count(*) FROM jmsq.send_batch('t', {bodies(100)});\n"

BARE = "DROP TABLE IF EXISTS job; CREATE TABLE job (id bigserial PRIMARY KEY, body text);"
SQL_EMPTY = """DROP TABLE IF EXISTS job;
CREATE TABLE job (id bigserial PRIMARY KEY, priority int NOT NULL DEFAULT 4,
                  deliveries int NOT NULL DEFAULT 0,
                  visible_at timestamptz NOT NULL DEFAULT clock_timestamp(), body text);
CREATE INDEX ON job (priority DESC, id);
"""
SQL = SQL_EMPTY + f"INSERT INTO job (body) SELECT unnest({bodies(BACKLOG)});"
NEXT = (
    "SELECT id FROM job WHERE visible_at <= now() ORDER BY priority DESC, id"
    " LIMIT {} FOR UPDATE SKIP LOCKED"
)
LEASE = (
    "UPDATE job SET visible_at = clock_timestamp() + interval '30 s', deliveries = deliveries + 1"
)
SQL_SEND = f"INSERT INTO job (body) VALUES ({BODY}) RETURNING id;\n"
SQL_RECEIVE = f"DELETE FROM job WHERE id = ({NEXT.format(1)}) RETURNING id, body \\gset\n"
SQL_LEASE = SQL_SEND + f"""{LEASE} WHERE id = ({NEXT.format(1)}) RETURNING id, body \\gset
DELETE FROM job WHERE id = :id;
"""
SQL_BATCH = f"""INSERT INTO job (body) SELECT unnest({bodies(100)});
WITH leased AS ({LEASE} WHERE id = ANY (ARRAY({NEXT.format(100)})) RETURNING id, body)
SELECT array_agg(id) AS ids, sum(length(body)) AS bytes FROM leased \\gset
DELETE FROM job WHERE id = ANY (:ids::bigint[]);
"""
SQL_TOPIC = SQL_EMPTY + f"""ALTER TABLE job ADD subscription int NOT NULL;
DROP TABLE IF EXISTS subscription;
CREATE TABLE subscription (id int PRIMARY KEY, topic text NOT NULL);
INSERT INTO subscription SELECT generate_series(1, {SUBSCRIPTIONS}), 't';"""
SQL_PUBLISH = f"""INSERT INTO job (subscription, body)
SELECT id, {BODY} FROM subscription WHERE topic = 't';
"""
SQL_PUBLISH_BATCH = f"""INSERT INTO job (subscription, body)
SELECT id, body FROM subscription, unnest({bodies(100)}) body WHERE topic = 't';
"""


def spread_over(queues: int) -> Side:
    """The backlog shared among that many queues; each cycle picks one of them at random."""
    setup = JMSQ_EMPTY + f"""SELECT count(*)
  FROM generate_series(1, {queues}) n, jmsq.send_batch('q' || n, {bodies(BACKLOG // queues)});"""
    cycle = f"""\\set n random(1, {queues})
SELECT jmsq.send('q' || :n, {BODY});
SELECT id, body FROM jmsq.receive('q' || :n) \\gset
"""
    return Side(setup, cycle, channel="jmsq_q1")


def with_tenants(is_fair: bool) -> Side:
    """The lease cycle with the backlog, and each send, spread over the tenants."""
    tenant = ", properties => jsonb_build_object('tenant', {}::int)"
    setup = JMSQ_EMPTY + f"""SELECT jmsq.configure('q', tenant_property => '{"tenant" * is_fair}');
SELECT count(*) FROM generate_series(1, {TENANTS}) n,
       jmsq.send_batch('q', {bodies(BACKLOG // TENANTS)}{tenant.format("n")});"""
    send = f"SELECT jmsq.send('q', {BODY}{tenant.format(':n')});\n"
    return Side(setup, f"\\set n random(1, {TENANTS})\n" + JMSQ_LEASE.replace(JMSQ_SEND, send))


def in_one_barrier() -> Side:
    """The lease cycle with the backlog, and each send, as members."""
    send = f"SELECT jmsq.send('q', {BODY}{JOIN});\n"
    return Side(JMSQ_EMPTY + fill(BACKLOG, JOIN), JMSQ_LEASE.replace(JMSQ_SEND, send))


def beside_idle_messages(name: str) -> Side:
    """The lease cycle beside another queue, whose messages each have a value of that property."""
    setup = f"""SELECT count(jmsq.send('idle', n, properties => jsonb_build_object('{name}', n)))
  FROM generate_series(1, {OPEN_BARRIERS}) n;
SELECT jmsq.maintain();"""
    return Side(JMSQ + setup, JMSQ_LEASE)


def random_body(size: int) -> str:
    """Text that TOAST cannot compress away."""
    return "'" + base64.b64encode(random.Random(0).randbytes(size)).decode()[:size] + "'"


def fan_out(target: float, messages: int, body: str = BODY) -> Workload:
    ours, theirs = (
        (JMSQ_PUBLISH, SQL_PUBLISH) if messages == 1 else (JMSQ_PUBLISH_BATCH, SQL_PUBLISH_BATCH)
    )
    return Workload(
        Side(JMSQ_TOPIC, ours.replace(BODY, body), channel="jmsq_q1"),
        Side(SQL_TOPIC, theirs.replace(BODY, body)),
        "SQL fan-out",
        target,
        messages=messages,
        max_seconds=FAN_OUT_SECONDS,
    )


def large_bodies(size: int, backlog: int) -> Workload:
    body = random_body(size)
    ours = Side(JMSQ_EMPTY + fill(backlog, body=body), JMSQ_SEND.replace(BODY, body) + JMSQ_RECEIVE)
    theirs = Side(
        SQL_EMPTY + f"INSERT INTO job (body) SELECT {body} FROM generate_series(1, {backlog});",
        SQL_SEND.replace(BODY, body) + SQL_RECEIVE,
    )
    return Workload(ours, theirs, "SQL queue", None)


AUTO = Side(JMSQ, JMSQ_SEND + JMSQ_RECEIVE)
SQL_AUTO = Side(SQL, SQL_SEND + SQL_RECEIVE)
LEASING = Side(JMSQ, JMSQ_LEASE)
SQL_LEASING = Side(SQL, SQL_LEASE)
RECORDING = Side(JMSQ_HISTORY, JMSQ_LEASE)
HELD = Side(JMSQ, JMSQ_LEASE, SNAPSHOT, HELD_SECONDS)
DEEP = Side(JMSQ_DEEP, JMSQ_LEASE)

WORKLOADS = {
    "send": Workload(Side(JMSQ, JMSQ_SEND), Side(BARE, SQL_SEND), "a bare INSERT", 0.95),
    "auto": Workload(AUTO, SQL_AUTO, "SQL queue", 1.1),
    "lease": Workload(LEASING, SQL_LEASING, "SQL queue", 1.2),
    "batch": Workload(Side(JMSQ, JMSQ_BATCH), Side(SQL, SQL_BATCH), "SQL queue", 3.0, messages=100),
    "held": Workload(HELD, LEASING, "jmsq, no old snapshot", 0.9, is_staged_once=True),
    "deep": Workload(DEEP, LEASING, "jmsq, short queue", 0.9, is_staged_once=True),
    "volatile": Workload(Side(JMSQ, JMSQ_VOLATILE), AUTO, "jmsq, persistent", 2.0, clients=1),
    "open": Workload(Side(JMSQ, AUTO.cycle, OPEN_JOB), AUTO, "jmsq, no open job", 0.9),
    "queues": Workload(spread_over(10_000), spread_over(1), "jmsq, one queue", 0.8),
    "history": Workload(RECORDING, LEASING, "jmsq, no history", 0.8),
    "tenants": Workload(with_tenants(True), with_tenants(False), "jmsq, a plain queue", 0.8),
    "barrier": Workload(in_one_barrier(), LEASING, "jmsq, a plain queue", 0.85),
    "barriers-open": Workload(
        beside_idle_messages("JMS_jmsq_join"),
        beside_idle_messages("number"),
        "jmsq, no barriers",
        0.9,
        is_staged_once=True,
    ),
    "publish-batch": fan_out(2.0, 100),
    "publish-large": fan_out(4.0, 100, random_body(1500)),
    "publish": fan_out(1.0, 1),
    "unprepared": Workload(AUTO, SQL_AUTO, "SQL queue", None, protocol="extended"),
    "2kb": large_bodies(2 * 1024, BACKLOG),
    "1mb": large_bodies(1024 * 1024, 100),
}
