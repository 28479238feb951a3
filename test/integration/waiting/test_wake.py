"""jmsq.wake ends a wait from another connection."""

import pytest

from helpers.consumers import PROMPTLY, start_waiting
from helpers.support import raises_sqlstate, scalar


def wake(conn, name):
    return scalar(conn, "SELECT jmsq.wake(%s)", [name])


@pytest.mark.parametrize("queues", [0, 1, 2, 40])
def test_a_wake_ends_only_the_waits_that_have_its_name(conn, connect, make_role, queues):
    def wait_with(name):
        names = ", ".join([name, *(f"q{n}" for n in range(queues))])
        return start_waiting(conn, connect(), f"CALL jmsq.wait('{{{names}}}')")

    first, second, other = map(wait_with, ["jmsq.wake.a", "jmsq.wake.a", "jmsq.wake.b"])
    assert wake(connect(user=make_role()), "jmsq.wake.a")
    assert first.result(PROMPTLY) == second.result(PROMPTLY) == [("jmsq.wake.a",)]
    assert not wake(conn, "jmsq.wake.a")
    assert not other.done()
    assert wake(conn, "jmsq.wake.b")
    assert other.result(PROMPTLY) == [("jmsq.wake.b",)]


def test_a_wake_is_not_kept_and_stays_in_its_database(conn, connect, make_database):
    waiter = connect()
    for _ in range(2):
        waiting = start_waiting(conn, waiter, "CALL jmsq.wait('{jmsq.wake.a, q}')")
        assert wake(conn, "jmsq.wake.a")
        assert waiting.result(PROMPTLY) == [("jmsq.wake.a",)]
        assert not wake(conn, "jmsq.wake.a")

    waiting = start_waiting(conn, waiter, "CALL jmsq.wait('{jmsq.wake.a, q}')")
    assert not wake(connect(make_database()), "jmsq.wake.a")
    conn.execute("SELECT jmsq.send('q', 'x')")
    assert waiting.result(PROMPTLY) == [("q",)]


def test_a_wait_has_one_wake_name_and_a_queue_is_none(conn):
    with raises_sqlstate("22023", "not a wake name", "jmsq.wake."):
        wake(conn, "orders")
    with raises_sqlstate("22023", "more than one wake name"):
        conn.execute("CALL jmsq.wait('{jmsq.wake.a, jmsq.wake.b}', 0)")
    with raises_sqlstate("JQ001"):
        conn.execute("SELECT jmsq.send('jmsq.wake.a', 'x')")
