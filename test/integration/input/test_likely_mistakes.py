"""A slip draws one WARNING with its remedy, and correct use draws none."""

import json

import psycopg
import pytest
from psycopg.types.json import Jsonb

from helpers.support import column, raises_sqlstate, scalar

BOM = "\ufeff"


class Session:
    """A connection that keeps its warnings."""

    def __init__(self, conn):
        self.conn = conn
        self.warnings = []
        conn.add_notice_handler(self.note)

    def note(self, notice):
        if notice.severity_nonlocalized == "WARNING":
            self.warnings.append(notice.message_hint)

    def hints(self, query, *params):
        """The hints of the warnings that a statement draws."""
        self.warnings.clear()
        self.conn.execute(query, params or None)
        return list(self.warnings)

    def warns_once(self, remedy, query, *params):
        hints = self.hints(query, *params)
        assert len(hints) == 1 and remedy in hints[0], (query, params, hints)
        assert self.hints(query, *params) == []


@pytest.fixture
def session(conn):
    return Session(conn)


def depth(conn, queue):
    return scalar(conn, "SELECT count(*) FROM jmsq.browse(%s, state => 'all')", [queue])


SELECTOR_SLIPS = {
    "correlation_id IS NULL": "JMSCorrelationID",
    "CORRELATION_ID = 'a'": "JMSCorrelationID",
    "priority > 3": "JMSPriority",
    "type IN ('a')": "JMSType",
    "id = 1": "JMSMessageID",
    "AMQPriority = 4": "JMSPriority",
    "AMQDurable = 'DURABLE'": "JMSDeliveryMode",
    "_AMQ_ORIG_QUEUE = 'q'": "JMS_jmsq_original_destination",
    "jmspriority = 4": "JMSPriority",
    "JMS_Type = 'a'": "JMSType",
    "JMS_jmsq_origin = 'q'": "JMS_jmsq_original_destination",
    "JMSCorrelationId = 'a'": "JMSCorrelationID",
    "JMSCorrelation = 'a'": "JMSCorrelationID",
    "JMSMessageId = 'ID:1'": "JMSMessageID",
    "JMSGroupID = 'g'": "JMSXGroupID",
    "JMSDeliveryCount > 1": "JMSXDeliveryCount",
    "JMSPriorty = 4": "JMSPriority",
    "JMSRedelivered = TRUE": "JMSXDeliveryCount",
    "JMSExpiration > 0": "expires_at",
    "JMSDeliveryMode = 2": "'PERSISTENT'",
    "JMSMessageID = 4": "'ID:4'",
    "'17' <> JMSMessageID": "'ID:17'",
    "JMSPriority = '4'": "0 to 9",
    "JMSTimestamp > 1700000000": "milliseconds",
    "JMSCorrelationID = 7": "single quotes",
    "JMSXGroupSeq = -1": "from 1",
    "JMSXProducerTXID BETWEEN 1 AND 9": "single quotes",
    "JMSXDeliveryCount LIKE '1%'": "no quotes",
    "event-type = 'created'": "`event-type`",
    "'a'<>x-b3-flags": "`x-b3-flags`",
    "a - b = 'c'": "backticks",
    "order-id = '7'": "`order-id`",
    "'region' = 'EU'": "no quotes",
    "JMSXProducerTXID = 'tx-7'": "single quotes",
    "replyTo = 'a'": "reply_to",
    "dedupe_key = 'k'": "as a property",
}

