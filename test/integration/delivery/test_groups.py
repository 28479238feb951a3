"""Message groups under competing consumers, deaths and the passing of time."""

import random
import threading
from collections import defaultdict

from contextlib import nullcontext

import pytest

from helpers.consumers import PROMPTLY, Listener, start_waiting, terminate
from helpers.support import column, in_background, rows, scalar, wait_until

WAIT = "SELECT body, delivery_count FROM jmsq.receive('q', 60000)"

# How to take a batch, to settle it and to give it back, in each mode.
MODES = {
    "transaction": ("", "COMMIT", "ROLLBACK"),
    "client": (", ack_mode => 'client'", "SELECT jmsq.acknowledge()", "SELECT jmsq.recover()"),
    "lease": (
        ", lease_ms => 3600000",
        "SELECT jmsq.ack_batch(%(receipts)s)",
        "SELECT jmsq.release(r) FROM unnest(%(receipts)s::text[]) r",
    ),
}


def send(conn, body, options=""):
    conn.execute(f"SELECT jmsq.send('q', %s, group_id => 'g'{options})", [body])


@pytest.mark.parametrize("groups, each", [(1, 12), (5, 80)])
def test_competing_consumers_keep_each_group_in_order_with_one_holder(conn, connect, groups, each):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 0)")
    guard = threading.Lock()
    holders, handled = {}, defaultdict(list)
    failed = threading.Event()

    def is_done():
        with guard:
            return sum(map(len, handled.values())) >= groups * each

    def handle_batch(conn, mode, me, dice):
        options, settle, give_back = MODES[mode]
        if mode == "transaction":
            conn.execute("BEGIN")
        batch = rows(
            conn,
            "SELECT group_id, group_seq, receipt"
            f" FROM jmsq.receive('q', 20, max_messages => 10{options})",
        )
        with guard:
            for group, _, _ in batch:
                assert holders.setdefault(group, me) == me, f"group {group} has two holders"
        conn.execute("SELECT 1")
        succeeds = dice.random() < 0.7
        with guard:
            for group, seq, _ in batch:
                holders.pop(group, None)
                if succeeds:
                    handled[group].append(seq)
        conn.execute(settle if succeeds else give_back, {"receipts": [row[2] for row in batch]})

    def consume(conn, mode, me):
        dice = random.Random(me)
        try:
            while not is_done() and not failed.is_set():
                handle_batch(conn, mode, me, dice)
        except BaseException:
            failed.set()
            raise

    modes = ["transaction", "client", "lease", "transaction"]
    consumers = [in_background(consume, connect(), mode, me) for me, mode in enumerate(modes)]
    for first in range(1, each + 1, 20):
        conn.execute(
            """SELECT jmsq.send('q', 'x', priority => seq * 7 %% 10, persistent => seq %% 3 > 0,
                                group_id => g::text, group_seq => seq)
                 FROM generate_series(%s::int, %s::int) seq, generate_series(1, %s::int) g
                ORDER BY seq""",
            [first, min(first + 19, each), groups],
        )
    try:
        for consumer in consumers:
            consumer.result(120)
    finally:
        failed.set()
    assert handled == {str(g): list(range(1, each + 1)) for g in range(1, groups + 1)}
    assert column(conn, "SELECT id FROM jmsq.browse('q', state => 'all')") == []


@pytest.mark.parametrize(
    "take", ["BEGIN; SELECT jmsq.receive('q')", "SELECT jmsq.receive('q', ack_mode => 'client')"]
)
def test_a_group_resumes_when_its_holder_dies_on_the_last_attempt(conn, connect, take):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
    send(conn, "poison")
    send(conn, "next")
    holder = connect()
    holder.execute(take)
    received = start_waiting(conn, connect(), WAIT)

    terminate(conn, holder)
    assert received.result(PROMPTLY) == [("next", 1)]
    dead = wait_until(lambda: column(conn, "SELECT body FROM jmsq.browse('q.DLQ')"))
    assert dead == ["poison"]


def test_a_waiting_consumer_gets_the_group_when_it_is_passed_on(conn, connect):
    send(conn, "first")
    send(conn, "second")
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('q', lease_ms => 3600000)")
    received = start_waiting(conn, connect(), WAIT)
    conn.execute("SELECT jmsq.ack(%s)", [receipt])
    assert received.result(PROMPTLY) == [("second", 1)]


@pytest.mark.parametrize(
    "settle",
    [
        "SELECT jmsq.receive('q')",
        "SELECT jmsq.ack(receipt) FROM jmsq.receive('q', lease_ms => 3600000)",
        "SELECT jmsq.reject(receipt) FROM jmsq.receive('q', lease_ms => 3600000)",
        "SELECT jmsq.purge('q')",
    ],
    ids=["receive", "ack", "reject", "purge"],
)
def test_a_message_sent_while_its_group_is_taken_is_announced_once_free(conn, connect, settle):
    send(conn, "first")
    conn.execute("SELECT jmsq.listen('q')")
    listener, holder = Listener(conn), connect()
    with holder.transaction():
        holder.execute(settle)
        send(conn, "second")
        assert column(conn, "SELECT body FROM jmsq.receive('q')") == []
        listener.forget()
    listener.expect()
    assert rows(conn, WAIT) == [("second", 1)]


