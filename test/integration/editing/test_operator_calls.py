"""peek, waiting_ids, purge_ids, redrive_ids, restore and my_rights."""

import pytest

from helpers.support import column, raises_sqlstate, rows, scalar

KEPT = """body, body_bytes, body_type, delivery_count, destination, priority, properties::text,
          correlation_id, reply_to, type, group_id, group_seq, persistent, sent_at, deliver_at,
          expires_at, user_id, app_id"""
COPY = "SELECT jmsq.restore(%s, array_agg(m)) FROM jmsq.browse(%s, state => 'all') m"


def kept(conn, queue):
    return rows(conn, f"SELECT {KEPT} FROM jmsq.browse(%s, state => 'all')", [queue])


def kill_all(conn, queue):
    receive = "jmsq.receive(%s, lease_ms => 60000, max_messages => 100)"
    conn.execute(f"SELECT jmsq.reject(receipt, 'broken') FROM {receive}", [queue])


def test_peek_pages_through_what_browse_gives(conn):
    conn.execute("SELECT jmsq.send('q', n, priority => n % 3) FROM generate_series(1, 45) n")
    pages = [column(conn, "SELECT id FROM jmsq.peek('q', skip => %s)", [n]) for n in (0, 20, 40)]
    assert [len(page) for page in pages] == [20, 20, 5]
    assert sum(pages, []) == column(conn, "SELECT id FROM jmsq.browse('q')")
    assert column(conn, "SELECT body FROM jmsq.peek('q', 'JMSPriority = 0', 2, skip => 1)") == [
        "6", "9"]
    same = "SELECT to_jsonb(m) - 'body_size' FROM jmsq.{}('q', NULL, 1) m"
    assert scalar(conn, same.format("peek")) == scalar(conn, same.format("browse"))


@pytest.mark.parametrize("copies", [1, 3])
def test_peek_cuts_a_body_at_a_whole_character_and_reads_no_more(conn, copies):
    conn.execute("SELECT jmsq.subscribe('t', 's' || n) FROM generate_series(1, %s) n", [copies])
    conn.execute("""SELECT jmsq.publish('t', 'ééé' || string_agg(md5(n::text), ''))
                      FROM generate_series(1, 100000) n""")
    conn.execute(r"SELECT jmsq.publish('t', '\x000102030405'::bytea), jmsq.publish('t', NULL)")
    peek = "SELECT body, body_bytes, body_size FROM jmsq.peek('s1', max_body_bytes => 5)"
    assert rows(conn, peek) == [("éé", None, 3_200_006), (None, b"\0\1\2\3\4", 6), (None, None, 0)]
    plan = scalar(conn, f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {peek}")[0]["Plan"]
    assert plan["Shared Hit Blocks"] + plan["Shared Read Blocks"] < 50  # the body has 400


def test_purge_ids_spares_what_came_or_came_back_after_the_count(conn):
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['held', 'shown', 'taken'])")
    conn.execute("SELECT jmsq.send('q', 'later', delay_ms => 600000, priority => 0)")
    held = scalar(conn, "SELECT receipt FROM jmsq.receive('q', lease_ms => 60000)")
    ids = scalar(conn, "SELECT jmsq.waiting_ids('q')")
    assert ids == [2, 3, 4]
    conn.execute("SELECT jmsq.release(%s), jmsq.send('q', 'new')", [held])
    conn.execute("SELECT jmsq.receive('q', 0, $$JMSMessageID = 'ID:3'$$, lease_ms => 60000)")

    assert scalar(conn, "SELECT jmsq.purge_ids('q', '{}')") == 0
    assert scalar(conn, "SELECT jmsq.purge_ids('q', %s)", [ids[::-1]]) == 2
    left = column(conn, "SELECT body FROM jmsq.browse('q', state => 'all') ORDER BY id")
    assert left == ["held", "taken", "new"]


def test_redrive_ids_takes_those_listed_that_still_match(conn):
    conn.execute("SELECT jmsq.send('q', n, priority => n) FROM generate_series(1, 4) n")
    kill_all(conn, "q")
    assert scalar(conn, "SELECT jmsq.waiting_ids('q.DLQ', 'JMSPriority < 4', 2)") == [3, 2]
    assert scalar(conn, "SELECT jmsq.redrive_ids('q.DLQ', '{1,2,3}', 'JMSPriority > 1')") == 2
    assert column(conn, "SELECT body FROM jmsq.browse('q')") == ["3", "2"]


def test_restore_keeps_every_header_and_a_dead_letter_can_go_home(conn, connect, make_role):
    role = make_role()
    conn.execute("SELECT jmsq.grant('#', %s, 'send')", [role])
    sender = connect(user=role, application_name="till")
    sender.execute("SELECT jmsq.send('home', 'dead')")
    kill_all(conn, "home")
    sender.execute(r"""
        SELECT jmsq.send('home.DLQ', '{"a":  1.50}'::json, 9, 600000, NULL, false,
                         '{"n": 1.0, "none": null}', 'c', 'r', 't', 'g', 3, body_type => 'map'),
               jmsq.send('home.DLQ', '\x00ff'::bytea, delay_ms => 600000),
               jmsq.send('home.DLQ', NULL, 0)""")
    conn.execute("SELECT jmsq.receive('home.DLQ', lease_ms => 60000)")
    conn.execute("SELECT jmsq.configure('copy', default_ttl_ms => 1000)")

    assert scalar(conn, COPY, ["copy", "home.DLQ"]) == 4
    assert kept(conn, "copy") == kept(conn, "home.DLQ")
    assert rows(conn, "SELECT ready, delayed FROM jmsq.stats WHERE name = 'copy'") == [(3, 1)]
    assert scalar(conn, "SELECT jmsq.redrive('copy')") == 1
    assert column(conn, "SELECT body FROM jmsq.receive('home')") == ["dead"]


