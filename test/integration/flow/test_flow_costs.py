"""What limits and tenants cost does not grow with the tenants, the backlog or the limit."""

import random

import pytest

from helpers.consumers import terminate
from helpers.support import SOAK, buffers_touched, column, scalar
from helpers.tenants import (
    LEASED,
    cost_of_one,
    make_fair,
    receive_cost,
    send,
    send_to_each,
    take,
)

pytestmark = pytest.mark.bulky

SCALE = 10 if SOAK else 1
EMPTY = "SELECT * FROM jmsq.receive('q')"


@pytest.fixture
def alone(make_cluster):
    """A scan that overlaps a batch, as the worker's can, leaves that batch to be read once more."""
    with make_cluster({"max_worker_processes": 0, "autovacuum": "off"}).connect() as conn:
        yield conn


def sleep_until_due(conn):
    conn.execute("SELECT pg_sleep(0.05)")


def test_delayed_tenants_cost_nothing_until_they_fall_due(conn):
    make_fair(conn)
    send_to_each(conn, 100_000 * SCALE, 1, ", delay_ms => 3600000 + t")
    assert buffers_touched(conn, EMPTY) < 60

    # One at a time, and among hundreds of others that are due.
    for at_once in [1] * 20 + [600]:
        query = """SELECT count(jmsq.send('q', 'soon', delay_ms => 20,
                                          properties => jsonb_build_object('tenant', t)))
                     FROM unnest(%s::int[]) t"""
        conn.execute(query, [random.sample(range(100_000), at_once)])
        sleep_until_due(conn)
        assert (cost_of_one(conn) if at_once == 1 else receive_cost(conn)) < 60

    # A new selector starts from what a plain receive knows.
    assert take(conn, 600) and take(conn) == []
    new = "SELECT * FROM jmsq.receive('q', selector => 'a = 1')"
    assert buffers_touched(conn, new) < 60
    assert buffers_touched(conn, new) == 0
    for tenant in range(3):
        send(conn, tenant, 1, ", delay_ms => 20")
        sleep_until_due(conn)
        assert cost_of_one(conn, f", selector => 'JMSPriority <> {tenant}'") < 60


@pytest.mark.parametrize("ready", [0, 3])
def test_new_selectors_need_no_plain_receive_among_delayed_tenants(make_cluster, ready):
    server = make_cluster({"max_worker_processes": 0})
    with server.connect() as conn:
        make_fair(conn)
        send_to_each(conn, 20_000 * SCALE, 1, ", delay_ms => 3600000 + t")
        for tenant in range(ready):
            send(conn, tenant, 1, f", priority => {4 + tenant % 2}")
    server.restart()

    # Between them, the first few read the tenants once.
    with server.connect() as conn:
        for n in range(ready + 1):
            assert take(conn, 1, f", selector => 'a = {n}'") == []
        for tenant in range(10, 40):
            send(conn, tenant, 1, ", delay_ms => 20")
            sleep_until_due(conn)
            assert cost_of_one(conn, f", selector => 'tenant = {tenant}'") < 60
        assert len(take(conn, 9)) == ready


@pytest.mark.parametrize("options", ["", ", persistent => false", ", priority => t %% 10"])
def test_each_delayed_message_comes_when_it_is_due(conn, options):
    make_fair(conn)
    send_to_each(conn, 1000, 1, f", delay_ms => t / 3 {options}")
    taken = []
    for selector in ["tenant > 500", "TRUE"] * 10_000:
        query = "SELECT id FROM jmsq.browse('q', %s, max_messages => 1000)"
        due = column(conn, query, [selector])
        query = "SELECT id FROM jmsq.receive('q', 0, %s, max_messages => 1000)"
        taken += column(conn, query, [selector])
        assert set(due) <= set(taken)
        if len(taken) == 1000:
            break
    assert len(taken) == 1000


@pytest.mark.parametrize("tenant, limit", [("n::text", "1"), ("'a'", "nullif(n % 3, 0)")])
def test_configuring_tenants_in_one_transaction_is_linear(conn, tenant, limit):
    make_fair(conn)
    query = f"""SELECT count(jmsq.configure_tenant('q', {tenant}, {limit}))
                  FROM generate_series(1, 10000) n"""
    assert buffers_touched(conn, query) < 10_000 * 40


@pytest.mark.parametrize("setting", ["max_in_flight", "tenant_max_in_flight"])
def test_a_receive_at_a_high_limit_counts_only_what_has_changed(conn, setting):
    limit = 50_000 * SCALE
    make_fair(conn, f", {setting} => {limit}")
    receipts = []
    for _ in range(SCALE):
        send(conn, "a", 50_100)
        query = f"SELECT receipt FROM jmsq.receive('q', max_messages => 50000 {LEASED})"
        receipts += column(conn, query)
    assert len(receipts) == limit and take(conn) == []
    assert buffers_touched(conn, EMPTY) < 20

    costs = []
    for receipt in receipts[:20] + random.sample(receipts[20:], 20):
        conn.execute("SELECT jmsq.ack(%s)", [receipt])
        costs.append(cost_of_one(conn, LEASED) + buffers_touched(conn, EMPTY))
        assert take(conn) == []
    assert sum(costs) / len(costs) < 80


