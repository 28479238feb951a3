"""Subscriptions, schedules and handlers outlast what happens to their owners."""

import pytest

from helpers.handlers import define, finding
from helpers.owners import assert_jobs_run_as, collects, grant_all_three, owners, set_up
from helpers.schedules import schedule, view_column
from helpers.support import (
    column,
    execute_in_background,
    raises_sqlstate,
    scalar,
    wait_until,
    wait_until_blocked,
)

IN_USE = "2BP01"


@pytest.fixture
def app(conn, connect, make_role):
    """A role that has one of each."""
    role = make_role("app")
    grant_all_three(conn, role)
    set_up(conn, connect(user=role))
    return role


def refusal(conn, statement):
    with pytest.raises(Exception) as caught:
        conn.execute(statement)
    assert caught.value.sqlstate == IN_USE
    return str(caught.value)


def test_dropping_an_owner_is_refused_with_the_names(conn, app):
    for statement in (f"DROP ROLE {app}", f"DROP OWNED BY {app}", f"DROP OWNED BY {app} CASCADE"):
        text = refusal(conn, statement).replace('"', "")
        for name in ("subscription svc.audit", "schedule ticks", "handler jobs"):
            assert name in text
    conn.execute(
        """SELECT jmsq.unsubscribe('svc.audit'), jmsq.unschedule('ticks'), jmsq.unhandle('jobs')"""
    )
    conn.execute(f"DROP ROLE {app}")


def test_they_pass_to_the_heir_with_the_rights_that_they_had(conn, connect, app, make_role):
    heir = make_role("heir")
    assert_jobs_run_as(conn, app)
    conn.execute(f"REASSIGN OWNED BY {app} TO {heir}; DROP OWNED BY {app}")
    conn.execute("SELECT jmsq.revoke('shop.#', %s, 'all')", [app])
    conn.execute(f"DROP ROLE {app}")

    assert owners(conn) == {heir}
    assert collects(conn, "shop.paid") and not collects(conn, "payroll")
    assert_jobs_run_as(conn, heir)
    assert finding(conn, "jobs") == finding(conn, "schedule ticks") == ""
    user = connect(user=heir)
    assert scalar(user, "SELECT jmsq.run_schedule('ticks')")
    with raises_sqlstate("42501"):
        user.execute("SELECT jmsq.send('ticks', 'x')")
    refusal(conn, f"DROP ROLE {heir}")

    conn.execute("SELECT jmsq.revoke('#', %s, 'all')", [heir])
    assert not collects(conn, "shop.paid")
    assert "has no receive right" in finding(conn, "jobs")
    wait_until(lambda: view_column(conn, "ticks", "last_error"), what="the schedule to stop")


@pytest.mark.each_version
def test_an_ordinary_role_reassigns_them_to_an_heir_that_has_the_rights(
    conn, connect, app, make_role
):
    heir, admin = make_role("heir"), make_role("admin")
    reassign = f"REASSIGN OWNED BY {app} TO {heir}"

    def denial():
        with pytest.raises(Exception) as caught:
            connect(user=admin).execute(reassign)
        assert caught.value.sqlstate == "42501"
        assert owners(conn) == {app}
        return str(caught.value).replace('"', "")

    conn.execute(f"GRANT {heir} TO {admin}; GRANT CREATE ON SCHEMA public TO {heir}")
    assert "ticks" not in denial()
    conn.execute(f"GRANT {app} TO {admin}")
    text = denial()
    for part in ("subscription svc.audit", "schedule ticks", "handler jobs", "jmsq.grant"):
        assert part in text
    for pattern, right in ("shop.#", "receive"), ("ticks", "send"), ("jobs", "manage"):
        grant_all_three(conn, heir)
        conn.execute("SELECT jmsq.revoke(%s, %s, %s)", [pattern, heir, right])
        assert "lacks rights" in denial()

    grant_all_three(conn, heir)
    connect(user=admin).execute(reassign)
    conn.execute(f"DROP OWNED BY {app}; DROP ROLE {app}")
    assert owners(conn) == {heir}
    assert collects(conn, "shop.paid") and not collects(conn, "payroll")
    assert_jobs_run_as(conn, heir)
    refusal(conn, f"DROP ROLE {heir}")


def test_the_owner_of_the_database_reassigns_them_with_their_rights(
    conn, connect, database, app, make_role
):
    heir = make_role("heir")
    owner = make_role(options=f"IN ROLE {app}, {heir}")
    conn.execute(f"ALTER DATABASE {database} OWNER TO {owner}")
    conn.execute(f"GRANT CREATE ON SCHEMA public TO {heir}")
    connect(user=owner).execute(f"REASSIGN OWNED BY {app} TO {heir}; DROP OWNED BY {app}")
    conn.execute(f"DROP ROLE {app}")
    assert owners(conn) == {heir}
    assert collects(conn, "shop.paid") and not collects(conn, "payroll")
    assert_jobs_run_as(conn, heir)


