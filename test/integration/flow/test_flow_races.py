"""Orders of events among the features of 1.1 that few random runs reach."""

import json
from contextlib import ExitStack

import pytest

from helpers.integrity import ORPHANS
from helpers.support import (
    buffers_touched,
    column,
    execute_in_background,
    scalar,
    wait_until,
    wait_until_blocked,
)

HOUR_MS = 3_600_000
LARGE = "repeat('large', 1000)"


def send(conn, body, arguments="", **properties):
    query = f"SELECT jmsq.send('q', %s::text, properties => %s {arguments})"
    return scalar(conn, query, [body, json.dumps(properties)])


def receive(conn, arguments=""):
    return column(conn, f"SELECT body FROM jmsq.receive('q' {arguments})")


@pytest.fixture
def workerless(make_cluster):
    """A connection to a server with no worker, which would hide what the calls leave undone."""
    with make_cluster({"max_worker_processes": 0}).connect() as conn:
        yield conn


# Tenants


@pytest.fixture
def fair(conn):
    conn.execute("SELECT jmsq.configure('q', tenant_property => 'tenant')")


@pytest.mark.parametrize("tenant", ["ann", None])
def test_a_tenants_turn_at_one_priority_gives_no_message_of_a_lower_one(conn, fair, tenant):
    send(conn, "first", ", priority => 9", tenant=tenant)
    assert receive(conn) == ["first"]
    send(conn, "low", ", priority => 0", tenant=tenant)
    send(conn, "usual", tenant="bob")
    assert receive(conn, ", max_messages => 2") == ["usual", "low"]


def test_a_consumer_of_one_tenant_does_not_make_the_others_lose_their_turns(conn, fair):
    tenants = ["ann", "bob", "cy", "di"]
    for tenant in tenants * 8:
        send(conn, tenant, tenant=tenant)
    served = []
    for _ in tenants:
        assert receive(conn, ", selector => $$tenant = 'ann'$$") == ["ann"]
        served += receive(conn)
    assert sorted(served) == tenants


def test_a_batch_goes_on_with_a_group_whose_next_message_is_another_tenants(conn, fair):
    send(conn, "front", ", group_id => 'g', priority => 1", tenant="ann")
    send(conn, "behind", ", group_id => 'g', priority => 9", tenant="bob")
    assert receive(conn, ", max_messages => 5") == ["front", "behind"]


# Last values


@pytest.fixture
def latest(workerless):
    workerless.execute("SELECT jmsq.configure('q', last_value_property => 'document')")
    return workerless


def test_a_send_replaces_a_message_that_lies_behind_many_rolled_back_ones(latest):
    send(latest, "old", document=1)
    latest.execute("BEGIN")
    for _ in range(30):
        send(latest, "rolled back", document=1)
    latest.execute("ROLLBACK")
    send(latest, "new", document=1)
    assert column(latest, "SELECT body FROM jmsq.browse('q')") == ["new"]


def test_a_retry_does_not_follow_the_later_value_that_it_waited_with(latest):
    old = send(latest, "old", document=1)
    receipt = scalar(latest, "SELECT receipt FROM jmsq.receive('q', lease_ms => %s)", [HOUR_MS])
    send(latest, "new", document=1)
    latest.execute("SELECT jmsq.release(%s, %s)", [receipt, HOUR_MS])
    assert scalar(latest, "SELECT count(*) FROM jmsq.explain('q', %s)", [old]) == 0
    assert receive(latest) == ["new"]
    latest.execute("SELECT jmsq.reschedule('q', %s, 0)", [old])
    assert receive(latest) == []


def test_a_replaced_message_takes_no_slot_from_its_successor(latest):
    latest.execute("SELECT jmsq.configure('q', max_in_flight => 1)")
    send(latest, "old", document=1)
    receipt = scalar(latest, "SELECT receipt FROM jmsq.receive('q', lease_ms => %s)", [HOUR_MS])
    send(latest, "new", document=1)
    latest.execute("SELECT jmsq.release(%s)", [receipt])
    assert receive(latest) == ["new"]


# Edits


