"""With last_value_property, only the latest waiting message with each value is delivered."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers.consumers import PROMPTLY, browse, drain, lease
from helpers.support import (
    buffers_touched,
    column,
    in_background,
    scalar,
    wait_until,
    wait_until_blocked,
)


@pytest.fixture(autouse=True)
def queue(conn):
    conn.execute("SELECT jmsq.configure('q', last_value_property => 'doc')")


def send(conn, body, doc="a", options="", queue="q"):
    query = f"SELECT jmsq.send(%s, %s::text, properties => %s {options})"
    return scalar(conn, query, [queue, body, json.dumps({"doc": doc})])


def bodies(conn, queue="q"):
    return [body for body, _ in drain(conn, queue)]


def test_the_last_of_each_value_stays_and_others_are_ordinary(conn):
    send(conn, "a1", options=", priority => 9")
    send(conn, "b1", "b", ", persistent => false")
    send(conn, "null 1", None)
    send(conn, "a2", options=", persistent => false")
    send(conn, "b2", "b")
    send(conn, "null 2", None)
    assert browse(conn) == bodies(conn) == ["null 1", "a2", "b2", "null 2"]


def test_of_a_batch_only_the_last_stays(conn):
    conn.execute("""SELECT jmsq.send_batch('q', ARRAY[1, 2, 3], properties => '{"doc": 7}')""")
    assert browse(conn) == ["3"]


def test_a_delay_makes_it_a_debounce(conn):
    send(conn, "ready")
    send(conn, "later", options=", delay_ms => 3600000")
    assert (bodies(conn), browse(conn)) == ([], ["later"])
    send(conn, "now")
    assert bodies(conn) == ["now"] and browse(conn) == []


def test_a_rolled_back_send_replaces_nothing(conn):
    send(conn, "kept")
    with conn.transaction(force_rollback=True):
        send(conn, "undone")
    assert bodies(conn) == ["kept"]


def test_a_message_in_flight_is_left_alone_but_does_not_come_back(conn, connect):
    send(conn, "first")
    receipt = lease(conn)
    send(conn, "second")
    assert browse(conn) == ["first", "second"]
    conn.execute("SELECT jmsq.release(%s)", [receipt])
    assert wait_until(lambda: bodies(conn)) == ["second"]
    wait_until(lambda: browse(conn) == [])

    send(conn, "third")
    with connect().transaction(force_rollback=True) as receiver:
        assert bodies(receiver.connection) == ["third"]
        send(conn, "fourth")
    wait_until(lambda: browse(conn) == ["fourth"], what="upkeep to drop the older one")


def test_a_second_sender_waits_for_the_first(conn, connect):
    second = connect()
    with conn.transaction():
        send(conn, "first")
        sending = in_background(send, second, "second")
        wait_until_blocked(connect(), second.info.backend_pid, "Lock")
    sending.result(PROMPTLY)
    assert browse(conn) == ["second"]


@pytest.mark.parametrize("destination", ["q", "t"])
def test_a_sender_that_waited_is_the_last(conn, connect, destination):
    """If it gave way, no delivery would follow its commit."""
    conn.execute("SELECT jmsq.subscribe('t', 'all'), jmsq.subscribe('t', 'latest')")
    conn.execute("SELECT jmsq.configure('latest', last_value_property => 'doc')")
    queue = {"q": "q", "t": "latest"}[destination]
    second, once = connect(), ", dedupe_key => 'k'"
    with second.transaction():
        with conn.transaction():
            send(conn, "first", queue=destination)
            sending = in_background(send, second, "waited", "a", once, destination)
            wait_until_blocked(connect(), second.info.backend_pid, "Lock")
            overtaking = send(conn, "overtook", queue=destination)
        id = sending.result(PROMPTLY)
        assert id > overtaking and bodies(conn, queue) == []
    assert send(conn, "again", options=once, queue=destination) == id
    assert scalar(conn, "SELECT count(*) FROM jmsq.dedupe") == 1
    if destination == "t":
        assert scalar(conn, "SELECT id FROM jmsq.browse('all') WHERE body = 'waited'") == id
    assert column(conn, "SELECT id FROM jmsq.receive(%s, max_messages => 9)", [queue]) == [id]


def test_a_publish_and_an_amend_on_a_topic_do_not_deadlock(conn, connect):
    for name, durable in ("a", False), ("b", True), ("c", False), ("d", True):
        conn.execute("SELECT jmsq.subscribe('t', %s, durable => %s)", [name, durable])
        conn.execute("SELECT jmsq.configure(%s, last_value_property => 'doc')", [name])
    ids = [send(conn, "m", queue="t")]
    publisher = connect()
    publishing = in_background(
        lambda: ids.extend(send(publisher, "m", queue="t") for _ in range(500))
    )
    while not publishing.done():
        conn.execute("SELECT jmsq.amend('t', %s, 'mended')", [ids[-1]])
    publishing.result()
    for name in "abcd":
        left = column(conn, "SELECT id FROM jmsq.receive(%s, max_messages => 9)", [name])
        assert left == ids[-1:]


@pytest.mark.parametrize("redrives_first", [False, True])
def test_a_redriven_dead_letter_gives_way_to_a_later_value(conn, redrives_first):
    send(conn, "stale")
    conn.execute("SELECT jmsq.reject(%s)", [lease(conn)])
    steps = [lambda: send(conn, "fresh"), lambda: conn.execute("SELECT jmsq.redrive('q.DLQ')")]
    for step in reversed(steps) if redrives_first else steps:
        step()
    assert bodies(conn) == ["fresh"]


def test_of_concurrent_sends_the_highest_id_stays(conn, connect):
    def run(client):
        return [(doc, send(client, "m", doc)) for doc in "abc" * 40]

    with ThreadPoolExecutor(6) as pool:
        sent = sum(pool.map(run, [connect() for _ in range(6)]), [])
    highest = [max(id for doc, id in sent if doc == wanted) for wanted in "abc"]
    assert column(conn, "SELECT id FROM jmsq.browse('q') ORDER BY id") == sorted(highest)


def test_it_covers_messages_sent_while_it_is_on(conn):
    send(conn, "before", queue="r")
    conn.execute("SELECT jmsq.configure('r', last_value_property => 'doc')")
    send(conn, "replaced", queue="r")
    send(conn, "during", queue="r")
    conn.execute("SELECT jmsq.configure('r', last_value_property => '')")
    send(conn, "after", queue="r")
    assert bodies(conn, "r") == ["before", "during", "after"]


def test_each_subscription_has_its_own_setting(conn):
    conn.execute("SELECT jmsq.subscribe('t', 'all'), jmsq.subscribe('t', 'latest')")
    conn.execute("SELECT jmsq.configure('latest', last_value_property => 'doc')")
    for body in "12":
        send(conn, body, queue="t")
    assert (bodies(conn, "all"), bodies(conn, "latest")) == (["1", "2"], ["2"])


def test_a_full_queue_still_takes_a_replacement(conn):
    conn.execute("SELECT jmsq.configure('q', max_length => 1)")
    send(conn, "old")
    send(conn, "new")
    assert browse(conn) == ["new"]


def test_replacing_the_front_of_a_group_does_not_block_it(conn):
    send(conn, "a1", options=", group_id => 'g'")
    send(conn, "b1", "b", ", group_id => 'g'")
    assert column(conn, "SELECT body FROM jmsq.receive('q', selector => $$doc = 'b'$$)") == []
    send(conn, "a2", options=", group_id => 'g'")
    assert bodies(conn) == ["b1", "a2"]


def test_a_send_costs_the_same_after_many_replacements_under_an_old_snapshot(conn, connect):
    connect().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    one = """jmsq.send('q', 'm', properties => '{"doc": "a"}')"""
    costs = []
    for count in 200, 2000:
        conn.execute(f"SELECT count({one}) FROM generate_series(1, {count})")
        costs.append(min(buffers_touched(conn, f"SELECT {one}") for _ in range(3)))
    assert costs[1] <= min(costs[0] + 6, 30)