@pytest.mark.parametrize("by_superuser", [True, False])
def test_a_reassignment_does_not_undo_a_revoke(
    conn, connect, database, app, make_role, by_superuser
):
    heir = make_role("heir")
    owner = make_role(options=f"IN ROLE {app}, {heir}")
    conn.execute(f"ALTER DATABASE {database} OWNER TO {owner}")
    conn.execute(f"GRANT CREATE ON SCHEMA public TO {heir}")
    conn.execute("SELECT jmsq.revoke('ticks', %s, 'send')", [app])
    conn.execute("SELECT jmsq.revoke('jobs', %s, 'receive')", [app])
    (connect() if by_superuser else connect(user=owner)).execute(
        f"REASSIGN OWNED BY {app} TO {heir}"
    )
    assert owners(conn) == {heir}
    with raises_sqlstate("42501", "no send right"):
        conn.execute("SELECT jmsq.run_schedule('ticks')")
    wait_until(lambda: "has no receive right" in finding(conn, "jobs"), what="the finding")

    grant_all_three(conn, heir)
    assert_jobs_run_as(conn, heir)


def test_a_reassignment_that_rolls_back_changes_nothing(conn, app, make_role):
    heir = make_role()
    with conn.transaction(force_rollback=True):
        conn.execute(f"REASSIGN OWNED BY {app} TO {heir}")
        assert owners(conn) == {heir}
    conn.execute(f"ALTER ROLE {app} RENAME TO {app}_renamed; DROP ROLE {heir}")
    assert owners(conn) == {f"{app}_renamed"}


def test_they_go_on_when_the_database_gets_another_owner(conn, connect, database, make_role):
    first, second = make_role(), make_role()
    conn.execute(f"ALTER DATABASE {database} OWNER TO {first}")
    user = connect(user=first)
    set_up(conn, user)
    conn.execute(f"ALTER DATABASE {database} OWNER TO {second}")
    assert collects(conn, "anything")
    assert_jobs_run_as(conn, first)
    with raises_sqlstate("42501"):
        user.execute("SELECT jmsq.receive('svc.audit')")


@pytest.mark.parametrize("loss", ["REVOKE {group} FROM {role}", "DROP ROLE {group}", "superuser"])
def test_only_a_jmsq_call_stops_a_subscription(conn, connect, make_role, loss):
    group = make_role()
    role = make_role(options="SUPERUSER" if loss == "superuser" else f"IN ROLE {group}")
    grant_all_three(conn, group)
    connect(user=role).execute("SELECT jmsq.subscribe('shop.*', 'svc.audit')")
    statement = "ALTER ROLE {role} NOSUPERUSER" if loss == "superuser" else loss
    conn.execute(statement.format(group=group, role=role))
    conn.execute("SELECT jmsq.revoke('shop.#', 'public', 'receive'), jmsq.maintain()")
    assert collects(conn, "shop.paid")
    conn.execute("SELECT jmsq.revoke('shop.#', %s, 'receive')", [role])
    assert not collects(conn, "shop.paid")


def test_a_subscription_follows_the_grants_of_its_owners_group(conn, connect, make_role):
    group = make_role()
    role = make_role(options=f"IN ROLE {group}")
    grant_all_three(conn, group)
    connect(user=role).execute("SELECT jmsq.subscribe('#', 'svc.audit')")
    conn.execute("SELECT jmsq.grant('news.*', %s, 'receive')", [group])
    conn.execute("SELECT jmsq.grant('shop.eu.#', %s, 'receive')", [role])
    conn.execute("SELECT jmsq.revoke('shop.#', %s, 'receive')", [group])
    conn.execute(f"REVOKE {group} FROM {role}")
    topics = ("news.a", "shop.eu.paid", "shop.us.paid")
    assert [collects(conn, topic) for topic in topics] == [True, True, False]