@pytest.mark.parametrize("edit", [f"reschedule('q', %s, {HOUR_MS})", "amend('q', %s, 'new'::text)"])
def test_an_edit_does_not_put_off_the_end_of_a_message_with_no_attempt_left(workerless, edit):
    conn = workerless
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 1, redelivery_delay_ms => 60000)")
    id = send(conn, "spent")
    conn.execute("BEGIN; SELECT jmsq.receive('q'); ROLLBACK")
    conn.execute(f"SELECT jmsq.{edit}", [id])
    conn.execute("SELECT jmsq.maintain()")
    assert column(conn, "SELECT id FROM jmsq.browse('q.DLQ')") == [id]


# Shared bodies


@pytest.fixture
def topic(conn):
    for name in ("a", "b"):
        conn.execute("SELECT jmsq.subscribe('t', %s, durable => true)", [name])


def publish_and_cancel(conn):
    id = scalar(conn, f"SELECT jmsq.publish('t', {LARGE})")
    assert column(conn, "SELECT id FROM jmsq.stored_body WHERE id = %s", [id]) == [id]
    assert scalar(conn, "SELECT jmsq.cancel('t', %s)", [id])


def wait_for_no_orphans(conn):
    wait_until(lambda: column(conn, ORPHANS) == [], what="the worker to delete the bodies")


def test_a_body_goes_whose_copies_went_before_its_publisher_committed(conn, connect, topic):
    publish_and_cancel(conn)
    wait_for_no_orphans(conn)

    publisher = connect()
    publisher.execute("BEGIN")
    publish_and_cancel(publisher)
    publish_and_cancel(conn)
    wait_for_no_orphans(conn)
    publisher.execute("COMMIT")
    wait_for_no_orphans(conn)


# Limits


def test_a_limit_that_is_set_in_the_middle_of_a_batch_counts_all_of_it(conn, connect):
    conn.execute("SELECT jmsq.subscribe('t', 'q'), jmsq.subscribe('t', 'other')")
    for body, priority in [("'a'", 9), ("'b'", 5), (LARGE, 1)]:
        conn.execute(f"SELECT jmsq.publish('t', {body}, priority => {priority})")
    receiver = connect()
    with connect().transaction() as blocker:
        # The third message's body is shared, so the receive stops after the first two.
        blocker.connection.execute("LOCK jmsq.stored_body")
        batch = f"SELECT count(*) FROM jmsq.receive('q', lease_ms => {HOUR_MS}, max_messages => 3)"
        taken = execute_in_background(receiver, batch)
        wait_until_blocked(conn, receiver.info.backend_pid, on="Lock")
        conn.execute("SELECT jmsq.configure('q', max_in_flight => 3)")
    assert taken.result(60) == [(3,)]
    conn.execute("SELECT jmsq.publish('t', 'fourth')")
    assert receive(conn, f", lease_ms => {HOUR_MS}") == []


# Hints


def test_a_scan_that_began_earlier_does_not_undo_what_a_later_one_learned(make_cluster):
    cluster = make_cluster({"max_worker_processes": 0, "autovacuum": "off"})
    with ExitStack() as stack:
        conn, blocker, early, late = (stack.enter_context(cluster.connect()) for _ in range(4))
        conn.execute("SELECT jmsq.subscribe('t', 'q'), jmsq.subscribe('t', 'other')")
        conn.execute(f"SELECT jmsq.publish('t', {LARGE})")
        conn.execute("SELECT count(jmsq.publish('t', n)) FROM generate_series(1, 3000) n")

        # The first message's body is shared, so both receives stop there.
        blocker.execute("BEGIN; LOCK jmsq.stored_body")
        batches = []
        for receiver, most in (early, 1), (late, 9999):
            batch = f"SELECT count(*) FROM jmsq.receive('q', max_messages => {most})"
            batches.append(execute_in_background(receiver, batch))
            wait_until_blocked(conn, receiver.info.backend_pid, on="Lock")
        blocker.execute("COMMIT")
        assert [batch.result(60) for batch in batches] == [[(1,)], [(3000,)]]
        assert buffers_touched(late, "SELECT * FROM jmsq.receive('q')") <= 30
