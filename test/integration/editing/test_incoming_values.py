"""A message that is moved, imported or amended into a last value is a version like any other."""

import json

import pytest

from helpers.consumers import browse, drain, lease
from helpers.support import column, scalar, wait_until

HOUR = 3_600_000
AMEND = "SELECT jmsq.amend('q', %s, properties => %s)"
IMPORT = "SELECT jmsq.restore('q', array_agg(m)) FROM jmsq.browse('other') m"


@pytest.fixture(autouse=True)
def queue(conn):
    conn.execute("SELECT jmsq.configure('q', last_value_property => 'doc')")


def send(conn, body, options="", to="q", doc="a"):
    query = f"SELECT jmsq.send(%s, %s::text, properties => %s {options})"
    return scalar(conn, query, [to, body, json.dumps({"doc": doc})])


def bodies(conn):
    return [body for body, _ in drain(conn, "q")]


def send_elsewhere(conn, body, way):
    """Gives the step that makes the message a version of "a" in q."""
    if way.startswith("amend"):
        id = send(conn, body, doc="b" if way == "amend another" else None)
        return lambda: conn.execute(AMEND, [id, '{"doc": "a"}'])

    settings = {"move keyed": "last_value_property => 'doc'"}.get(way, "dead_letter_queue => 'q'")
    conn.execute(f"SELECT jmsq.configure('other', {settings})")
    send(conn, body, to="other")
    statement = {
        "import": IMPORT,
        "reject": "SELECT jmsq.reject(receipt) FROM jmsq.receive('other', lease_ms => 60000)",
    }.get(way, "SELECT jmsq.move('other', 'q')")
    return lambda: conn.execute(statement)


WAYS = ["move", "move keyed", "reject", "import", "amend none", "amend another"]


@pytest.mark.parametrize("way", WAYS)
def test_it_replaces_an_earlier_one(conn, way):
    send(conn, "old")
    send_elsewhere(conn, "new", way)()
    assert column(conn, "SELECT body FROM jmsq.stored_message WHERE body = 'old'") == []
    assert bodies(conn) == ["new"]


@pytest.mark.parametrize("way", WAYS)
def test_it_supersedes_an_earlier_one_in_flight(conn, way):
    send(conn, "old")
    receipt = lease(conn)
    send_elsewhere(conn, "new", way)()
    assert bodies(conn) == ["new"]
    conn.execute("SELECT jmsq.release(%s)", [receipt])
    assert bodies(conn) == []


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("comes_first", [False, True])
def test_it_gives_way_to_a_later_one(conn, way, comes_first):
    steps = [send_elsewhere(conn, "old", way), lambda: send(conn, "new")]
    for step in steps if comes_first else reversed(steps):
        step()
    assert browse(conn) == bodies(conn) == ["new"]


@pytest.mark.parametrize("way", ["move", "reject", "import"])
def test_it_gives_way_to_a_later_one_that_is_remembered(conn, way):
    conn.execute("SELECT jmsq.configure('q', retention_ms => %s)", [HOUR])
    bring = send_elsewhere(conn, "old", way)
    send(conn, "new")
    assert bodies(conn) == ["new"]
    assert bring().fetchone()[0] in (0, "") and bodies(conn) == []


@pytest.mark.parametrize("way", ["move", "reject", "amend none"])
@pytest.mark.parametrize("is_later", [False, True])
def test_it_waits_for_no_sender_and_the_later_of_the_two_is_delivered(conn, connect, way, is_later):
    with (sender := connect()).transaction():
        if is_later:
            send(sender, "old")
        bring = send_elsewhere(conn, "new" if is_later else "old", way)
        if not is_later:
            send(sender, "new")
        conn.execute("SET lock_timeout = '10s'")
        bring()
    assert browse(conn) == bodies(conn) == ["new"]


def test_the_worker_moves_expired_messages_past_an_open_send(conn, connect):
    conn.execute("SELECT jmsq.configure('other', expiry_queue => 'q')")
    with (sender := connect()).transaction():
        send(sender, "first")
        with conn.transaction():
            for body in "second", "third":
                send(conn, body, ", ttl_ms => 1", "other")
        wait_until(lambda: browse(conn) == ["third"])
    assert bodies(conn) == ["third"]


@pytest.mark.parametrize("statement", ["SELECT jmsq.move('other', 'q')", IMPORT])
def test_of_many_the_last_stays_whatever_their_order_and_one_place_is_enough(conn, statement):
    conn.execute("SELECT jmsq.configure('q', max_length => 1)")
    for body, priority in ("v1", 5), ("v2", 0), ("v3", 4):
        send(conn, body, f", priority => {priority}, group_id => 'g{priority}'", "other")
    assert scalar(conn, statement) == 2 and bodies(conn) == ["v3"]


def test_a_rolled_back_move_replaces_nothing(conn):
    send(conn, "kept")
    bring = send_elsewhere(conn, "undone", "move")
    with conn.transaction(force_rollback=True):
        bring()
    assert bodies(conn) == ["kept"]


def test_it_is_later_than_the_replay_of_an_earlier_one(conn):
    conn.execute("SELECT jmsq.configure('q', retention_ms => %s)", [HOUR])
    send(conn, "old")
    assert bodies(conn) == ["old"]
    bring = send_elsewhere(conn, "new", "move")
    assert scalar(conn, "SELECT jmsq.replay('q', 'q', '-infinity')") == 1
    bring()
    assert bodies(conn) == ["new"]


def test_one_from_before_the_setting_stays_ordinary_while_it_keeps_its_value(conn):
    conn.execute("SELECT jmsq.configure('q', last_value_property => '')")
    id = send(conn, "before")
    conn.execute("SELECT jmsq.configure('q', last_value_property => 'doc')")
    conn.execute("SELECT jmsq.release(%s, reason => 'failed')", [lease(conn)])
    conn.execute(AMEND, [id, '{"doc": "a", "more": 1}'])
    send(conn, "after")
    assert bodies(conn) == ["before", "after"]


@pytest.mark.parametrize("last", ["imported", "sent"])
def test_an_import_that_comes_through_another_queue_keeps_its_age(conn, last):
    for body in sorted(["imported", "sent"], key=last.__eq__):
        send(conn, body, to="q" if body == "sent" else "other")
    conn.execute("SELECT jmsq.restore('staging', array_agg(m)) FROM jmsq.browse('other') m")
    assert scalar(conn, "SELECT jmsq.move('staging', 'q')") == (last == "imported")
    assert drain(conn) == [(last, 1)]


def test_a_replay_of_an_earlier_value_does_not_keep_a_moved_one_out(conn):
    conn.execute("SELECT jmsq.configure('past', retention_ms => %s)", [HOUR])
    send(conn, "earlier", to="past")
    drain(conn, "past")
    send(conn, "later", to="other")
    assert scalar(conn, "SELECT jmsq.replay('past', 'q', now() - interval '1 minute')") == 1
    assert scalar(conn, "SELECT jmsq.move('other', 'q')") == 1
    assert drain(conn) == [("later", 1)]
