"""A mistyped queue, schedule, tenant or barrier draws a message that names the cause."""

import pytest

from helpers.support import raises_sqlstate, scalar


def notices_of(conn, statement):
    notices = []

    def note(notice):
        notices.append(notice.message_primary)

    conn.add_notice_handler(note)
    conn.execute(statement)
    conn.remove_notice_handler(note)
    return notices


def test_each_repair_suggests_the_nearest_queue(conn):
    conn.execute("SELECT jmsq.create_queue('orders')")
    for call in (
        *("pause(%s)", "resume(%s)", "retry_now(%s)", "reclaim(%s)", "purge(%s)", "redrive(%s)"),
        *("cancel(%s, 1)", "pause_tenant(%s, 'a')", "set_selector(%s, NULL)"),
    ):
        with raises_sqlstate("JQ001", hint='Did you mean "orders"?'):
            conn.execute("SELECT jmsq." + call, ["Odrers"])


def test_a_schedule_is_suggested_only_to_those_who_see_it(conn, connect, make_role):
    conn.execute("SELECT jmsq.schedule('nightly', '@daily', 'q', 'x')")
    for call in "pause", "resume", "run":
        with raises_sqlstate("42704", hint='Did you mean "nightly"?'):
            conn.execute(f"SELECT jmsq.{call}_schedule('Nightly ')")
    with raises_sqlstate("42704", hint="jmsq.schedules"):
        connect(user=make_role()).execute("SELECT jmsq.run_schedule('Nightly')")


@pytest.mark.parametrize(
    "options", ["", ", priority => 0, delay_ms => 60000", ", persistent => false"]
)
def test_pausing_a_tenant_that_has_no_messages_says_so(conn, options):
    conn.execute("SELECT jmsq.configure('q', tenant_property => 't')")
    conn.execute(f"""SELECT jmsq.send('q', 'x', properties => '{{"t": "acme"}}' {options})""")
    assert notices_of(conn, "SELECT jmsq.pause_tenant('q', 'acme')") == []
    assert notices_of(conn, "SELECT jmsq.pause_tenant('q', 'Acme')") == [
        'tenant "Acme" has no messages in "q"'
    ]


def test_closing_a_barrier_that_has_no_members_says_so(conn):
    join = """jmsq.send('q', 'x', properties => '{"JMS_jmsq_join": "run"}')"""
    close = "jmsq.close_barrier('run', 'next', 'x')"
    assert notices_of(conn, f"SELECT {close}, {join}; SELECT jmsq.receive('q')") == []
    assert scalar(conn, "SELECT state FROM jmsq.barriers") == "succeeded"
    assert notices_of(conn, "SELECT jmsq.close_barrier('Run', 'next', 'x')") == [
        'barrier "Run" has no members, so its follow-up is sent now'
    ]


def test_a_misspelt_join_is_refused(conn):
    send = "SELECT jmsq.send('q', 'x', properties => jsonb_build_object(%s::text, %s::text))"
    for name in "JMS_jmsq_join ", " JMS_jmsq_join", "\ufeffJMS_jmsq_join", "`jms_jmsq_join`":
        with raises_sqlstate("JQ003", "would join no barrier"):
            conn.execute(send, [name, "run"])
    with raises_sqlstate("JQ001", "barrier name is empty"):
        conn.execute(send, ["JMS_jmsq_join", ""])
    with raises_sqlstate("JQ001", "barrier name"):
        conn.execute("SELECT jmsq.close_barrier('run ', 'next', 'x')")


def test_diagnose_says_that_a_name_is_a_barriers(conn):
    conn.execute("""SELECT jmsq.send('q', 'x', properties => '{"JMS_jmsq_join": "run"}')""")
    with raises_sqlstate("JQ001", "is a barrier", hint="jmsq.barriers"):
        conn.execute("SELECT jmsq.diagnose('run')")