@pytest.mark.parametrize(
    "setting, room, options",
    [
        ("max_in_flight", 0, LEASED),
        ("max_in_flight", 2, ", ack_mode => 'client'"),
        ("tenant_max_in_flight", 0, ", ack_mode => 'client'"),
        ("tenant_max_in_flight", 2, LEASED),
    ],
)
def test_the_receives_after_a_large_batch_need_no_warm_up(alone, setting, room, options):
    conn = alone
    if setting == "max_in_flight":
        conn.execute("SELECT jmsq.configure('q', max_in_flight => 50000)")
    else:
        make_fair(conn, f", {setting} => 50000")
    send(conn, "a", 50_100)
    query = f"SELECT receipt FROM jmsq.receive('q', max_messages => {50_000 - room} {options})"
    receipts = column(conn, query)

    costs = [cost_of_one(conn, options) for _ in range(room)]
    for receipt in random.sample(receipts, 3):
        costs.append(buffers_touched(conn, "SELECT 1 / (1 - count(*)) FROM jmsq.receive('q')"))
        conn.execute("SELECT jmsq.ack(%s)", [receipt])
        costs.append(cost_of_one(conn, options))
    print(costs)
    assert max(costs) < 100


def test_the_count_of_small_batches_is_paid_once(alone):
    alone.execute("SELECT jmsq.configure('q', max_in_flight => 50000)")
    send(alone, "a", 50_100)
    query = f"SELECT receipt FROM jmsq.receive('q', max_messages => 200 {LEASED})"
    receipts = [receipt for _ in range(250) for receipt in column(alone, query)]
    assert buffers_touched(alone, EMPTY) < len(receipts) / 25
    for receipt in random.sample(receipts, 20):
        alone.execute("SELECT jmsq.ack(%s)", [receipt])
        assert cost_of_one(alone, LEASED) + buffers_touched(alone, EMPTY) < 60


@pytest.mark.parametrize("hold", ["pause_tenant('q', 'a')", "configure_tenant('q', 'a', 1)"])
def test_a_correlation_selector_does_not_read_a_blocked_tenants_backlog(conn, hold):
    make_fair(conn)
    send(conn, "a", 50_000 * SCALE, ", correlation_id => 'x'")
    take(conn, 1, LEASED)
    conn.execute(f"SELECT jmsq.{hold}")
    send(conn, "b", 50, ", correlation_id => 'x'")
    send(conn, "b", 50, ", correlation_id => 'y'")
    selector = ", selector => $$JMSCorrelationID = 'x'$$"
    assert cost_of_one(conn, selector) < 150
    assert receive_cost(conn, selector) < 60
    assert take(conn, 99, selector) == ["b"] * 7


def test_blocked_tenants_are_not_asked_again_for_what_does_not_concern_them(conn, connect):
    make_fair(conn, ", tenant_max_in_flight => 1")
    send_to_each(conn, 3000 * SCALE, 2)
    holders = [connect() for _ in range(3)]
    for holder in holders * 100:
        assert len(take(holder, 10 * SCALE, ", ack_mode => 'client'")) == 10 * SCALE
    assert take(conn) == take(conn) == []

    for tenant in "7", "8":
        conn.execute("SELECT jmsq.configure_tenant('q', %s, 2)", [tenant])
        assert cost_of_one(conn, LEASED) < 150
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => 1)")
    assert buffers_touched(conn, EMPTY) < 150

    send(conn, "last")
    leaver = connect()
    assert take(leaver, 1, ", ack_mode => 'client'") == ["last"]
    sleep_until_due(conn)
    terminate(conn, leaver)
    assert cost_of_one(conn) < 150

    # What a holder's end does concern is found.
    terminate(conn, holders[0])
    assert len(take(conn, 99_999, LEASED)) == 1000 * SCALE


def test_paused_tenants_cost_the_others_nothing(conn):
    make_fair(conn)
    send_to_each(conn, 3000, 1)
    send(conn, 1, 50_000 * SCALE)
    query = "SELECT bool_and(jmsq.pause_tenant('q', t::text)) FROM generate_series(1, 3000) t"
    assert scalar(conn, query) and take(conn) == []
    assert buffers_touched(conn, EMPTY) == 0
    for tenant in range(20):
        send(conn, f"free {tenant}", 5)
    assert receive_cost(conn) < 20
