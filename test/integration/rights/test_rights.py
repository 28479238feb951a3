"""Who may call what, see what, and settle what."""

import base64

import psycopg
import pytest
from psycopg import sql

from helpers.support import column, raises_sqlstate, rows, scalar

DENIED = "42501"
RIGHTS = {"send", "receive", "browse", "manage"}

# A profile is one right on every name, all of them, nothing, or a standing that needs no grant.
PROFILES = RIGHTS | {"all", "nothing", "pg_monitor", "owner"}


def needs(*any_of):
    return {*any_of, "all", "owner"}


# Every routine in the schema: a call that is valid after stock(), and the profiles it works for.
CALLS = {
    "send": ("SELECT jmsq.send('q', 'x')", needs("send")),
    "send_batch": ("SELECT jmsq.send_batch('q', ARRAY['x'])", needs("send")),
    "publish": ("SELECT jmsq.publish('t', 'x')", needs("send")),
    "reply": ("SELECT jmsq.reply('q', 'x')", needs("send")),
    "send_returning": ("SELECT jmsq.send_returning('q', 'x')", needs("send")),
    "send_many": ("SELECT jmsq.send_many('{{q}}', '{{x}}')", needs("send")),
    "reserve_ids": ("SELECT jmsq.reserve_ids('q', 10)", needs("send")),
    "prefetch_limit": ("SELECT jmsq.prefetch_limit('q', 10)", needs("receive")),
    "schedule": ("SELECT jmsq.schedule('new', '@daily', 'q', 'x')", needs("send")),
    "close_barrier": ("SELECT jmsq.close_barrier('b', 'q', 'x')", needs("send")),
    "drop_barrier": ("SELECT jmsq.drop_barrier('b')", needs("send")),
    "explain": ("SELECT jmsq.explain('q', 4)", needs("browse")),
    "diagnose": ("SELECT jmsq.diagnose('q')", needs("browse")),
    "history": ("SELECT jmsq.history('q')", needs("browse")),
    "tenants": ("SELECT jmsq.tenants('q')", needs("browse")),
    "receive": ("SELECT jmsq.receive('q')", needs("receive")),
    "receive_body": ("SELECT jmsq.receive_body('q')", needs("receive")),
    "browse": ("SELECT jmsq.browse('q')", needs("browse")),
    "peek": ("SELECT jmsq.peek('q')", needs("browse")),
    "waiting_ids": ("SELECT jmsq.waiting_ids('q')", needs("browse", "manage")),
    "purge_ids": ("SELECT jmsq.purge_ids('q', '{{4}}')", needs("manage")),
    "redrive_ids": ("SELECT jmsq.redrive_ids('q.DLQ', '{{}}')", needs("manage")),
    "restore": ("SELECT jmsq.restore('q', '{{}}')", needs("send")),
    "my_rights": ("SELECT jmsq.my_rights('q')", PROFILES),
    "ack": ("SELECT jmsq.ack({receipt})", needs("receive")),
    "settle": ("SELECT jmsq.settle(ARRAY[{receipt}], '{{ack}}')", needs("receive")),
    "ack_batch": ("SELECT jmsq.ack_batch(ARRAY[{receipt}], true)", needs("receive")),
    "extend": ("SELECT jmsq.extend({receipt}, 1000)", needs("receive")),
    "release": ("SELECT jmsq.release({receipt})", needs("receive")),
    "reject": ("SELECT jmsq.reject({receipt})", needs("receive")),
    "listen": ("SELECT jmsq.listen('q')", needs("receive", "browse")),
    "wait": ("CALL jmsq.wait(ARRAY['q'], 0)", needs("receive")),
    "subscribe": ("SELECT jmsq.subscribe('t', 'new')", needs("receive")),
    "detach": ("SELECT jmsq.detach('s')", needs("receive")),
    "unsubscribe": ("SELECT jmsq.unsubscribe('s')", needs("manage")),
    "set_selector": ("SELECT jmsq.set_selector('s', NULL)", needs("manage")),
    "create_queue": ("SELECT jmsq.create_queue('new')", needs("manage")),
    "create_topic": ("SELECT jmsq.create_topic('new')", needs("manage")),
    "configure": ("SELECT jmsq.configure('q', max_length => 9)", needs("manage")),
    "pause": ("SELECT jmsq.pause('q')", needs("manage")),
    "resume": ("SELECT jmsq.resume('q')", needs("manage")),
    "purge": ("SELECT jmsq.purge('q')", needs("manage")),
    "reclaim": ("SELECT jmsq.reclaim('q')", needs("manage")),
    "retry_now": ("SELECT jmsq.retry_now('q')", needs("manage")),
    "drop": ("SELECT jmsq.drop('q', true)", needs("manage")),
    "maintain": ("SELECT jmsq.maintain()", needs("manage")),
    "configure_tenant": ("SELECT jmsq.configure_tenant('q', 'a')", needs("manage")),
    "pause_schedule": ("SELECT jmsq.pause_schedule('yearly')", needs("manage")),
    "resume_schedule": ("SELECT jmsq.resume_schedule('yearly')", needs("manage")),
    "run_schedule": ("SELECT jmsq.run_schedule('yearly')", needs("manage")),
    "pause_tenant": (
        "SELECT jmsq.configure('q', tenant_property => 't'), jmsq.pause_tenant('q', 'a')",
        needs("manage"),
    ),
    "resume_tenant": ("SELECT jmsq.resume_tenant('q', 'a')", needs("manage")),
    "unhandle": ("SELECT jmsq.unhandle('handled')", needs("manage")),
    # Another role sent this message, so the right to send is not enough.
    "cancel": ("SELECT jmsq.cancel('q', 4)", needs("manage")),
    "reschedule": ("SELECT jmsq.reschedule('q', 4, 0)", needs("manage")),
    "amend": ("SELECT jmsq.amend('q', 4, 'x')", needs("manage")),
    "_health_server": ("SELECT jmsq._health_server()", needs(*RIGHTS, "pg_monitor")),
    "health": ("SELECT jmsq.health()", needs(*RIGHTS, "pg_monitor")),
    "_worker_can_start": ("SELECT jmsq._worker_can_start()", needs(*RIGHTS, "pg_monitor")),
    # These take more than one right.
    "replay": ("SELECT jmsq.replay('q', 'q', '2000-01-01')", needs()),
    "handle": ("SELECT jmsq.handle('q', 'public.work')", needs()),
    "unschedule": ("SELECT jmsq.unschedule('yearly')", needs()),
    "move": ("SELECT jmsq.move('q', 'new')", needs()),
    "redrive": ("SELECT jmsq.redrive('q.DLQ')", needs()),
    "grant": ("SELECT jmsq.grant('q', 'public', 'send')", {"owner"}),
    "revoke": ("SELECT jmsq.revoke('q', 'public', 'send')", {"owner"}),
    "adopt": ("SELECT jmsq.adopt('absent')", {"owner"}),
    # Generated names need no grant.
    "create_temporary_queue": ("SELECT jmsq.create_temporary_queue()", PROFILES),
    "create_temporary_topic": ("SELECT jmsq.create_temporary_topic()", PROFILES),
    # These touch only what the connection already has.
    "acknowledge": ("SELECT jmsq.acknowledge()", PROFILES),
    "recover": ("SELECT jmsq.recover()", PROFILES),
    "unlisten": ("SELECT jmsq.unlisten('q')", PROFILES),
    "channel": ("SELECT jmsq.channel('q')", PROFILES),
    # These read no queue, or only through the listings below.
    "wake": ("SELECT jmsq.wake('jmsq.wake.x')", PROFILES),
    "ms": ("SELECT jmsq.ms('1 s')", PROFILES),
    "help": ("SELECT jmsq.help()", PROFILES),
    "_wrap": ("SELECT jmsq._wrap('a b', 1)", PROFILES),
    "_main_obstacle": ("SELECT jmsq._main_obstacle('q')", PROFILES),
    "_health_retries": ("SELECT jmsq._health_retries('q', '1 h')", PROFILES),
    "cron_times": ("SELECT jmsq.cron_times('@daily')", PROFILES),
    "_clock_lead": ("SELECT jmsq._clock_lead()", PROFILES),
    "_jobs_obstacle": ("SELECT jmsq._jobs_obstacle()", PROFILES),
    "_health_schedules": ("SELECT jmsq._health_schedules()", PROFILES),
    "_health_handlers": ("SELECT jmsq._health_handlers()", PROFILES),
    "_health_vacuum": ("SELECT jmsq._health_vacuum('1 h')", PROFILES),
    "_health_disk": ("SELECT jmsq._health_disk()", PROFILES),
    "_health_privileges": ("SELECT jmsq._health_privileges()", PROFILES),
    "_write_failure": ("SELECT jmsq._write_failure()", PROFILES),
    "_missing_roles": ("SELECT jmsq._missing_roles()", PROFILES),
    "_routing_faults": ("SELECT jmsq._routing_faults()", PROFILES),
    "_health_routing": ("SELECT jmsq._health_routing()", PROFILES),
    "_health_roles": ("SELECT jmsq._health_roles()", PROFILES),
    **{
        f"_{kind}_{way}": (f"SELECT jmsq._{kind}_{way}(NULL)", PROFILES)
        for kind in ("stored_role", "sender")
        for way in ("in", "out", "send")
    },
    # SQL cannot call these.
    "_stored_role_receive": ("SELECT", PROFILES),
    "_sender_receive": ("SELECT", PROFILES),
    "_refuse_decoded_copy": ("SELECT", PROFILES),
    "_is_not_null": ("SELECT jmsq._is_not_null(1)", PROFILES),
    # Only an event trigger can get a command to pass.
    "_check_command": ("SELECT jmsq._check_command(0, false, NULL)", PROFILES),
    # These change the database's settings, which takes a superuser.
    "_arrange_autostart": ("SELECT jmsq._arrange_autostart(false)", set()),
    "_keep_listed": ("SELECT jmsq._keep_listed(0, 'dynamic_library_path', 'x', ':', true)", set()),
    # Triggers.
    "_on_login": ("SELECT jmsq._on_login()", set()),
    "_around_drop": ("SELECT jmsq._around_drop()", set()),
    "_guard_definitions": ("SELECT jmsq._guard_definitions()", set()),
    "_guard_owners": ("SELECT jmsq._guard_owners()", set()),
    "_anchor_owner": ("SELECT jmsq._anchor_owner()", set()),
    "_guard_triggers": ("SELECT jmsq._guard_triggers()", set()),
    "_notice_removal": ("SELECT jmsq._notice_removal()", set()),
    "_refuse_update": ("SELECT jmsq._refuse_update()", set()),
    "_notice_message": ("SELECT jmsq._notice_message()", set()),
    "_notice_change": ("SELECT jmsq._notice_change()", set()),
    "_part_twins": ("SELECT jmsq._part_twins()", set()),
    "_secure_schema": ("CALL jmsq._secure_schema(true)", PROFILES),
}