CORRECT_SELECTORS = [
    "region = 'EU' OR absent IS NULL",
    "`correlation_id` IS NULL AND `JMSRedelivered` IS NULL AND `event-type` = 'created'",
    "JMSDeliveryMode IN ('PERSISTENT', 'NON_PERSISTENT') AND JMSDeliveryMode LIKE 'NON%'",
    "JMSMessageID = 'ID:4' OR JMSMessageID LIKE 'ID:%' OR JMSCorrelationID = '7'",
    "JMSPriority < 10 AND JMSPriority > -1 AND JMSPriority = 4.0 AND JMSPriority + 6 = 10",
    "JMSTimestamp > 0 AND JMSTimestamp BETWEEN 1700000000000 AND 1900000000000",
    "JMSXGroupSeq = 1 OR JMSXDeliveryCount = 0 OR JMSType = region OR JMSType = ''",
    "JMS_jmsq_reason = 'expired' OR JMS_acme = 1 OR JMSX_acme IS NULL OR jmsbridge = 1",
    "JMSTimestamp < 9223372036854775807 AND a < 2026 - 12 AND a < 2000 / 10 - 1 AND a < 90-7-1",
    "a > 2000 - 15 - 5 OR a > 2000 / 10 / 2 OR a > 2000 -15 -5",
    "a-b = 3 OR a - b > c",
    "'1' = '1' AND JMSXProducerTXID = '740'",
]


def test_each_slip_in_a_selector_warns_once(session):
    session.conn.execute("SELECT jmsq.send('q', 'x', correlation_id => 'a')")
    for selector, remedy in SELECTOR_SLIPS.items():
        session.warns_once(remedy, "SELECT jmsq.browse('q', %s)", selector)


def test_a_time_that_is_not_in_milliseconds_warns(connect):
    for selector in [
        "JMSTimestamp < 1700000000000000",
        "JMSTimestamp < 1.7e18",
        "JMSTimestamp BETWEEN 20261230 AND 20261231",
        "JMSTimestamp < 20261230120000",
        "JMSTimestamp > 2026-12-31",
        "day <> 31/12/2026",
    ]:
        Session(connect()).warns_once("milliseconds", "SELECT jmsq.browse('q', %s)", selector)


def test_correct_selectors_never_warn(session):
    session.conn.execute("SELECT jmsq.send('q', 'x')")
    for selector in CORRECT_SELECTORS:
        assert session.hints("SELECT jmsq.browse('q', %s)", selector) == [], selector


def test_every_column_of_a_message_is_known(session):
    session.conn.execute("SELECT jmsq.send('q', 'x')")
    names = [c.name for c in session.conn.execute("SELECT * FROM jmsq.browse('q')").description]
    for name in names:
        session.warns_once(f"`{name}`", "SELECT jmsq.browse('q', %s)", f"{name} = 1")


def test_every_property_of_a_dead_letter_is_known(session):
    session.conn.execute("SELECT jmsq.send('plain', 'x'), jmsq.send('q', 'x')")
    reject = "SELECT jmsq.reject(receipt, 'no') FROM jmsq.receive('q', ack_mode => 'client')"
    session.conn.execute(reject)
    names = column(session.conn, "SELECT jsonb_object_keys(properties) FROM jmsq.browse('q.DLQ')")
    assert names
    for name in names:
        assert session.hints("SELECT jmsq.browse('plain', %s)", f"{name} IS NULL") == []


def test_the_remedy_for_redelivered_selects_what_was_delivered(conn):
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['again', 'fresh'])")
    with conn.transaction(force_rollback=True):
        conn.execute("SELECT jmsq.receive('q')")
    selected = "SELECT body FROM jmsq.receive('q', 0, 'JMSXDeliveryCount > 0', max_messages => 2)"
    assert column(conn, selected) == ["again"]


@pytest.mark.parametrize("selector", ["JMSCorrelationId = 'a'", "correlation_id = 'a'"])
def test_every_call_that_takes_a_selector_warns(connect, selector):
    for number, call in enumerate(
        ["receive(%s, selector => %s)", "receive_body(%s, selector => %s)", "purge(%s, %s)"]
        + ["move(%s, 'other', %s)", "redrive(%s, %s)"]
    ):
        session = Session(connect())
        session.conn.execute("SELECT jmsq.send(%s, 'x')", [f"q{number}"])
        session.warns_once("JMSCorrelationID", f"SELECT jmsq.{call}", f"q{number}", selector)


