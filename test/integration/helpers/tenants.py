"""Sends to, and receives from, a queue "q" whose property "tenant" names the tenants."""

import json

from helpers.support import buffers_touched, column

LEASED = ", lease_ms => 3600000"


def make_fair(conn, settings=""):
    conn.execute(f"SELECT jmsq.configure('q', tenant_property => 'tenant' {settings})")


def send(conn, tenant, count=1, options="", body=None):
    """The body of each message is by default the tenant's name."""
    conn.execute(
        "SELECT count(*) FROM jmsq.send_batch('q', array_fill(%s::text, ARRAY[%s::int]),"
        f" properties => %s {options})",
        [body or str(tenant), count, json.dumps({"tenant": tenant})],
    )


def send_to_each(conn, tenants, count, options=""):
    """The tenants are 1, 2 and so on, which the options can use as t."""
    conn.execute(
        f"""SELECT count(*) FROM generate_series(1, %s::int) t,
                   jmsq.send_batch('q', array_fill(t::text, ARRAY[%s::int]),
                                   properties => jsonb_build_object('tenant', t) {options})""",
        [tenants, count],
    )


def take(conn, count=1, options=""):
    return column(conn, f"SELECT body FROM jmsq.receive('q', max_messages => {count} {options})")


def cost_of_one(conn, options=""):
    """The buffers of a receive, which must get a message."""
    return buffers_touched(conn, f"SELECT 1 / count(*) FROM jmsq.receive('q' {options})")


def receive_cost(conn, options=""):
    return sum([cost_of_one(conn, options) for _ in range(42)][2:]) / 40