# Every view and each function behind one, which refuse nobody: the profiles that get any rows.
LISTINGS = {
    "destinations": ("jmsq.destinations", needs(*RIGHTS)),
    "subscriptions": ("jmsq.subscriptions", needs(*RIGHTS)),
    "stats": ("jmsq.stats", needs(*RIGHTS, "pg_monitor")),
    "grants": ("jmsq.grants", needs(*RIGHTS)),
    "_destinations": ("jmsq._destinations(true)", needs(*RIGHTS, "pg_monitor")),
    "_status": ("jmsq._status('q')", needs(*RIGHTS, "pg_monitor")),
    "settings": ("jmsq.settings", needs(*RIGHTS)),
    "tenant_settings": ("jmsq.tenant_settings", needs("browse", "manage")),
    "_tenant_settings": ("jmsq._tenant_settings()", needs("browse", "manage")),
    "_settings": ("jmsq._settings()", needs(*RIGHTS)),
    **{
        source.partition("(")[0]: (f"jmsq.{source}", needs(*RIGHTS, "pg_monitor"))
        for source in (
            *("flow", "_flow_of('q')", "_hold_ups('q')", "latency", "_deliveries('q')"),
            *("schedules", "_schedules()", "handlers", "_handlers()"),
            *("schedule_states", "_schedule_states()"),
            *("barriers", "_barrier('b')", "_health_barriers('0')"),
            "_troubled_barriers('infinity')",
            *("_health_queues('1 h')", "_health_backlog('q', false, 2, '1 h', '1 h', true)"),
        )
    },
    "_grants": ("jmsq._grants()", needs(*RIGHTS)),
}

