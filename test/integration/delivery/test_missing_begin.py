"""A transacted receive without BEGIN is refused, however much the server takes it for a block."""

from contextlib import suppress

import psycopg
import pytest
from psycopg.pq import ExecStatus

from helpers.support import raises_sqlstate, rows

pytestmark = pytest.mark.each_version

RECEIVE = "SELECT body FROM jmsq.receive('q', ack_mode => 'transacted')"
NESTED = f"""DO $$ DECLARE b text; BEGIN {RECEIVE} INTO b;
             EXCEPTION WHEN division_by_zero THEN END $$"""


def pipeline(conn):
    """Through libpq, since psycopg's pipeline loses an error that the commit raises."""
    libpq, failure = conn.pgconn, None
    libpq.enter_pipeline_mode()
    for statement in "SELECT 1", RECEIVE:
        libpq.send_query_params(statement.encode(), None)
    libpq.pipeline_sync()
    while (result := libpq.get_result()) is None or result.status != ExecStatus.PIPELINE_SYNC:
        if result is not None and result.status == ExecStatus.FATAL_ERROR:
            failure = psycopg.errors.error_from_result(result)
    libpq.exit_pipeline_mode()
    if failure:
        raise failure


FORMS = {
    "exception block": lambda conn: conn.execute(NESTED),
    "last of a string": lambda conn: conn.execute(f"SELECT 1; {RECEIVE}"),
    "first of a string": lambda conn: conn.execute(f"{RECEIVE}; SELECT 1"),
    "pipeline": pipeline,
}

PASTS = {
    "first call": [],
    "later call": ["SELECT jmsq.channel('q')"],
    "refused chain": ["SELECT jmsq.channel('q')", "COMMIT AND CHAIN"],
    "failed chain": ["BEGIN", "SELECT jmsq.channel('q')", "SELECT 1 / 0", "ROLLBACK AND CHAIN"]
    + ["SELECT 1 / 0", "ROLLBACK"],
}


def connection_after(connect, past):
    conn = connect()
    for statement in PASTS[past]:
        with suppress(psycopg.errors.DivisionByZero, psycopg.errors.NoActiveSqlTransaction):
            conn.execute(statement)
    return conn


@pytest.mark.parametrize("past", PASTS)
def test_the_message_stays_until_a_receive_follows_begin(conn, connect, past):
    waiting = "SELECT body, delivery_count FROM jmsq.browse('q')"
    for form in FORMS.values():
        conn.execute("SELECT jmsq.send('q', 'x')")
        refused = connection_after(connect, past)
        with raises_sqlstate("JQ005", "needs a transaction block"):
            form(refused)
        assert rows(conn, waiting) in [[("x", 0)]] + [[("x", 1)]] * (past != "later call")
        refused.execute("SELECT jmsq.send('other', 'the next transaction commits')")

        allowed = connection_after(connect, past)
        allowed.execute("BEGIN")
        form(allowed)
        allowed.execute("COMMIT")
        assert rows(conn, waiting) == []


def test_a_chain_counts_if_its_commit_loads_the_library(conn, connect):
    conn.execute("""
        CREATE TABLE orders (id int);
        CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN PERFORM jmsq.send('q', 'x'); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER announce AFTER INSERT ON orders INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION announce()""")
    fresh = connect()
    for statement in ["BEGIN", "INSERT INTO orders VALUES (1)", "COMMIT AND CHAIN"]:
        fresh.execute(statement)
    assert rows(fresh, RECEIVE) == [("x",)]
    fresh.execute("COMMIT")
    assert rows(conn, "SELECT body FROM jmsq.browse('q')") == []
