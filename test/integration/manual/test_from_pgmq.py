"""What docs/from-pgmq.md says of calls that look alike, and its statement that moves a backlog."""

import re

import pytest

from helpers.support import REPOSITORY, column, raises_sqlstate, rows, scalar

PAGE = (REPOSITORY / "docs/from-pgmq.md").read_text()
MOVE = re.search(r"^WITH moved .*?;$", PAGE, re.M | re.S)[0]


@pytest.fixture
def backlog(conn):
    """A table with the columns of a pgmq queue, whose rows do not lie in the order of their ids."""
    conn.execute("CREATE SCHEMA pgmq")
    conn.execute(
        """CREATE TABLE pgmq.q_orders AS
           SELECT n::bigint AS msg_id, 0 AS read_ct, now() AS enqueued_at,
                  now() - n * interval '1 s' AS vt, jsonb_build_object('n', n) AS message,
                  NULL::jsonb AS headers
             FROM generate_series(300, 1, -1) n"""
    )


def test_the_backlog_moves_once_and_in_order(conn, backlog):
    assert [scalar(conn, MOVE), scalar(conn, MOVE)] == [300, 0]
    moved = column(conn, "SELECT body::jsonb FROM jmsq.receive('orders', max_messages => 1000)")
    assert moved == [{"n": n} for n in range(1, 301)]


def test_delays_headers_and_odd_bodies_move_too(conn, backlog):
    conn.execute(
        """DELETE FROM pgmq.q_orders WHERE msg_id > 3;
           UPDATE pgmq.q_orders SET message = NULL, headers = 'null' WHERE msg_id = 1;
           UPDATE pgmq.q_orders SET message = '"s"', headers = '{"trace-id": 7, "via": ["a"]}'
            WHERE msg_id = 2;
           UPDATE pgmq.q_orders SET vt = '2999-01-01' WHERE msg_id = 3"""
    )
    conn.execute(MOVE)
    moved = """SELECT body, properties, deliver_at = '2999-01-01'
                 FROM jmsq.browse('orders', state => 'all') ORDER BY id"""
    assert rows(conn, moved) == [
        (None, {}, False),
        ('"s"', {"trace-id": 7, "via": '["a"]'}, False),
        ('{"n": 3}', {}, True),
    ]


def test_a_move_that_fails_moves_nothing(conn, backlog):
    conn.execute("SELECT jmsq.configure('orders', max_length => 100)")
    with raises_sqlstate("JQ006"):
        conn.execute(MOVE)
    assert scalar(conn, "SELECT count(*) FROM pgmq.q_orders") == 300
    assert rows(conn, "SELECT id FROM jmsq.browse('orders')") == []


def test_positional_arguments_mean_something_else(conn):
    conn.execute("""SELECT jmsq.send('q', '{"a": 1}', 5)""")
    received = rows(conn, "SELECT priority, body_type, receipt FROM jmsq.receive('q', 30)")
    assert received == [(5, "text", None)]
    assert rows(conn, "SELECT id FROM jmsq.browse('q', state => 'all')") == []


def test_each_call_in_the_table_resolves(conn):
    table = PAGE[PAGE.index("## Calls\n"):PAGE.index("## What else")]
    calls = re.findall(r"^\|.*\| `(\w+\(.*?\))`", table, re.M)
    assert len(calls) > 15
    for call in calls:
        conn.execute(
            f"""EXPLAIN SELECT jmsq.{call}
                  FROM (SELECT jsonb '1' body, jsonb '{{}}' headers, ARRAY[jsonb '1'] bodies,
                               text '' receipt, bigint '1' id) given"""
        )