AWKWARD_TEXTS = [
    "a-b.c d",
    "it's",
    'say "hi"',
    "100%s %1$L %I",
    "back\\slash",
    "$$ {a,b} :x",
    "'); DROP TABLE bystander; --",
]


def run(conn, template, *names):
    conn.execute(sql.SQL(template).format(*map(sql.Identifier, names)))


def grant(conn, pattern, role, rights):
    conn.execute("SELECT jmsq.grant(%s, %s, %s)", [pattern, role, rights])


def lease(conn, queue):
    return scalar(conn, "SELECT receipt FROM jmsq.receive(%s, lease_ms => 3600000)", [queue])


def stock(conn):
    """Make a queue with ready, leased and dead messages, and one of all else. Gives a receipt."""
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 0, retention_ms => 3600000)")
    conn.execute("SELECT jmsq.configure_tenant('q', 'b', rate => 0)")
    conn.execute("CREATE FUNCTION work(jmsq.message) RETURNS int RETURN 1")
    conn.execute("SELECT jmsq.handle('handled', 'work')")
    conn.execute("SELECT jmsq.schedule('yearly', '@every 1 year', 'q', 'secret')")
    conn.execute("SELECT jmsq.send_batch('q', array_fill('secret'::text, ARRAY[4]))")
    conn.execute("SELECT jmsq.subscribe('t', 's', selector => 'card = ''secret''')")
    conn.execute("SELECT jmsq.reject(%s, 'secret')", [lease(conn, "q")])
    conn.execute("""SELECT jmsq.send('parts', 'secret', properties => '{"JMS_jmsq_join": "b"}')""")
    return lease(conn, "q")