@pytest.mark.parametrize("rights, keeps_past", [("send, browse", False), ("all", True)])
def test_restore_forges_no_header_without_the_right(conn, connect, make_role, rights, keeps_past):
    conn.execute("SELECT jmsq.send('q', 'x')")
    kill_all(conn, "q")
    role = make_role()
    conn.execute("SELECT jmsq.grant('#', %s, %s)", [role, rights])
    importer, warnings = connect(user=role), []
    importer.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    importer.execute(COPY, ["copy", "q.DLQ"])
    assert rows(conn, """
        SELECT c.user_id, c.sent_at = m.sent_at, c.properties = m.properties, c.destination = 'q'
          FROM jmsq.browse('copy') c, jmsq.browse('q.DLQ') m""") == [(role, *[keeps_past] * 3)]
    assert len(warnings) == (1 if keeps_past else 2)


@pytest.mark.parametrize("message, sqlstate", [
    ('{"priority": 10}', "22023"),
    ('{"delivery_count": -1}', "22023"),
    ('{"delivery_count": 2147483647}', "22023"),
    ('{"expires_at": "-infinity"}', "22023"),
    ('{"body": "a", "body_bytes": "b"}', "22023"),
    ('{"body": "a", "body_type": "map"}', "JQ003"),
    ('{"properties": {"a": []}}', "JQ003"),
    ('{"properties": {"JMS_jmsq_dead_at": 1.5}}', "22023"),
    ('{"properties": {"JMS_jmsq_reason": true}}', "22023"),
])
def test_restore_checks_a_message_as_a_send_does(conn, message, sqlstate):
    with raises_sqlstate(sqlstate):
        record = "json_populate_record(NULL::jmsq.message, %s)"
        conn.execute(f"SELECT jmsq.restore('q', ARRAY[{record}])", [message])


@pytest.mark.parametrize("message, warns", [
    ('{"body": "a"}', False),
    ('{"properties": {"JMS_jmsq_reason": "rejected"}}', True),
    ('{"destination": "elsewhere"}', True),
    ('{"delivery_count": 3}', True),
])
def test_restore_drops_nothing_without_a_warning(conn, connect, make_role, message, warns):
    role = make_role()
    conn.execute("SELECT jmsq.grant('q', %s, 'send')", [role])
    importer, warnings = connect(user=role), []
    importer.add_notice_handler(warnings.append)
    record = "json_populate_record(NULL::jmsq.message, %s)"
    importer.execute(f"SELECT jmsq.restore('q', ARRAY[{record}])", [message])
    assert len(warnings) == warns


def test_restore_obeys_the_queue(conn):
    conn.execute("""SELECT jmsq.send_batch('q', ARRAY[1, 2, 3], properties => '{"k": 1}')""")
    conn.execute("""SELECT jmsq.configure('short', max_length => 2), jmsq.create_topic('t'),
                           jmsq.configure('last', last_value_property => 'k')""")
    for target, sqlstate in [("short", "JQ006"), ("t", "JQ001")]:
        with raises_sqlstate(sqlstate):
            conn.execute(COPY, [target, "q"])
    conn.execute(COPY, ["last", "q"])
    assert column(conn, "SELECT body FROM jmsq.browse('last')") == ["3"]


def test_my_rights_adds_up_the_grants(conn, connect, make_role):
    role = make_role()
    conn.execute("SELECT jmsq.grant('a.*', %s, 'browse')", [role])
    conn.execute("SELECT jmsq.grant('a.b', 'public', 'send')")
    query = "SELECT jmsq.my_rights('a.b'), jmsq.my_rights('b')"
    assert rows(connect(user=role), query) == [(["send", "browse"], [])]
    assert rows(conn, query) == [(["send", "receive", "browse", "manage"],) * 2]


def test_a_restored_message_stays_its_senders_through_a_rename(conn, connect, make_role):
    sender, other = make_role(), make_role()
    conn.execute("SELECT jmsq.grant('#', 'public', 'send')")
    connect(user=sender).execute("SELECT jmsq.send('q', 'x')")
    conn.execute(COPY, ["copy", "q"])
    conn.execute(f"ALTER ROLE {sender} RENAME TO {sender}_2; ALTER ROLE {other} RENAME TO {sender}")
    cancel = "SELECT jmsq.cancel('copy', %s)"
    copied = column(conn, "SELECT id FROM jmsq.browse('copy')")
    with raises_sqlstate("42501"):
        connect(user=sender).execute(cancel, copied)
    assert scalar(connect(user=f"{sender}_2"), cancel, copied)
