"""max_length holds among senders whose transactions overlap, and no room is lost."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest

from helpers.consumers import PROMPTLY
from helpers.support import in_background, raises_sqlstate, scalar, wait_until_blocked

SEND = "SELECT jmsq.send('q', 'x')"
LENGTH = "SELECT count(*) FROM jmsq.stored_message"


@pytest.mark.parametrize(
    "endings",
    [
        ["ROLLBACK"],
        ["ROLLBACK TO s"],
        ["PREPARE TRANSACTION 'room'", "ROLLBACK PREPARED 'room'"],
        ["PREPARE TRANSACTION 'room'", "COMMIT PREPARED 'room'", "SELECT jmsq.receive('q')"],
        ["RELEASE s", "COMMIT", "SELECT jmsq.receive('q')"],
    ],
    ids=" ".join,
)
def test_an_open_send_has_its_room_until_it_is_undone_or_consumed(conn, connect, endings):
    conn.execute("SELECT jmsq.configure('q', max_length => 1)")
    sender = connect()
    sender.execute(f"BEGIN; SAVEPOINT s; {SEND}")
    for ending in endings:
        with raises_sqlstate("JQ006", hint="max_length"):
            conn.execute(SEND)
        sender.execute(ending)
    conn.execute(SEND)
    assert scalar(conn, LENGTH) == 1


def test_a_transaction_that_takes_one_and_sends_one_books_no_room(conn, connect):
    conn.execute(f"SELECT jmsq.configure('q', max_length => 2); {SEND}")
    with (forwarder := connect()).transaction():
        forwarder.execute(f"SELECT jmsq.receive('q'); {SEND}")
        conn.execute(SEND)
    assert scalar(conn, LENGTH) == 2


def fill(conn):
    """Send until the queue is full. Gives how many it took."""
    for count in range(20):
        try:
            conn.execute(SEND)
        except psycopg.DatabaseError as error:
            assert error.sqlstate == "JQ006"
            return count
    raise AssertionError("the queue has no bound")


def evict(conn):
    conn.execute("SELECT jmsq.create_queue('other' || n) FROM generate_series(1, 300) n")
    conn.execute("SELECT jmsq.receive('other' || n) FROM generate_series(1, 300) n")


@pytest.mark.parametrize("ending, room", [("COMMIT", 0), ("ROLLBACK", 2)])
def test_a_prepared_send_keeps_its_room_through_a_restart(make_cluster, ending, room):
    server = make_cluster()
    server.sql("SELECT jmsq.configure('q', max_length => 5)")
    with server.connect() as conn:
        conn.execute(f"BEGIN; {SEND}; {SEND}; PREPARE TRANSACTION 'room'")
    server.restart()
    with server.connect() as conn, server.connect() as other:
        with other.transaction():
            other.execute(SEND)
            assert [fill(conn), fill(conn)] == [2, 0]
        conn.execute(f"{ending} PREPARED 'room'")
        assert fill(conn) == room and scalar(conn, LENGTH) == 5


@pytest.mark.parametrize("next_sender", ["same", "other"])
@pytest.mark.parametrize("ending, room", [("COMMIT", 0), ("ROLLBACK", 3)])
def test_an_open_send_keeps_its_room_through_an_eviction(make_cluster, next_sender, ending, room):
    server = make_cluster({"jmsq.max_tracked_queues": 16})
    with server.connect() as conn, server.connect() as first, server.connect() as second:
        conn.execute("SELECT jmsq.configure('q', max_length => 6)")
        first.execute(f"BEGIN; {SEND}; {SEND}")
        evict(conn)
        sends = [(first, f"SAVEPOINT s; {SEND}; RELEASE s"), (second, f"BEGIN; {SEND}")]
        for client, statements in sends if next_sender == "same" else reversed(sends):
            client.execute(statements)
        assert fill(conn) == 2

        # Its end gives back no room that was booked by another.
        first.execute(ending)
        assert [fill(conn), fill(conn)] == [room, 0]
        second.execute("ROLLBACK")
        assert fill(conn) == 1 and scalar(conn, LENGTH) == 6


@pytest.mark.parametrize("key", ["{}", '{"k": 1}'], ids=["plain", "last value"])
@pytest.mark.parametrize("others, outcome", [(2, "00000"), (3, "JQ006")])
def test_it_holds_through_an_eviction_before_the_insert(make_cluster, key, others, outcome):
    server = make_cluster({"jmsq.max_tracked_queues": 16})
    large = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 1000) n)"
    toast = "SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'stored_message'"

    def add(client):
        try:
            client.execute(f"SELECT jmsq.send('q', {large}, properties => %s)", [key])
        except psycopg.DatabaseError as error:
            return error.sqlstate
        return "00000"

    with server.connect() as conn, server.connect() as slow, server.connect() as blocker:
        conn.execute("SELECT jmsq.configure('q', max_length => 3, last_value_property => 'k')")

        # Only a large body needs that table, and only once its room is booked.
        with blocker.transaction(force_rollback=True):
            blocker.execute(f"REINDEX TABLE {scalar(conn, toast)}")
            adding = in_background(add, slow)
            wait_until_blocked(conn, slow.info.backend_pid, "Lock")
            evict(conn)
            for _ in range(others):
                conn.execute(SEND)
        assert adding.result(PROMPTLY) == outcome and fill(conn) == 0
        assert scalar(conn, LENGTH) == 3


def test_racing_senders_and_consumers_never_pass_it(conn, connect):
    conn.execute("SELECT jmsq.configure('q', max_length => 5)")

    def repeat(statement, client):
        for _ in range(400):
            with suppress(psycopg.DatabaseError):
                client.execute(statement)

    statements = [SEND] * 4 + ["SELECT jmsq.receive('q')"] * 2
    with ThreadPoolExecutor(len(statements)) as pool:
        clients = [pool.submit(repeat, statement, connect()) for statement in statements]
        running = iter(lambda: all(client.done() for client in clients), True)
        assert max((scalar(conn, LENGTH) for _ in running), default=0) <= 5

    conn.execute("SELECT jmsq.purge('q')")
    conn.execute("SELECT jmsq.send_batch('q', array_fill('x'::text, '{5}'))")
    assert scalar(conn, "SELECT sent FROM jmsq.stats WHERE name = 'q'") > 10