@pytest.mark.parametrize("selector", ["JMSCorrelationId = 'a'", "correlation_id = 'a'"])
@pytest.mark.parametrize("call", ["history(%s, NULL, %s)", "replay(%s, 'r', 'epoch', NULL, %s)"])
def test_a_selector_on_history_warns(session, call, selector):
    session.conn.execute("SELECT jmsq.configure('q', retention_ms => 3600000)")
    session.conn.execute("SELECT jmsq.send('q', 'x')")
    assert scalar(session.conn, "SELECT jmsq.receive_body('q')") == "x"
    session.warns_once("JMSCorrelationID", f"SELECT jmsq.{call}", "q", selector)


def test_a_subscriber_is_warned_and_the_publisher_is_not(session, connect):
    selector = "JMSDeliveryMode = 2 OR type = 'a'"
    session.warns_once("'PERSISTENT'", "SELECT jmsq.subscribe('t', 's', selector => %s)", selector)
    assert Session(connect()).hints("SELECT jmsq.publish('t', 'x')") == []


def test_a_queues_setting_on_a_topic_warns_once(session):
    session.conn.execute("SELECT jmsq.create_topic('t')")
    session.warns_once("subscriptions", "SELECT jmsq.configure('t', max_deliveries => 3)")


def test_whoever_sets_a_handler_is_warned(session):
    session.conn.execute("CREATE FUNCTION work(jmsq.message) RETURNS void LANGUAGE sql AS ''")
    call = "SELECT jmsq.handle('q', 'work', selector => %s)"
    session.warns_once("JMSCorrelationID", call, "JMSCorrelationId = 'a'")


def test_a_property_that_senders_use_is_no_slip(session):
    send = "SELECT jmsq.send(%s, 'x', properties => %s)"
    for queue, properties in [("q", {}), ("q", {"state": "CA"}), ("q", {}), ("other", {})]:
        session.conn.execute(send, [queue, Jsonb(properties)])
    receive = "SELECT jmsq.receive(%s, selector => $$state = 'CA'$$)"
    assert session.hints(receive, "q") == []
    assert session.hints(receive, "q") == []
    session.warns_once("`state`", receive, "other")


def test_a_purge_that_a_slip_makes_destructive_deletes_nothing(conn):
    conn.execute("""SELECT jmsq.send('q', 'x', properties => '{"region": "EU"}')""")
    conn.execute("SELECT jmsq.send('q', 'y', correlation_id => 'a')")
    for selector in [
        "correlation_id IS NULL",
        "region = 'EU' OR correlation_id IS NULL",
        "NOT (correlation_id IS NOT NULL OR FALSE)",
        "JMSCorrelationId IS NULL AND TRUE",
        "NOT JMSDeliveryMode = 2",
        "JMSDeliveryMode <> 'persistent'",
        "JMSDeliveryMode NOT LIKE 'pers%'",
        "JMSMessageID NOT IN ('1', '2')",
        "JMSPriority <> 10",
        "JMSTimestamp > 1700000000",
        "JMSTimestamp > 2026-12-31",
        "JMSTimestamp < 1700000000000000",
        "Region IS NULL",
        "Region IS NULL OR region = 'none'",
        "REGION <> 'EU' OR REGION IS NULL",
        "(AMQGroupID IS NULL) = TRUE",
    ]:
        with raises_sqlstate("JQ002", "selector"):
            conn.execute("SELECT jmsq.purge('q', %s)", [selector])
        assert depth(conn, "q") == 2, selector


