"""One tenant can be paused, and jmsq.tenant_settings shows what is special about each."""

import pytest

from helpers.consumers import PROMPTLY, lease, start_waiting
from helpers.support import (
    execute_in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until_blocked,
)
from helpers.tenants import make_fair, send, take

SETTINGS = "SELECT * FROM jmsq.tenant_settings ORDER BY tenant"


def pause(conn, tenant):
    return scalar(conn, "SELECT jmsq.pause_tenant('q', %s)", [tenant])


def resume(conn, tenant):
    return scalar(conn, "SELECT jmsq.resume_tenant('q', %s)", [tenant])


@pytest.mark.parametrize("tenant", ["it's", None])
def test_a_paused_tenants_messages_wait_and_the_others_go(conn, tenant):
    make_fair(conn)
    send(conn, tenant, 2, ", correlation_id => 'x'")
    receipt = lease(conn)
    assert [pause(conn, tenant), pause(conn, tenant)] == [True, False]
    conn.execute("SELECT jmsq.release(%s)", [receipt])
    send(conn, tenant, options=", priority => 9")
    send(conn, "other")
    for selector in "JMSCorrelationID = 'x'", "JMSMessageID = 'ID:1'", "JMSPriority = 9":
        assert take(conn, 9, f", selector => $${selector}$$") == []
    assert take(conn, 9) == ["other"]
    assert rows(conn, "SELECT state, obstacle FROM jmsq.explain('q', 2)") == [("ready", "paused")]

    [(messages, remedy)] = rows(conn, "SELECT messages, remedy FROM jmsq.diagnose('q')")
    assert (messages, scalar(conn, remedy), resume(conn, tenant)) == (3, True, False)
    assert take(conn, 9) == [str(tenant)] * 3


def test_pausing_and_limits_leave_each_other_alone(conn):
    make_fair(conn, ", tenant_rate => 9")
    conn.execute("SELECT jmsq.configure_tenant('q', 'a', 2)")
    pause(conn, "a"), pause(conn, "b"), pause(conn, None)
    conn.execute("SELECT jmsq.configure_tenant('q', 'b', rate => 0)")
    assert rows(conn, SETTINGS) == [
        ("q", "a", 2, None, True),
        ("q", "b", None, 0, True),
        ("q", None, None, None, True),
    ]
    resume(conn, "a"), resume(conn, None)
    conn.execute("SELECT jmsq.configure_tenant('q', 'b'), jmsq.pause('q'), jmsq.resume('q')")
    assert rows(conn, SETTINGS) == [("q", "a", 2, None, False), ("q", "b", None, None, True)]


@pytest.mark.parametrize("is_prepared", [False, True], ids=["commit", "prepared"])
@pytest.mark.parametrize(
    "hold, free",
    [
        ("pause_tenant('q', 'a')", "resume_tenant('q', 'a')"),
        ("configure('q', tenant_max_in_flight => 1)", "configure_tenant('q', 'a', 2)"),
    ],
    ids=["resume", "first_own_limit"],
)
def test_a_change_takes_effect_at_commit_and_wakes_a_waiter(conn, connect, hold, free, is_prepared):
    make_fair(conn)
    send(conn, "a", 2)
    lease(conn)
    conn.execute(f"SELECT jmsq.{hold}")
    changer = connect()
    changer.execute(f"BEGIN; SELECT jmsq.{free}; ROLLBACK")
    assert take(conn) == []
    changer.execute(f"BEGIN; SELECT jmsq.{free}")
    if is_prepared:
        changer.execute(f"PREPARE TRANSACTION '{conn.info.dbname}'")
    assert take(conn) == []
    waiter = start_waiting(conn, connect(), "SELECT jmsq.receive_body('q', -1)")
    changer.execute(f"COMMIT PREPARED '{conn.info.dbname}'" if is_prepared else "COMMIT")
    assert waiter.result(PROMPTLY) == [("a",)]


def test_a_pause_that_is_not_committed_binds_only_its_own_transaction(conn, connect):
    make_fair(conn)
    send(conn, "a", 3)
    with conn.transaction(force_rollback=True):
        pause(conn, "a")
        assert take(conn) == []
        assert take(connect()) == ["a"]
        with conn.transaction(force_rollback=True):
            resume(conn, "a")
            assert take(conn) == ["a"]
        assert take(conn) == []
    assert take(conn, 9) == ["a"] * 2


def test_a_drop_waits_for_a_change_to_a_tenant_and_takes_it_along(conn, connect):
    make_fair(conn)
    pause(conn, "a")
    dropper = connect()
    with conn.transaction():
        pause(conn, "b"), pause(conn, "c")
        dropped = execute_in_background(dropper, "SELECT jmsq.drop('q')")
        wait_until_blocked(connect(), dropper.info.backend_pid, on="Lock")
    dropped.result(PROMPTLY)
    assert scalar(conn, "SELECT count(*) FROM jmsq.tenant_limit") == 0


def test_only_a_queue_with_tenants_can_pause_one(conn):
    with raises_sqlstate("JQ001"):
        pause(conn, "a")
    conn.execute("SELECT jmsq.create_queue('q')")
    with raises_sqlstate("JQ005", "has no tenants", hint="tenant_property"):
        pause(conn, "a")
    assert resume(conn, "a") is False


@pytest.mark.parametrize("right, sees", [("send", False), ("browse", True), ("manage", True)])
def test_pausing_takes_manage_and_the_view_browse_too(conn, connect, make_role, right, sees):
    make_fair(conn)
    pause(conn, "a")
    role = make_role()
    conn.execute("SELECT jmsq.grant('q', %s, %s)", [role, right])
    user = connect(user=role)
    assert len(rows(user, SETTINGS)) == sees
    for call in pause, resume:
        if right == "manage":
            assert call(user, "b")
        else:
            with raises_sqlstate("42501"):
                call(user, "b")