def outcome(conn, statement):
    """The SQLSTATE that a statement fails with, or "ok". Its effects are rolled back."""
    try:
        with conn.transaction(force_rollback=True):
            conn.execute(statement)
    except psycopg.Error as error:
        return error.sqlstate
    return "ok"


@pytest.fixture
def user_with(conn, connect, make_role):
    """user_with({pattern: rights}, name=rights) connects as a new role with these grants."""

    def make(grants=None, **more):
        role = make_role()
        for pattern, rights in {**(grants or {}), **more}.items():
            grant(conn, pattern, role, rights)
        return connect(user=role)

    return make


def test_every_routine_and_view_is_covered(conn):
    in_catalog = column(
        conn,
        """SELECT proname FROM pg_proc WHERE pronamespace = 'jmsq'::regnamespace
           UNION ALL
           SELECT viewname FROM pg_views WHERE schemaname = 'jmsq'""",
    )
    assert sorted(in_catalog) == sorted([*CALLS, *LISTINGS])


@pytest.mark.parametrize("profile", sorted(PROFILES))
def test_a_profile_can_do_exactly_what_it_should(conn, database, user_with, profile):
    receipt = stock(conn)
    grant(conn, "#", "postgres", "send")
    user = user_with({"#": profile} if profile in RIGHTS | {"all"} else {})
    if profile == "pg_monitor":
        run(conn, "GRANT pg_monitor TO {}", user.info.user)
    if profile == "owner":
        run(conn, "ALTER DATABASE {} OWNER TO {}", database, user.info.user)

    assert {
        name: outcome(user, sql.SQL(call).format(receipt=receipt))
        for name, (call, _) in CALLS.items()
    } == {name: "ok" if profile in allowed else DENIED for name, (_, allowed) in CALLS.items()}
    assert {
        name: bool(rows(user, f"SELECT * FROM {source}")) for name, (source, _) in LISTINGS.items()
    } == {name: profile in allowed for name, (_, allowed) in LISTINGS.items()}

    # Only the owner reads the tables, for pg_dump, and nobody writes them.
    tables = column(conn, "SELECT tablename FROM pg_tables WHERE schemaname = 'jmsq'")
    reading = "ok" if profile == "owner" else DENIED
    assert {outcome(user, f"SELECT * FROM jmsq.{table}") for table in tables} == {reading}
    assert {outcome(user, f"DELETE FROM jmsq.{table}") for table in tables} == {DENIED}
    assert outcome(user, "SELECT setval('jmsq.message_id', 1)") == DENIED