def test_a_purge_runs_if_no_deletion_rests_on_a_slip(conn):
    for selector, properties, deleted in [
        ("correlation_id = 'a'", {}, 0),
        ("`correlation_id` IS NULL", {}, 1),
        ("correlation_id = 'a'", {"correlation_id": "a"}, 1),
        ("correlation_id IS NULL", {"correlation_id": None}, 1),
        ("JMSRedelivered IS NULL OR region = 'EU'", {"region": "EU"}, 1),
        ("JMSDeliveryMode IN ('PERSISTENT', '2')", {}, 1),
        ("region IS NULL AND Region IS NOT NULL", {"Region": "EU"}, 1),
        ("Region = 'EU' AND (region IS NULL OR region = 'US')", {"Region": "EU"}, 1),
        ("cents > 2000 - 15 - 5", {"cents": 5000}, 1),
        ("`Region` IS NULL", {"region": "EU"}, 1),
        ("Region IS NULL OR region = 'EU'", {"region": "EU"}, 1),
        ("Region IS NULL", {"Region": None, "region": "EU"}, 1),
    ]:
        conn.execute("SELECT jmsq.send('q', 'x', properties => %s)", [Jsonb(properties)])
        assert scalar(conn, "SELECT jmsq.purge('q', %s)", [selector]) == deleted, selector
        conn.execute("SELECT jmsq.purge('q')")


NAME_SLIPS = {
    "prices.>": '"prices.#"',
    ">": '"#"',
    "sensors/+/heat": '"sensors.*.heat"',
    "prices.%": '"prices.#"',
    "a,b": "two calls",
    "queue://orders": '"orders"',
    "TOPIC://news": '"news"',
    "queue:///orders": '"orders"',
    "jms:queue:orders": '"orders"',
    "jms.queue.orders": '"orders"',
    "/queue/orders": '"orders"',
    "/amq/queue/orders": '"orders"',
    "/exchange/amq.topic/a": "topic",
    "orders::audit": '"audit"',
    "orders?consumer.exclusive=true": '"orders"',
    "Consumer.A.VirtualTopic.Orders": "jmsq.subscribe",
    "$share/workers/jobs": "jmsq.subscribe",
    "temp-queue://replies": "create_temporary_queue",
    "amq.rabbitmq.reply-to": "create_temporary_queue",
    "persistent://public/default/orders": '"orders"',
    "dynamicQueues/orders": '"orders"',
    "java:/jms/queue/orders": '"orders"',
    "amqp://broker/orders": '"orders"',
    "arn:aws:sqs:eu-west-1:123456789012:orders": "last colon",
}


def test_each_slip_in_a_new_name_warns_once_and_the_name_works(session, connect):
    later = Session(connect())
    for name, remedy in NAME_SLIPS.items():
        session.warns_once(remedy, "SELECT jmsq.send(%s, 'x')", name)
        assert later.hints("SELECT jmsq.send(%s, 'x')", name) == []
        assert later.hints("SELECT jmsq.browse(%s)", name + ".DLQ") == []
        assert depth(later.conn, name) == 3


def test_correct_names_never_warn(session):
    for name in ["a/b", "c++", "a>b", "100%", "queue", "queue:orders", "topics.a", "why?", "a:b"]:
        assert session.hints("SELECT jmsq.send(%s, 'x')", name) == [], name
    for pattern in ["prices.#", "*.eu.*", "#"]:
        assert session.hints("SELECT jmsq.subscribe(%s)", pattern) == [], pattern


def test_every_call_that_takes_a_new_name_or_a_pattern_warns(session):
    for number, call in enumerate(
        ["create_queue(%s)", "create_topic(%s)", "publish(%s, 'x')", "configure(%s)"]
        + ["configure('q', dead_letter_queue => %s)", "move('q', %s)", "receive(%s)"]
        + ["listen(%s)", "subscribe(%s)", "subscribe('*.' || %s)", "subscribe('t', %s)"]
        + ["grant(%s, 'public', 'send')"]
    ):
        session.warns_once("#", f"SELECT jmsq.{call}", f"n{number}.>")
    session.warns_once("between dots", "SELECT jmsq.subscribe('orders-.*')")