def test_a_revoke_binds_a_subscription_that_was_not_yet_committed(conn, connect, make_role):
    role = make_role()
    grant_all_three(conn, role)
    user, admin = connect(user=role), connect()
    with user.transaction():
        user.execute("SELECT jmsq.subscribe('shop.#', 'svc.audit')")
        revoke = execute_in_background(admin, "SELECT jmsq.revoke('shop.#', %s, 'all')", [role])
        wait_until_blocked(conn, admin.info.backend_pid, "Lock")
    revoke.result(60)
    assert not collects(conn, "shop.paid")


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize(
    "call", ["subscribe('t', 's')", "schedule('s', '@yearly', 'q', 'x')", "handle('q', 'work')"]
)
def test_two_services_can_declare_the_same_at_once(conn, connect, make_role, call, ending):
    role = make_role()
    define(conn)
    conn.execute("SELECT jmsq.grant('#', %s, 'all')", [role])
    first, second = connect(user=role), connect(user=role)
    first.execute(f"BEGIN; SELECT jmsq.{call}")
    declared = execute_in_background(second, f"SELECT jmsq.{call}")
    wait_until_blocked(conn, second.info.backend_pid, "Lock")
    first.execute(ending)
    declared.result(60)
    refusal(conn, f"DROP ROLE {role}")


def test_whoever_joins_a_subscription_that_gets_nothing_takes_it_over(conn, connect, make_role):
    old, new = make_role(), make_role()
    for role in (old, new):
        grant_all_three(conn, role)
        connect(user=role).execute("SELECT jmsq.subscribe('shop.#', 'svc.audit')")
    assert column(conn, "SELECT creator FROM jmsq.subscriptions") == [old]
    conn.execute("SELECT jmsq.revoke('shop.#', %s, 'all')", [old])
    connect(user=new).execute("SELECT jmsq.subscribe('shop.#', 'svc.audit')")
    assert collects(conn, "shop.paid")
    conn.execute(f"DROP ROLE {old}")


def test_nothing_is_left_to_hold_a_role(conn, connect, make_role):
    """Not by long names that begin alike, a rollback, a successor or a plain DELETE."""
    role = make_role()
    conn.execute("SELECT jmsq.grant('#', %s, 'all')", [role])
    define(conn)
    user = connect(user=role)
    first, second = "é" * 90 + "1", "é" * 90 + "2"
    for name in (first, second):
        user.execute("SELECT jmsq.subscribe('t', %s)", [name])
    user.execute("SELECT jmsq.subscribe('t'), jmsq.create_temporary_queue()")
    with user.transaction(force_rollback=True):
        schedule(user, "undone", "@yearly")
    schedule(user, "succeeded", "@yearly")
    schedule(conn, "succeeded", "@daily")
    user.execute("SELECT jmsq.unsubscribe(%s)", [first])
    refusal(conn, f"DROP ROLE {role}")
    user.execute("SELECT jmsq.drop(%s), jmsq.handle('q', 'work')", [second])
    conn.execute("DELETE FROM jmsq.handler")
    conn.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_role_can_own_more_than_the_lock_table_holds(conn, connect, make_role):
    role = make_role()
    conn.execute("SELECT jmsq.grant('#', %s, 'all')", [role])
    user = connect(user=role)
    locks = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()"
    with user.transaction():
        for call in ("schedule('s' || n, '@yearly', 'q', n)", "unschedule('s' || n)"):
            user.execute(f"SELECT count(jmsq.{call}) FROM generate_series(1, 500) n")
        assert scalar(user, locks) < 50


def test_dropping_the_extension_frees_the_owners(conn, app):
    conn.execute(f"DROP EXTENSION jmsq CASCADE; DROP ROLE {app}")


def test_an_heir_cannot_hand_them_back_to_run_as_the_last_owner(conn, connect, app, make_role):
    heir = make_role("heir")
    conn.execute(f"REASSIGN OWNED BY {app} TO {heir}; CREATE SCHEMA own AUTHORIZATION {heir}")
    user = connect(user=heir)
    with raises_sqlstate("JQ005"):
        user.execute('ALTER CONVERSION jmsq."handler jobs" SET SCHEMA own')
    with raises_sqlstate("JQ005"):
        conn.execute('ALTER CONVERSION jmsq."handler jobs" RENAME TO other')
    assert owners(conn) == {heir}

    user.execute("CREATE CONVERSION own.mine FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8")
    user.execute("ALTER CONVERSION own.mine RENAME TO still_mine")


def test_a_name_that_spells_anothers_anchor_takes_nothing_over(conn, connect, app, make_role):
    name = "n" * 80
    schedule(connect(user=app), name, "@daily", destination="ticks")
    anchor = scalar(conn, "SELECT conname FROM pg_conversion WHERE conname LIKE 'schedule nnn%'")
    other = make_role("other")
    conn.execute("SELECT jmsq.grant('elsewhere', %s, 'send')", [other])
    schedule(connect(user=other), anchor.split()[1], "@daily", destination="elsewhere")
    assert view_column(conn, name, "owner") == app