def test_all_rights_on_another_name_open_nothing_here(conn, user_with):
    receipt = stock(conn)
    user = user_with({"Q": "all", "q.*.x": "all", "qq": "all"})
    unnamed = {"health", "_health_server", "_worker_can_start", "maintain"}
    for name, (call, allowed) in CALLS.items():
        if allowed != PROFILES and name not in unnamed:
            assert outcome(user, sql.SQL(call).format(receipt=receipt)) == DENIED, name
    assert rows(user, "SELECT name FROM jmsq.stats UNION SELECT name FROM jmsq.destinations") == []
    assert rows(user, "SELECT * FROM jmsq.health() WHERE subject LIKE 'q%'") == []


def test_the_hint_of_a_refusal_is_the_grant_that_lifts_it(conn, connect, make_role):
    user = connect(user=make_role("O'Brien"))
    with pytest.raises(psycopg.errors.InsufficientPrivilege) as refusal:
        user.execute("SELECT jmsq.send('it''s', 'x')")
    conn.execute("SELECT" + refusal.value.diag.message_hint.split("SELECT")[1].rstrip("."))
    assert scalar(user, "SELECT jmsq.send('it''s', 'x')") > 0


def test_a_revoke_reaches_an_open_transaction_and_what_it_holds(conn, user_with):
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['a', 'b'])")
    user = user_with(q="send, receive")
    receipt = lease(user, "q")
    user.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    user.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    user.execute("SELECT jmsq.send('q', 'c')")

    conn.execute("SELECT jmsq.revoke('q', %s, 'all')", [user.info.user])
    with raises_sqlstate(DENIED):
        user.execute("SELECT jmsq.send('q', 'd')")
    user.execute("ROLLBACK")
    assert outcome(user, sql.SQL("SELECT jmsq.ack({})").format(receipt)) == DENIED
    assert outcome(user, "SELECT jmsq.acknowledge()") == DENIED


def test_set_role_decides_even_in_a_prepared_statement(conn, make_role):
    sender, nobody = make_role(), make_role()
    grant(conn, "q", sender, "send")
    conn.execute("PREPARE send AS SELECT jmsq.send('q', 'x')")
    for role, expected in [(sender, "ok"), (nobody, DENIED)] * 2:
        run(conn, "SET ROLE {}", role)
        assert outcome(conn, "EXECUTE send") == expected
    run(conn, "SET ROLE {}", sender)
    conn.execute("EXECUTE send; RESET ROLE")
    assert column(conn, "SELECT user_id FROM jmsq.receive('q')") == [sender]


def test_a_security_definer_function_lends_its_rights_only_while_it_runs(conn, user_with):
    definer = user_with(q="send").info.user
    user = user_with()
    conn.execute(
        """CREATE FUNCTION submit(queue text) RETURNS bigint SECURITY DEFINER LANGUAGE sql
           AS $$ SELECT jmsq.send(queue, 'x') $$"""
    )
    run(conn, "ALTER FUNCTION submit OWNER TO {}", definer)

    user.execute("SELECT submit('q')")
    assert outcome(user, "SELECT submit('q'), jmsq.send('q', 'x')") == DENIED
    assert outcome(conn, "SELECT submit('other')") == DENIED
    assert column(conn, "SELECT user_id FROM jmsq.browse('q')") == [definer]


def test_no_routine_that_can_be_called_runs_as_its_owner(conn):
    """The login trigger does, since LOAD takes a superuser."""
    query = "SELECT proname FROM pg_proc WHERE pronamespace = 'jmsq'::regnamespace AND prosecdef"
    assert column(conn, query) == ["_on_login"]


