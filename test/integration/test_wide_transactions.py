"""A transaction that uses very many destinations takes one lock on all of them."""

from helpers.support import column, execute_in_background, raises_sqlstate, wait_until_blocked

SEND_WIDELY = "SELECT count(jmsq.send('q' || n, 'x')) FROM generate_series(1, 100) n"


def test_a_drop_behind_a_waiting_sender_sleeps_where_timeouts_reach_it(conn, connect):
    first, sender = connect(), connect()
    pid = sender.info.backend_pid
    conn.execute("SELECT jmsq.create_queue('a'), jmsq.create_queue('b')")
    conn.execute("SET lock_timeout = '100ms'; SET statement_timeout = '20s'")

    with first.transaction():
        first.execute("SELECT jmsq.drop('a')")
        sent = execute_in_background(sender, SEND_WIDELY)
        wait_until_blocked(conn, pid, on="Lock")
        with raises_sqlstate("55P03"):
            conn.execute("SELECT jmsq.drop('b')")

    sent.result(30)
    conn.execute("RESET lock_timeout")
    assert column(conn, "SELECT jmsq.drop('b')") == [True]
