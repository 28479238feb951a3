"""set_selector keeps the backlog, and replace => true drops nothing else."""

import pytest

from helpers.support import (
    column,
    execute_in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until_blocked,
)

# One that is not durable shows no dead-letter queue.
SETTINGS = """SELECT setting, value FROM jmsq.settings
               WHERE destination = 's' AND setting <> 'dead_letter_queue' ORDER BY 1"""


def publish(conn, body, topic="t"):
    query = "SELECT jmsq.publish(%s, %s::text, properties => jsonb_build_object('kind', %s::text))"
    conn.execute(query, [topic, body, body])


def backlog(conn):
    return column(conn, "SELECT body FROM jmsq.browse('s')")


@pytest.mark.parametrize("change", ["'t', 's', selector => 'TRUE'", "'u', 's'", "'*', 's', false"])
def test_replacing_drops_only_the_backlog(conn, change):
    conn.execute(
        """SELECT jmsq.subscribe('t', 's');
           SELECT jmsq.configure('s', max_deliveries => 3, redelivery_delay_ms => 70,
                      max_length => 9, retention_ms => 60000, max_in_flight => 5, rate => 900,
                      tenant_property => 'kind', tenant_max_in_flight => 4, expiry_queue => 'late');
           SELECT jmsq.configure_tenant('s', 'a', max_in_flight => 1)"""
    )
    publish(conn, "done")
    conn.execute("SELECT jmsq.receive('s'), jmsq.pause('s')")
    publish(conn, "old")
    before = rows(conn, SETTINGS)

    conn.execute(f"SELECT jmsq.subscribe({change}, replace => true)")
    assert rows(conn, SETTINGS) == before and backlog(conn) == []
    assert ("acknowledged", "done") in rows(conn, "SELECT event, body FROM jmsq.history('s')")
    for _ in range(2):
        publish(conn, "a", "u" if "'u'" in change else "t")
    take = "SELECT body FROM jmsq.receive('s', lease_ms => 60000, max_messages => 9)"
    assert column(conn, take) == []
    conn.execute("SELECT jmsq.resume('s')")
    assert column(conn, take) == ["a"]


def test_set_selector_keeps_the_backlog_the_settings_and_the_consumers(conn, connect):
    conn.execute("SELECT jmsq.subscribe('t', 's', selector => $$kind = 'a'$$)")
    conn.execute("SELECT jmsq.configure('s', max_deliveries => 3)")
    before = rows(conn, SETTINGS)
    publisher, consumer = connect(), connect()
    publish(publisher, "a")
    receive = "SELECT jmsq.receive_body('s', 60000, $$kind = 'b'$$)"
    waiting = execute_in_background(consumer, receive)
    wait_until_blocked(conn, consumer.info.backend_pid)

    with conn.transaction(force_rollback=True):
        assert scalar(conn, "SELECT jmsq.set_selector('s', 'FALSE')")
    assert scalar(conn, "SELECT jmsq.set_selector('s', $$kind = 'b'$$)")
    assert not scalar(conn, "SELECT jmsq.set_selector('s', $$ kind='b' $$)")
    for body in "ab":
        publish(publisher, body)
    assert waiting.result(60) == [("b",)]
    assert backlog(conn) == ["a"] and rows(conn, SETTINGS) == before

    assert scalar(conn, "SELECT jmsq.set_selector('s', NULL)")
    assert not scalar(conn, "SELECT jmsq.set_selector('s', ' ')")
    publish(publisher, "c")
    assert backlog(conn) == ["a", "c"]
    conn.execute("SELECT jmsq.subscribe('t', 's')")


def test_set_selector_refuses_bad_input(conn):
    conn.execute("SELECT jmsq.subscribe('t', 's'), jmsq.create_queue('q')")
    for arguments, sqlstate in [
        ("'s', 'a != 1'", "JQ002"),
        ("'q', 'TRUE'", "JQ001"),
        ("'t', 'TRUE'", "JQ001"),
        ("'unknown', 'TRUE'", "JQ001"),
        ("NULL, 'TRUE'", "22023"),
    ]:
        with raises_sqlstate(sqlstate):
            conn.execute(f"SELECT jmsq.set_selector({arguments})")