def test_a_hostile_search_path_changes_nothing(conn):
    receipt = stock(conn)
    conn.execute("CREATE SCHEMA trap")
    body = "LANGUAGE plpgsql AS $$ BEGIN RAISE 'trapped'; END $$"
    for function in [
        "current_setting(text) RETURNS text",
        "clock_timestamp() RETURNS timestamptz",
        "format(text, text) RETURNS text",
        "format(text, bigint) RETURNS text",
        "age(xid) RETURNS int",
        "to_json(anyelement) RETURNS json",
        "to_jsonb(anyelement) RETURNS jsonb",
        "nextval(regclass) RETURNS bigint",
        "pg_notify(text, text) RETURNS void",
        "compare(text, text) RETURNS boolean",
        "compare(bigint, bigint) RETURNS boolean",
    ]:
        conn.execute(f"CREATE FUNCTION trap.{function} {body}")
    for operator in ("=", "<>", ">"):
        for kind in ("text", "bigint"):
            conn.execute(
                f"CREATE OPERATOR trap.{operator} "
                f"(FUNCTION = trap.compare, LEFTARG = {kind}, RIGHTARG = {kind})"
            )
    for table in ("stored_message", "destination", "permission", "pg_stat_activity", "pg_roles"):
        conn.execute(f"CREATE TEMPORARY TABLE {table} (trap int)")
    conn.execute("SET search_path = pg_temp, trap, pg_catalog")
    assert outcome(conn, "SELECT 'a'::text = 'b'::text") == "P0001"

    for name, (call, allowed) in CALLS.items():
        if allowed:
            assert outcome(conn, sql.SQL(call).format(receipt=receipt)) == "ok", name
    for name, (source, _) in LISTINGS.items():
        assert outcome(conn, f"SELECT * FROM {source}") == "ok", name
    assert outcome(conn, "SELECT jmsq.send('q', ROW(1, 'a'))") == "ok"


def test_rights_follow_a_renamed_role_and_not_its_old_name(conn, connect, make_role):
    old, other = make_role(), make_role()
    grant(conn, "q", old, "send")
    user = connect(user=old)
    user.execute("SELECT jmsq.send('q', 'before')")
    run(conn, "ALTER ROLE {} RENAME TO {}", old, f"{old}_renamed")
    run(conn, "ALTER ROLE {} RENAME TO {}", other, old)

    user.execute("SELECT jmsq.send('q', 'after')")
    assert outcome(connect(user=old), "SELECT jmsq.send('q', 'x')") == DENIED
    assert column(conn, "SELECT user_id FROM jmsq.browse('q')") == [old, f"{old}_renamed"]
    assert column(conn, "SELECT role FROM jmsq.grants") == [f"{old}_renamed"]


def test_rights_end_with_a_dropped_role(conn, connect, make_role, user_with):
    user = user_with({"#": "all"})
    name = user.info.user
    run(conn, "DROP ROLE {}", name)
    run(conn, "ALTER ROLE {} RENAME TO {}", make_role(), name)

    assert outcome(user, "SELECT jmsq.send('q', 'x')") == DENIED
    assert outcome(connect(user=name), "SELECT jmsq.send('q', 'x')") == DENIED
    assert rows(conn, "SELECT * FROM jmsq.grants") == []


def test_rights_pass_through_inherited_membership(conn, connect, make_role):
    group, team, member = make_role(), make_role(), make_role()
    aloof = make_role(options="NOINHERIT")
    grant(conn, "q", group, "send")
    user, aloof_user = connect(user=member), connect(user=aloof)
    send = "SELECT jmsq.send('q', 'x')"
    assert outcome(user, send) == DENIED

    run(conn, "GRANT {} TO {}, {}", group, team, aloof)
    run(conn, "GRANT {} TO {}", team, member)
    assert outcome(user, send) == "ok"
    assert outcome(aloof_user, send) == DENIED
    run(aloof_user, "SET ROLE {}", group)
    assert outcome(aloof_user, send) == "ok"

    run(conn, "REVOKE {} FROM {}", group, team)
    assert outcome(user, send) == DENIED
    grant(conn, "q", "public", "send")
    assert outcome(user, send) == "ok"


def test_a_former_owner_or_superuser_loses_every_right(conn, connect, database, make_role):
    owner, superuser = make_role(), make_role(options="SUPERUSER")
    run(conn, "ALTER DATABASE {} OWNER TO {}", database, owner)
    users = [connect(user=owner), connect(user=superuser)]
    assert [outcome(user, "SELECT jmsq.browse('q')") for user in users] == ["ok", "ok"]
    run(conn, "ALTER DATABASE {} OWNER TO postgres", database)
    run(conn, "ALTER ROLE {} NOSUPERUSER", superuser)
    assert [outcome(user, "SELECT jmsq.browse('q')") for user in users] == [DENIED, DENIED]