def test_a_name_with_an_invisible_edge_is_not_created(conn):
    for name in [BOM + "q", "q\u200b", "\u200eq", "q\u00ad", "q\u2060", "q\ufe0f", "é\u200d\ufe0f"]:
        for call in [
            "send(%s, 'x')",
            "publish(%s, 'x')",
            "create_queue(%s)",
            "configure(%s)",
            "configure('q', expiry_queue => %s)",
            "subscribe(%s, 's')",
            "subscribe('t', %s)",
        ]:
            with raises_sqlstate("JQ001", "invisible character U+", "Type the name again"):
                conn.execute(f"SELECT jmsq.{call}", [name])
    assert column(conn, "SELECT name FROM jmsq.destinations") == []

    for name in ["a\u200cb", "\u2764\ufe0f", "\U0001f3f4\U000e0067\U000e007f"]:
        assert scalar(conn, "SELECT jmsq.create_queue(%s)", [name])


@pytest.mark.parametrize("release", ["1.0"])
def test_a_name_with_an_invisible_edge_that_exists_keeps_working(old_cluster):
    queue, subscription = BOM + "q", BOM + "s"
    with old_cluster.connect() as conn:
        conn.execute("SELECT jmsq.create_queue(%s), jmsq.subscribe('t', %s)", [queue, subscription])
    old_cluster.installation.install_jmsq()
    old_cluster.sql("ALTER EXTENSION jmsq UPDATE")

    with old_cluster.connect() as conn:
        session = Session(conn)
        for call in [
            "send(%s, 'x')",
            "create_queue(%s)",
            "configure('other', expiry_queue => %s)",
            "reject(receipt) FROM jmsq.receive(%s, ack_mode => 'client')",
        ]:
            assert session.hints(f"SELECT jmsq.{call}", queue) == []
        assert depth(conn, queue + ".DLQ") == 1
        assert session.hints("SELECT jmsq.subscribe('u', %s, replace => true)", subscription) == []


