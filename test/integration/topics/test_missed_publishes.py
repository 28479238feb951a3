"""health() names a subscription that misses publishes, until the cause is mended."""

import pytest

from helpers.handlers import finding
from helpers.support import scalar


def remedy(conn, subject):
    return scalar(conn, "SELECT remedy FROM jmsq.health() WHERE subject = %s", [subject])


def test_for_lack_of_a_right(conn, connect, make_role):
    role = make_role()
    conn.execute("SELECT jmsq.publish('shop.earlier', 'x')")
    conn.execute("SELECT jmsq.grant(p, %s, 'receive') FROM unnest('{s,shop.a}'::text[]) p", [role])
    user = connect(user=role)
    user.execute("SELECT jmsq.subscribe('shop.*', 's')")
    conn.execute("SELECT jmsq.publish('shop.a', 'x'), jmsq.publish('other', 'x')")
    assert finding(conn, "s") == ""

    conn.execute("SELECT jmsq.drop('shop.earlier'), jmsq.publish('shop.b', 'x')")
    assert "missed publishes to 'shop.b'" in finding(conn, "s")
    assert "missed publishes to a topic" in finding(user, "s")
    assert "jmsq.grant(" not in remedy(user, "s")
    assert f"jmsq.grant('shop.b', '{role}', 'receive')" in remedy(conn, "s")
    conn.execute("SELECT jmsq.grant('shop.b', %s, 'receive')", [role])
    assert finding(conn, "s") == ""


@pytest.mark.parametrize(
    "selector", ["priority > 4", "'region' = 'EU'", "JMSDeliveryMode = 2", "Region = 'EU'"]
)
def test_through_a_slip_in_its_selector(conn, connect, make_role, selector):
    conn.execute("SELECT jmsq.subscribe('t', 's', selector => %s)", [selector])
    assert finding(conn, "s") == ""
    conn.execute("""SELECT jmsq.publish('t', 'x', 9, properties => '{"region": "EU"}')""")
    assert "slip in its selector: " in finding(conn, "s")
    assert "jmsq.set_selector('s'" in remedy(conn, "s")
    monitor = connect(user=make_role(options="IN ROLE pg_monitor"))
    assert finding(monitor, "s").endswith("slip in its selector.")
    conn.execute("SELECT jmsq.set_selector('s', 'JMSPriority > 4')")
    assert finding(conn, "s") == ""


def test_a_selector_that_filters_as_meant_is_no_finding(conn):
    conn.execute("SELECT jmsq.subscribe('t', 'own', selector => 'priority > 4')")
    conn.execute("SELECT jmsq.subscribe('t', 'plain', selector => 'total > 4')")
    for properties in ("{}", '{"priority": 1}', '{"Total": 1}', '{"Total": 9, "total": 1}'):
        conn.execute("SELECT jmsq.publish('t', 'x', properties => %s)", [properties])
    assert finding(conn, "own") == finding(conn, "plain") == ""


def test_because_its_pattern_matches_a_queue(conn):
    conn.execute(
        """SELECT jmsq.subscribe('shop.#', 's'), jmsq.send('shop.paid', 'x'), jmsq.send('q', 'x');
           SELECT jmsq.configure('shop.work', expiry_queue => 'shop.late');
           SELECT jmsq.create_queue('shop.late'), jmsq.send('shop.work', 'x');
           SELECT jmsq.receive('shop.work')"""
    )
    assert "subscription 's' gets none" in finding(conn, "shop.paid")
    assert "jmsq.create_topic('shop.paid')" in remedy(conn, "shop.paid")
    assert [finding(conn, name) for name in ("q", "shop.work", "shop.late")] == [""] * 3