def test_a_target_takes_send(conn, user_with):
    stock(conn)
    conn.execute("SELECT jmsq.send('mine', 'x')")
    user = user_with({"mine": "manage", "q.DLQ": "manage"})
    calls = [
        "SELECT jmsq.configure('mine', dead_letter_queue => 'q')",
        "SELECT jmsq.configure('mine', expiry_queue => 'q')",
        "SELECT jmsq.move('mine', 'q')",
        "SELECT jmsq.redrive('q.DLQ')",
    ]
    assert {outcome(user, call) for call in calls} == {DENIED}
    grant(conn, "q", user.info.user, "send")
    assert {outcome(user, call) for call in calls} == {"ok"}


def test_a_subscription_gets_only_the_topics_that_its_creator_may_receive(conn, user_with):
    user = user_with({"s": "receive", "news.open": "receive"})
    user.execute("SELECT jmsq.subscribe('#', 's')")
    assert outcome(user, "SELECT jmsq.subscribe('news.closed')") == DENIED
    conn.execute("SELECT jmsq.publish('news.open', 'a'), jmsq.publish('news.closed', 'b')")
    conn.execute("SELECT jmsq.revoke('news.open', %s, 'receive')", [user.info.user])
    conn.execute("SELECT jmsq.publish('news.open', 'c')")
    assert column(user, "SELECT body FROM jmsq.receive('s', max_messages => 9)") == ["a"]


def test_only_its_creator_or_a_manager_ends_a_subscription(user_with):
    creator, consumer = user_with({"#": "receive"}), user_with({"#": "receive"})
    manager = user_with({"#": "receive, manage"})
    creator.execute("SELECT jmsq.subscribe('t', 's')")
    for call in ("jmsq.unsubscribe('s')", "jmsq.subscribe('u', 's', replace => true)"):
        outcomes = [outcome(user, f"SELECT {call}") for user in (creator, consumer, manager)]
        assert outcomes == ["ok", DENIED, "ok"]


def sealed(payload):
    """A well-formed receipt for these bytes: see src/base/receipt.c."""
    check = 1
    for byte in payload:
        check = (check * 65599 + byte) % 2**24
    return base64.urlsafe_b64encode(payload + check.to_bytes(3, "big")).decode()


def test_a_mangled_or_made_up_receipt_settles_nothing(conn):
    receipt = stock(conn)
    ack = "SELECT jmsq.ack({})"
    mangled = ["", "1", receipt[:-1], receipt + "A", "A" * len(receipt), "é" * 28]
    mangled += [
        receipt[:i] + ("B" if receipt[i] == "A" else "A") + receipt[i + 1:]
        for i in range(len(receipt))
    ]
    assert {outcome(conn, sql.SQL(ack).format(text)) for text in mangled} == {"22023"}

    # With a correct check value, a change to the queue, position or token names no delivery.
    payload = base64.urlsafe_b64decode(receipt)[:-3]
    assert sealed(payload) == receipt
    identity, place = payload[:-6], payload[-6:]
    forged = [
        sealed(identity[:i] + bytes([identity[i] ^ 0x10]) + identity[i + 1:] + place)
        for i in range(len(identity))
    ]
    assert {outcome(conn, sql.SQL(ack).format(text)) for text in forged} == {"JQ004"}

    # The row's place is only a short cut: a wrong one neither harms nor leads to another row.
    for block, offset in [(0, 0), (0, 3), (0, 0xFFFF), (9, 1), (0xFFFFFFFF, 1)]:
        moved = sealed(identity + block.to_bytes(4, "big") + offset.to_bytes(2, "big"))
        with conn.transaction(force_rollback=True):
            assert scalar(conn, "SELECT jmsq.ack(%s)", [moved])
            assert column(conn, "SELECT state FROM jmsq.browse('q', state => 'all')") == [
                "ready",
                "ready",
            ]
    assert scalar(conn, "SELECT jmsq.ack(%s)", [receipt])


def test_a_receipt_is_stale_in_another_database(conn, connect, make_database):
    other = connect(make_database())
    stock(other)
    with raises_sqlstate("JQ004"):
        other.execute("SELECT jmsq.ack(%s)", [stock(conn)])


def test_a_monitor_sees_counts_and_no_business_data(conn, user_with):
    stock(conn)
    monitor = user_with()
    run(conn, "GRANT pg_monitor TO {}", monitor.info.user)
    counts = "SELECT name, ready, in_flight, sent FROM jmsq.stats ORDER BY name"
    assert rows(monitor, counts) == rows(conn, counts)
    for source in [source for source, _ in LISTINGS.values()] + ["jmsq.health()"]:
        assert "secret" not in str(rows(monitor, f"SELECT * FROM {source}")), source