@pytest.mark.parametrize("encoding, name", [("LATIN1", "q\u00ad"), ("SQL_ASCII", BOM + "q")])
def test_invisible_characters_are_seen_in_other_encodings(make_database, connect, encoding, name):
    database = make_database(f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    with raises_sqlstate("JQ001", "invisible"):
        connect(database, client_encoding="UTF8").execute("SELECT jmsq.create_queue(%s)", [name])


@pytest.mark.parametrize("setting", ["tenant_property", "last_value_property"])
def test_a_setting_that_names_a_property_no_sender_means_warns(session, setting):
    query = f"SELECT jmsq.configure('q', {setting} => %s)"
    for name, remedy in {
        "tenant ": "Trim",
        "\N{NO-BREAK SPACE}tenant": "Trim",
        BOM + "tenant": "Type the name again",
        "`tenant-id`": "backticks",
        "jmsxgroupid": "JMSXGroupID",
    }.items():
        session.warns_once(remedy, query, name)
    for name in ["t", "tenant-id", "tenant id", "group_id", "JMSXGroupID", "\u00e0", ""]:
        assert session.hints(query, name) == []


def test_a_keyword_may_have_spaces_around_it(conn):
    conn.execute("SELECT jmsq.send('q', '{}', body_type => ' Map')")
    assert column(conn, "SELECT body_type FROM jmsq.browse('q', state => 'ready ')") == ["map"]
    assert scalar(conn, "SELECT receipt FROM jmsq.receive('q', ack_mode => E' client\\n')")
    conn.execute("SELECT jmsq.schedule('s', '@yearly', 'q', 'x', missed => ' ALL ')")
    with raises_sqlstate("22023", "not known"):
        conn.execute("SELECT jmsq.receive('q', ack_mode => ' ')")


def test_a_property_that_only_looks_like_a_delay_warns_once_and_is_kept(session):
    for name, remedy in {"deliverAfter": "delay_ms", "deliverAt": "deliver_at"}.items():
        send = "SELECT jmsq.send('q', 'x', properties => %s)"
        session.warns_once(remedy, send, json.dumps({name: 5}))
        received = "SELECT properties FROM jmsq.receive('q', max_messages => 2)"
        assert column(session.conn, received) == [{name: 5}] * 2


def test_a_foreign_header_beside_its_argument_is_no_slip(session):
    session.conn.execute("SELECT jmsq.configure('latest', last_value_property => '_AMQ_LVQ_NAME')")
    for queue, name, argument in [
        ("q", "x-delay", "delay_ms => 5"),
        ("q", "Nats-Msg-Id", "dedupe_key => 'k'"),
        ("q", "x-request-id", "priority => 1"),
        ("latest", "_AMQ_LVQ_NAME", "priority => 1"),
    ]:
        send = f"SELECT jmsq.send(%s, 'x', properties => %s, {argument})"
        assert session.hints(send, queue, json.dumps({name: 5})) == []


def test_a_message_that_expires_before_it_is_due_warns(conn, connect):
    conn.execute("SELECT jmsq.subscribe('t', 's')")
    conn.execute("SELECT jmsq.configure('s', default_ttl_ms => 1000)")
    for call in [
        "send('q', 'x', delay_ms => 60000, ttl_ms => 1000)",
        "send_batch('q', ARRAY['x', 'y'], delay_ms => 1000, ttl_ms => 1000)",
        "send('q', 'x', deliver_at => now() + '1 day', ttl_ms => 1000)",
        "publish('t', 'x', delay_ms => 60000, ttl_ms => 1000)",
    ]:
        Session(connect()).warns_once("both count from the send", f"SELECT jmsq.{call}")

    session = Session(conn)
    assert session.hints("SELECT jmsq.send('q', 'x', delay_ms => 1000, ttl_ms => 1001)") == []
    assert session.hints("SELECT jmsq.send('q', 'x', deliver_at => '2001-1-1', ttl_ms => 9)") == []
    assert session.hints("SELECT jmsq.publish('t', 'x', delay_ms => 60000)") == []


@pytest.mark.parametrize("how", ["SET", "options", "ALTER DATABASE", "under SET LOCAL"])
def test_a_misspelt_default_mode_never_gives_auto(conn, connect, database, how):
    conn.execute("SELECT jmsq.send('q', 'x')")
    if how == "ALTER DATABASE":
        connect().execute(f"ALTER DATABASE {database} SET jmsq.default_ack_mode = clint")
    consumer = connect(options="-c jmsq.default_ack_mode=clint") if how == "options" else connect()
    if "SET" in how:
        consumer.execute("SET jmsq.default_ack_mode = clint")
    if how == "under SET LOCAL":
        with consumer.transaction():
            consumer.execute("SET LOCAL jmsq.default_ack_mode = client")
            consumer.execute("SELECT jmsq.browse('q')")

    for call in ["receive", "receive_body", "receive"]:
        with raises_sqlstate("22023", '"clint" is not known', "client"):
            consumer.execute(f"SELECT jmsq.{call}('q')")
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        consumer.execute("SET jmsq.default_ack_mode = clint")

    consumer.execute("SET jmsq.default_ack_mode = 'Client_Acknowledge'")
    assert scalar(consumer, "SHOW jmsq.default_ack_mode") == "client"
    assert scalar(consumer, "SELECT receipt FROM jmsq.receive('q')") is not None


def test_a_misspelt_default_mode_does_not_fail_a_parallel_query(connect):
    conn = connect(options="-c jmsq.default_ack_mode=clint")
    conn.execute("SELECT jmsq.send('q', 'x')")
    force = "force_parallel_mode" if conn.info.server_version < 160000 else "debug_parallel_query"
    conn.execute(f"SET {force} = on")
    plan = "\n".join(column(conn, "EXPLAIN ANALYZE SELECT count(*) FROM pg_class"))
    assert "Gather" in plan
