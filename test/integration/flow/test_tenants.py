"""The tenants of a queue take turns, and each can have limits of its own."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers.consumers import drain, lease
from helpers.support import SOAK, buffers_touched, column, raises_sqlstate, rows, scalar
from helpers.tenants import LEASED, make_fair, receive_cost, send, send_to_each, take

FLOOD = 1_000_000 if SOAK else 100_000


def test_a_small_tenant_does_not_wait_behind_a_flood(conn):
    make_fair(conn)
    send(conn, "A", FLOOD)
    assert take(conn, 3) == ["A"] * 3
    send(conn, "B")
    assert "B" in take(conn) + take(conn)


@pytest.mark.parametrize("use_hints", ["on", "off"])
def test_each_tenant_is_served_once_before_any_is_served_twice(conn, connect, use_hints):
    make_fair(conn)
    send_to_each(conn, 1000, 3)
    clients = [connect(options=f"-c jmsq.use_hints={use_hints}") for _ in range(4)]
    for _ in range(3):
        with ThreadPoolExecutor(4) as pool:
            shares = pool.map(lambda c: [b for n in [1, 7, 2] * 25 for b in take(c, n)], clients)
            assert sorted(map(int, sum(shares, []))) == list(range(1, 1001))
    assert take(conn) == []


def test_turns_stay_even_under_many_selectors(conn):
    make_fair(conn)
    send_to_each(conn, 4, 100)
    served = {f", selector => 'tenant <> {-n}'": [] for n in range(1, 101)}
    for _ in range(4):
        for selector, tenants in served.items():
            tenants += take(conn, 1, selector)
    assert {tuple(sorted(tenants)) for tenants in served.values()} == {("1", "2", "3", "4")}


def test_priority_comes_first_and_a_tenants_own_order_is_the_usual_one(conn):
    make_fair(conn)
    send(conn, "a", body="a1")
    send(conn, "a", body="a2", options=", persistent => false")
    send(conn, "a", body="a3")
    send(conn, "b", body="b-late", options=", delay_ms => 600000")
    send(conn, "b", body="b1")
    send(conn, "b", body="b2")
    send(conn, "a", body="a-urgent", options=", priority => 9")
    assert take(conn, 100) in (
        ["a-urgent", "a1", "b1", "a2", "b2", "a3"],
        ["a-urgent", "b1", "a1", "b2", "a2", "a3"],
    )


def test_older_messages_and_those_without_the_property_are_one_tenant(conn):
    send(conn, "old", 2)
    make_fair(conn, ", tenant_max_in_flight => 3")
    send(conn, None, 2)
    send(conn, "A", 2)
    assert rows(conn, "SELECT tenant, ready FROM jmsq.tenants('q')") == [("A", 2), (None, 4)]
    taken = take(conn, 100, LEASED)
    assert Counter(taken[:4]) == {"A": 2, "old": 2} and taken[4:] == ["None"]


def test_turning_tenants_off_and_on_loses_nothing(conn):
    make_fair(conn)
    send(conn, "A", 3)
    assert take(conn) == ["A"]
    conn.execute("SELECT jmsq.configure('q', tenant_property => '')")
    send(conn, "B", 2)
    assert take(conn) == ["A"]
    make_fair(conn)
    assert sorted(take(conn, 100)) == ["A", "B", "B"]


def test_groups_can_be_the_tenants(conn):
    conn.execute("SELECT jmsq.configure('q', tenant_property => 'JMSXGroupID')")
    for group in "ab":
        bodies = [f"{group}{n}" for n in range(4)]
        conn.execute("SELECT jmsq.send_batch('q', %s::text[], group_id => %s)", [bodies, group])
    assert [body[1] for body in take(conn, 4)] == list("0011")
    assert sorted(take(conn, 9, LEASED)) == ["a2", "b2"]


def test_a_group_that_spans_tenants_keeps_its_order(conn):
    make_fair(conn)
    for tenant in "ABAB":
        send(conn, tenant, options=", group_id => 'g'")
    assert sum((take(conn) for _ in range(5)), []) == list("ABAB")


def test_selectors_obey_turns_and_limits(conn):
    make_fair(conn, ", tenant_max_in_flight => 2")
    for tenant in "ABC":
        send(conn, tenant, 3, ", correlation_id => 'x'")
    selecting = LEASED + ", selector => $${}$$"
    assert sorted(take(conn, 2, selecting.format("tenant <> 'C'"))) == ["A", "B"]
    assert take(conn, 9, selecting.format("JMSCorrelationID = 'x'")) == ["A", "B", "C", "C"]
    assert take(conn, 9, selecting.format("JMSMessageID = 'ID:9'")) == []


def test_a_tenants_limit_spans_priorities_and_ends_with_an_ack(conn):
    make_fair(conn, ", tenant_max_in_flight => 1")
    send(conn, "A", options=", priority => 9")
    send(conn, "A")
    send(conn, "B", options=", priority => 0")
    receipt = lease(conn)
    assert take(conn, 9) == ["B"]
    explained = rows(conn, "SELECT obstacle, detail FROM jmsq.explain('q', 2)")
    assert explained == [("limit", 'Tenant "A" has reached its tenant_max_in_flight of 1.')]
    conn.execute("SELECT jmsq.ack(%s)", [receipt])
    assert drain(conn) == [("A", 1)]


def test_one_tenant_can_have_limits_of_its_own(conn):
    make_fair(conn, ", tenant_max_in_flight => 2, rate_period_ms => 36000000")
    configure = "SELECT jmsq.configure_tenant('q', %s, %s, %s)"
    for limits in ("free", 0, None), ("tight", 1, None), ("slow", 0, 3), (None, 4, None):
        assert scalar(conn, configure, limits) is True
        assert scalar(conn, configure, limits) is False
    for tenant in "free", "tight", "slow", "usual", None:
        send(conn, tenant, 5)
    taken = take(conn, 100, LEASED)
    assert Counter(taken) == {"free": 5, "tight": 1, "slow": 3, "usual": 2, "None": 4}
    conn.execute(configure, ["tight", None, None])
    assert take(conn, 100) == ["tight"]

    with raises_sqlstate("22023", "rate", hint="Use"):
        conn.execute(configure, ["a", 1, -1])
    conn.execute("SELECT jmsq.drop('q', force => true)")
    assert scalar(conn, "SELECT count(*) FROM jmsq.tenant_limit") == 0


def test_tenants_lists_what_each_has(conn, connect, make_role):
    make_fair(conn)
    send(conn, "it's", 2)
    lease(conn)
    send(conn, 7, options=", delay_ms => 600000")
    listed = rows(conn, "SELECT * FROM jmsq.tenants('q')")
    assert [row[:4] for row in listed] == [("7", 0, 1, 0), ("it's", 1, 0, 1)]
    assert [row[4] is None for row in listed] == [True, False]
    outsider = connect(user=make_role())
    for call in "tenants('q')", "configure_tenant('q', 'a', 1)":
        with raises_sqlstate("42501"):
            outsider.execute(f"SELECT jmsq.{call}")


def test_a_message_that_is_moved_or_amended_gets_its_new_tenant(conn):
    make_fair(conn)
    conn.execute("""SELECT jmsq.send('r', 'm', properties => '{"tenant": "A"}')""")
    conn.execute("SELECT jmsq.move('r', 'q')")
    assert column(conn, "SELECT tenant FROM jmsq.tenants('q')") == ["A"]
    conn.execute("""SELECT jmsq.amend('q', 1, 'n', '{"tenant": "B"}')""")
    assert column(conn, "SELECT tenant FROM jmsq.tenants('q')") == ["B"]
    assert take(conn) == ["n"]


@pytest.mark.parametrize("limit", ["", ", tenant_max_in_flight => 500"], ids=["plain", "limited"])
def test_a_receive_costs_the_same_with_10_tenants_and_with_10000(connect, make_database, limit):
    costs = []
    for tenants in 10, 10_000:
        conn = connect(make_database())
        make_fair(conn, limit)
        send_to_each(conn, tenants, 30_000 // tenants)
        assert len(take(conn, 400, LEASED if not limit else "")) == 400
        costs.append(receive_cost(conn))
    print(costs)
    # A tenant's first turn also counts what it has in flight.
    assert costs[1] <= costs[0] + (5 if limit else 1.5)


@pytest.mark.parametrize(
    "limit", ["tenant_max_in_flight => 1", "tenant_rate => 1, rate_period_ms => 36000000"]
)
@pytest.mark.parametrize("tenants, depth", [(1, FLOOD), (5000, 2)], ids=["deep", "many"])
def test_tenants_at_their_limit_slow_no_other(conn, limit, tenants, depth):
    make_fair(conn, f", {limit}")
    conn.execute("SELECT jmsq.configure_tenant('q', 'free', 0, 0)")
    send_to_each(conn, tenants, depth)
    assert len(take(conn, 100_000, LEASED)) == tenants
    assert take(conn) == []
    assert buffers_touched(conn, "SELECT * FROM jmsq.receive('q')") == 0
    send(conn, "free", 50)
    assert receive_cost(conn) <= 30


def test_a_turn_does_not_read_what_was_consumed_under_an_old_snapshot(conn, connect):
    connect().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    make_fair(conn)
    send_to_each(conn, 3, 4000)
    early = receive_cost(conn)
    assert len(take(conn, 11_000)) == 11_000
    assert receive_cost(conn) <= early + 2