def test_generated_names_need_no_grant_and_match_no_pattern(conn, user_with):
    requester, stranger = user_with(requests="send"), user_with()
    wildcard, monitor = user_with({"#": "receive, browse"}), user_with()
    run(conn, "GRANT pg_monitor TO {}", monitor.info.user)
    name = scalar(requester, "SELECT jmsq.create_temporary_queue()")

    stranger.execute("SELECT jmsq.send(%s, 'answer')", [name])
    for user in (stranger, wildcard, monitor):
        for call in ("receive", "browse", "purge", "drop"):
            assert outcome(user, f"SELECT jmsq.{call}('{name}')") == "JQ005", call
    assert outcome(conn, f"SELECT jmsq.receive('{name}')") == "JQ005"

    listing = "SELECT name FROM jmsq.destinations UNION SELECT name FROM jmsq.stats"
    seen = [column(user, listing) for user in (requester, conn, stranger, wildcard, monitor)]
    assert seen == [[name], [name], [], [], []]
    assert scalar(requester, "SELECT jmsq.receive_body(%s)", [name]) == "answer"


def test_names_selectors_and_reasons_stay_text(conn, connect, make_role):
    conn.execute("CREATE TABLE bystander ()")
    for text in AWKWARD_TEXTS:
        role = make_role(text)
        grant(conn, f"{text}.#", role, "all")
        user = connect(user=role)
        names = {"q": text, "dlq": f"{text}.DLQ", "t": f"{text}.t", "s": f"{text}.s"}
        selector = "JMSType = '" + text.replace("'", "''") + "'"

        def call(expression):
            return scalar(user, f"SELECT {expression}", {**names, "selector": selector})

        assert call("jmsq.create_queue(%(q)s)")
        call("jmsq.configure(%(q)s, dead_letter_queue => %(dlq)s)")
        assert call("jmsq.listen(%(q)s)") == f"jmsq_{text}"
        call("jmsq.unlisten(%(q)s), jmsq.pause(%(q)s), jmsq.resume(%(q)s)")
        assert call("jmsq.subscribe(%(t)s, %(s)s, selector => %(selector)s)") == names["s"]
        assert call("selector FROM jmsq.subscriptions") == selector
        call("jmsq.publish(%(t)s, 'x', type => %(q)s), jmsq.publish(%(t)s, 'y')")
        assert call("jmsq.move(%(s)s, %(q)s, %(selector)s)") == 1
        assert scalar(user, "CALL jmsq.wait(%s, 0)", [[text]]) == text
        user.execute("SELECT jmsq.release(%s, reason => %s)", [lease(user, text), text])
        user.execute("SELECT jmsq.reject(%s, %s)", [lease(user, text), text])

        properties = call("properties FROM jmsq.browse(%(dlq)s, %(selector)s)")
        assert properties["JMS_jmsq_detail"] == text
        assert properties["JMS_jmsq_original_destination"] == text
        remedy = call("remedy FROM jmsq.health() WHERE subject = %(dlq)s")
        redrive = remedy[remedy.index("jmsq.redrive("):remedy.index(". As a last resort")]
        assert scalar(user, f"SELECT {redrive}") == 1
        assert call("user_id FROM jmsq.browse(%(q)s)") == role
        assert call("jmsq.purge(%(q)s, %(selector)s)") == 1
        assert call("jmsq.drop(%(q)s)")
    assert scalar(conn, "SELECT to_regclass('bystander') IS NOT NULL")


def test_installing_calls_no_function_that_was_left_in_the_schema(connect, make_database):
    conn = connect(dbname=make_database(extension=False))
    conn.execute("CREATE SCHEMA jmsq")
    conn.execute(
        "CREATE FUNCTION jmsq.format(text, regclass) RETURNS text LANGUAGE plpgsql"
        " AS $$ BEGIN RAISE 'the trap ran'; END $$"
    )
    path = scalar(conn, "SHOW search_path")
    with conn.transaction():
        conn.execute("CREATE EXTENSION jmsq")
        assert scalar(conn, "SHOW search_path") == path
    assert scalar(conn, "SELECT jmsq.send('q', 'x')") == 1