@pytest.mark.parametrize("remove", ["purge('q', %s)", "move('q', 'elsewhere', %s)"])
def test_a_removal_that_is_rolled_back_does_not_strand_its_group(conn, connect, remove):
    receive = "SELECT body FROM jmsq.receive('q', max_messages => 10)"
    for i in range(4):
        send(conn, f"m{i}", f", type => 'm{i}'")
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('q', lease_ms => 3600000)")
    assert column(conn, receive) == []

    admin = connect()
    with admin.transaction(force_rollback=True):
        assert scalar(admin, f"SELECT jmsq.{remove}", ["JMSType = 'm2'"]) == 1
        assert column(conn, receive) == []
        conn.execute("SELECT jmsq.purge('q', $$JMSType = 'm1'$$)")
        assert column(conn, receive) == []
        conn.execute("SELECT jmsq.ack(%s)", [receipt])
    assert column(conn, receive) == ["m2", "m3"]


def test_a_release_that_is_not_committed_does_not_free_the_group(conn, connect):
    releaser, other = connect(), connect()
    # Free space early in the table, so that the released row's copy sorts before the old row.
    conn.execute("SELECT jmsq.send('filler', n) FROM generate_series(1, 200) n")
    conn.execute("SELECT jmsq.send('q', n, group_id => 'g') FROM generate_series(1, 12) n")
    conn.execute("SELECT jmsq.purge('filler')")
    conn.execute("VACUUM jmsq.stored_message")

    hold = "SELECT receipt FROM jmsq.receive('q', ack_mode => 'client', max_messages => 2)"
    first, second = column(conn, hold)
    conn.execute("SELECT jmsq.release(%s)", [first])
    with releaser.transaction(force_rollback=True):
        releaser.execute("SELECT jmsq.release(%s, reason => 'busy')", [second])
        assert column(other, hold) == []
    assert column(other, hold) == []


def test_time_passing_frees_a_group_in_order(conn):
    send(conn, "first")
    send(conn, "second")
    conn.execute("SELECT jmsq.receive('q', lease_ms => 100)")
    receipt = scalar(conn, "SELECT receipt FROM jmsq.receive('q', 60000, lease_ms => 3600000)")
    conn.execute("SELECT jmsq.release(%s, delay_ms => 100)", [receipt])
    assert rows(conn, WAIT) == [("first", 3)]
    assert rows(conn, WAIT) == [("second", 1)]


def test_a_front_that_expires_unread_frees_its_group_with_no_worker(make_cluster):
    with make_cluster({"max_worker_processes": 0}).connect() as conn:
        send(conn, "unread", ", ttl_ms => 200")
        send(conn, "next", ", type => 'wanted'")
        wanted = "SELECT jmsq.receive_body('q', 60000, $$JMSType = 'wanted'$$)"
        assert scalar(conn, wanted) == "next"


@pytest.mark.parametrize("reason", ["expired", "max_deliveries"])
def test_a_spent_message_does_not_block_its_group_while_it_is_moved(make_cluster, reason):
    server = make_cluster({"max_worker_processes": 0})
    with server.connect() as conn, server.connect() as mover:
        conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
        if reason == "expired":
            send(conn, "spent", ", ttl_ms => 1")
            wait_until(lambda: not rows(conn, "SELECT id FROM jmsq.browse('q')"))
            send(conn, "next")
        else:
            send(conn, "spent")
            send(conn, "next")
            with mover.transaction(force_rollback=True):
                assert column(mover, "SELECT body FROM jmsq.receive('q')") == ["spent"]
                assert column(conn, "SELECT body FROM jmsq.receive('q')") == []
        with mover.transaction():
            assert scalar(mover, "SELECT jmsq.maintain()") == 1
            assert column(conn, "SELECT body FROM jmsq.receive('q')") == ["next"]


def test_a_last_attempt_blocks_its_group_until_its_ack_commits(conn, connect):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1)")
    send(conn, "last")
    send(conn, "next")
    holder = connect()
    with holder.transaction():
        receipt = scalar(holder, "SELECT receipt FROM jmsq.receive('q', ack_mode => 'client')")
        for ack in [holder.transaction(force_rollback=True), nullcontext()]:
            with ack:
                holder.execute("SELECT jmsq.ack(%s)", [receipt])
                assert column(conn, "SELECT body FROM jmsq.receive('q')") == []
    assert column(conn, "SELECT body FROM jmsq.receive('q')") == ["next"]


def test_a_message_in_flight_blocks_its_group_past_its_expiry(conn):
    def lease_one_before_it_expires():
        send(conn, "expiring", ", ttl_ms => 200")
        return scalar(conn, "SELECT receipt FROM jmsq.receive('q', lease_ms => 3600000)")

    receipt = wait_until(lease_one_before_it_expires)
    send(conn, "next")
    conn.execute("SELECT pg_sleep_until(expires_at) FROM jmsq.browse('q', state => 'in_flight')")
    assert column(conn, "SELECT body FROM jmsq.receive('q')") == []
    conn.execute("SELECT jmsq.release(%s)", [receipt])
    assert rows(conn, WAIT) == [("next", 1)]
