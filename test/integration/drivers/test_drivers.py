"""The API through psycopg, JDBC and node-postgres, and each trap in docs/drivers.md."""

import json
import select
import subprocess
from datetime import datetime, timezone

import psycopg
import pytest
from psycopg.types.json import Jsonb

from helpers.drivers import Jdbc, Node, Psycopg, address, java_command, node_command, tcp_cluster
from helpers.manual import example
from helpers.support import column, raises_sqlstate, rows, scalar, wait_until

pytestmark = pytest.mark.drivers

NO_SUCH_FUNCTION = "42883"
LONG_AGO = datetime(2020, 1, 1, tzinfo=timezone.utc)
HOUR_MS = 3_600_000
JDBC_CASTS = {
    "properties": "?::jsonb",
    "duration": "?::interval",
    "handler": "?::regproc",
    "ids": "?::bigint[]",
    "messages": "?::jmsq.message[]",
}


@pytest.fixture(scope="module")
def cluster(installation):
    with tcp_cluster(installation) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def jdbc_process(tmp_path_factory):
    with Jdbc(tmp_path_factory.mktemp("classes")) as probe:
        yield probe


@pytest.fixture(scope="module")
def node_process():
    with Node() as probe:
        yield probe


@pytest.fixture
def jdbc(jdbc_process, cluster, database):
    jdbc_process.connect(cluster, database)
    return jdbc_process


@pytest.fixture
def node(node_process, cluster, database):
    node_process.connect(cluster, database)
    return node_process


@pytest.fixture
def python(cluster, database):
    driver = Psycopg()
    driver.connect(cluster, database)
    yield driver
    driver.conn.close()


@pytest.fixture(params=["python", "jdbc", "node"])
def driver(request):
    return request.getfixturevalue(request.param)


class Caller:
    """caller.send(...) calls jmsq.send with a parameter for each argument; gives the first column.

    It uses only the casts that the manual asks for, and notes which functions it has called.
    """

    def __init__(self, driver, conn):
        self.driver = driver
        self.arguments = dict(
            rows(
                conn,
                r"""SELECT proname, coalesce(proargnames[1:pronargs], '{}') FROM pg_proc
                     WHERE pronamespace = 'jmsq'::regnamespace AND proname NOT LIKE '\_%'""",
            )
        )
        self.uncalled = set(self.arguments)

    def __getattr__(self, function):
        def call(*values, select="*"):
            self.uncalled.discard(function)
            names = self.arguments[function]
            cast = JDBC_CASTS if isinstance(self.driver, Jdbc) else {}
            if cast and function == "send_many":
                cast = cast | {"properties": "?::jsonb[]"}
            marks = ", ".join(cast.get(name, "?") for name in names)
            statement = "CALL" if function == "wait" else f"SELECT {select} FROM"
            padded = [*values, *[None] * (len(names) - len(values))]
            result = self.driver.rows(f"{statement} jmsq.{function}({marks})", *padded)
            return [row[0] for row in result]

        return call


def numbers(values):
    """node-postgres gives a bigint as a string."""
    return [int(value) for value in values]


def lease(call, queue):
    return call.receive(queue, 0, None, None, HOUR_MS, 10, select="receipt")


def call_those_on_one_message(call):
    (message,) = numbers(call.send_returning("one", "a", select="id"))
    assert call.amend("one", message, "b") == [True]
    assert call.reschedule("one", message, HOUR_MS) == [True]
    assert numbers(call.ms("1 hour")) == [HOUR_MS]
    assert call.explain("one", message, select="obstacle") == ["delay"]
    assert call.cancel("one", message) == [True]


def call_those_on_history_and_tenants(call):
    settings = {"retention_ms": HOUR_MS, "tenant_property": "JMSXGroupID"}
    call.configure("kept", *map(settings.get, call.arguments["configure"][1:]))
    call.configure_tenant("kept", "acme")
    assert call.pause_tenant("kept", "acme") == call.resume_tenant("kept", "acme") == [True]
    call.send("kept", "a")
    assert numbers(call.tenants("kept", select="sum(ready)::int")) == [1]
    call.receive("kept")
    assert call.history("kept", select="event") == ["acknowledged"]
    assert numbers(call.replay("kept", "again", LONG_AGO, None, "TRUE")) == [1]


def call_those_that_run_in_the_background(call, conn):
    assert len(call.cron_times("@daily", select="true")) == 5
    assert call.schedule("yearly", "@yearly", "reports", "run", select="schedule > now()") == [True]
    assert call.pause_schedule("yearly") == call.resume_schedule("yearly") == [True]
    assert call.run_schedule("yearly") == call.browse("reports", select="id")
    assert call.unschedule("yearly") == [True]
    assert call.close_barrier("parts", "whole", "done") == [True]
    assert call.drop_barrier("parts") == [True]

    conn.execute("CREATE FUNCTION ignore(jmsq.message) RETURNS int RETURN 0")
    assert call.handle("idle", "ignore") == call.unhandle("idle") == [True]


def call_those_for_client_libraries(call):
    assert len(call.send_many(["many"], ["a", "b"])) == 2
    assert call.settle(lease(call, "many"), ["ack", "ack"], select="true = ALL (settle)") == [True]
    assert call.reserve_ids("many", 10, select="first_id > 0") == [True]
    assert call.prefetch_limit("many", 10) == [10]
    assert call.wake("jmsq.wake.nobody") == [False]


def call_those_for_operators(call):
    (message,) = map(str, call.send("stuck", "a"))
    assert call.peek("stuck", select="body") == ["a"]
    assert call.waiting_ids("stuck", "TRUE", select="waiting_ids[1]::text") == [message]
    assert call.diagnose("stuck", select="obstacle") == ["consumer"]
    assert call.my_rights("stuck", select="cardinality(my_rights)") == [4]
    assert numbers(call.retry_now("stuck") + call.restore("stuck", "{}")) == [0, 0]
    assert numbers(call.redrive_ids("stuck.DLQ", [message], "TRUE")) == [0]
    assert numbers(call.purge_ids("stuck", [message], "TRUE")) == [1]
    assert call.set_selector(*call.subscribe("t", "picky", None, None, "a = 1")) == [True]
    assert numbers(call.adopt("nobody")) == [0]
    assert len(call.help()) > 50


def test_every_function_takes_null_for_each_optional_argument(driver, conn):
    call = Caller(driver, conn)
    assert call.create_queue("q") == call.create_topic("t") == [True]
    call.configure("q")
    assert numbers(call.send("q", "a") + call.send_batch("q", ["b", "c", "d"])) == [1, 2, 3, 4]
    assert numbers(call.reply("q", None)) == [5]
    assert call.wait(["q"]) == ["q"]
    assert call.browse("q", select="body") == ["a", "b", "c", "d", None]
    assert call.receive("q", select="body") == ["a"]
    assert call.receive_body("q") == ["b"]

    c, d, empty = lease(call, "q")
    assert call.extend(c, HOUR_MS, select="extend > now()") == call.ack(c) == [True]
    call.release(d)
    call.reject(empty)
    assert numbers(call.redrive("q.DLQ", "TRUE") + call.move("q", "r", "TRUE")) == [1, 2]
    assert numbers(call.ack_batch(lease(call, "r"))) == [2]
    assert numbers(call.acknowledge() + call.recover() + call.maintain()) == [0, 0, 0]
    assert numbers(call.purge("q", "TRUE") + call.reclaim("q", "TRUE")) == [0, 0]

    (subscription,) = call.subscribe("t")
    call.publish("t", "news")
    assert call.receive_body(subscription) == ["news"]
    call.detach(subscription)
    call.unsubscribe(*call.subscribe("t", "s"))
    temporary = call.create_temporary_queue() + call.create_temporary_topic()
    assert [name[:5] for name in temporary] == ["jmsq.", "jmsq."]

    call_those_on_one_message(call)
    call_those_on_history_and_tenants(call)
    call_those_that_run_in_the_background(call, conn)
    call_those_for_client_libraries(call)
    call_those_for_operators(call)

    assert call.listen("q") == call.channel("q") == ["jmsq_q"]
    call.unlisten("q")
    call.pause("q")
    call.resume("q")
    call.grant("q", "public", "send")
    call.revoke("q", "public", "send")
    assert "error" not in call.health()
    assert call.drop("q") == [True]
    assert call.uncalled == set()


def test_every_optional_argument_takes_a_value_with_no_cast(driver, conn):
    call = Caller(driver, conn)
    call.configure("q", 3, 10, 1.5, 20, "dead", "old", HOUR_MS, 100, 30)
    assert rows(conn, "SELECT * FROM jmsq.destinations WHERE name = 'q'") == [
        ("q", "queue", 3, 10, 1.5, 20, "dead", "old", HOUR_MS, 100, 30, False, False)
    ]

    assert call.subscribe("t", "s", True, False, "n = 1", False, True) == ["s"]
    options = [7, HOUR_MS, None, False, '{"n": 1}', "c", "r", "type", "g", 2, LONG_AGO]
    call.send("q", "{}", *options, "key", "map")
    call.send_batch("q", ["{}"], *options, "map")
    call.publish("t", "{}", *options, "key", "map")
    headers = """SELECT priority, expires_at > now(), persistent, properties, correlation_id,
                        reply_to, type, group_id, group_seq, body_type
                   FROM unnest('{q,s}'::text[]) name, jmsq.browse(name)"""
    assert rows(conn, headers) == [(7, True, False, {"n": 1}, "c", "r", "type", "g", 2, "map")] * 3

    call.send("r", "later", None, None, HOUR_MS)
    assert call.browse("r", "TRUE", 1, "delayed", select="body") == ["later"]
    call.reply("r", "answer", "c", '{"n": 2}')
    assert call.wait(["q.none", "r"], 1000, "") == ["r"]
    assert call.receive_body("r", 1000, "n = 2", "dups_ok") == ["answer"]

    first, second = call.receive("q", 1000, "n = 1", "client", None, 2, select="receipt")
    call.reject(first, "bad")
    call.release(second, HOUR_MS, "busy", False)
    assert call.ack(first, True) == [False]
    assert numbers(call.ack_batch([first, second], True)) == [0]
    assert numbers(call.redrive("dead", "n = 1", 5) + call.move("q", "r", "n = 1", 5)) == [1, 2]
    assert call.drop("r", True) == [True]


TEXT = "it's \\ \"naïve\" ☃ 🙂\n$1 ? %s"
BYTES = bytes(range(256))

# The body's expression, its parameter, the body_type asked for, and what comes back.
BODIES = [
    ("?", TEXT, None, ("text", TEXT, None)),
    ("?", "", None, ("text", "", None)),
    ("?", 42, None, ("text", "42", None)),
    ("?", None, None, ("none", None, None)),
    ("?::bytea", BYTES, None, ("bytes", None, BYTES)),
    ("?::bytea", b"", None, ("bytes", None, b"")),
    ("?::bytea", BYTES, "object", ("object", None, BYTES)),
    ("?", '{"a":[1]}', None, ("text", '{"a":[1]}', None)),
    ("?", '{"a":[1]}', "object", ("object", '{"a":[1]}', None)),
    ("?::json", '{"a":[1]}', None, ("object", '{"a":[1]}', None)),
    ("?::jsonb", '{"a":[1]}', None, ("object", '{"a": [1]}', None)),
    ("?::text[]", ["a", "b"], None, ("object", '["a","b"]', None)),
    ("ROW(?::int)", 1, None, ("object", '{"f1":1}', None)),
    ("?", '{"a":1}', "map", ("map", '{"a":1}', None)),
    ("?", '[1,"a"]', "stream", ("stream", '[1,"a"]', None)),
]


@pytest.mark.parametrize("simple", [False, True], ids=["extended", "simple"])
def test_each_body_type_comes_back_unchanged(driver, cluster, database, simple):
    driver.connect(cluster, database, simple)
    for expression, body, body_type, expected in BODIES:
        if simple and isinstance(driver, Jdbc) and isinstance(body, bytes):
            body = "\\x" + body.hex()  # 42.5 cannot write a byte[] into the statement
        driver.rows(f"SELECT jmsq.send('q', {expression}, body_type => ?)", body, body_type)
        received = driver.rows("SELECT body_type, body, body_bytes FROM jmsq.receive(?)", "q")
        assert received == [expected], expression


def test_ids_stay_exact_past_32_and_53_bits(driver, conn):
    for expected in (2**31 + 1, 2**53 + 1):
        conn.execute("SELECT setval('jmsq.message_id', %s)", [expected - 1])
        sent = driver.value("SELECT jmsq.send('q', 'x')")
        assert sent == (str(expected) if isinstance(driver, Node) else expected)
        receive = "SELECT id, receipt FROM jmsq.receive('q', selector => ?, lease_ms => ?)"
        ((received, receipt),) = driver.rows(receive, f"JMSMessageID = 'ID:{sent}'", HOUR_MS)
        assert received == sent
        assert driver.value("SELECT jmsq.ack(?)", receipt) is True


def test_a_key_that_is_not_text_needs_a_cast(driver):
    for key in ("correlation_id", "group_id", "dedupe_key"):
        with raises_sqlstate(NO_SUCH_FUNCTION):
            driver.rows(f"SELECT jmsq.send('q', 'x', {key} => gen_random_uuid())")
        if isinstance(driver, Node):  # whose parameters have no type
            driver.rows(f"SELECT jmsq.send('q', 'x', {key} => ?)", 7)
            continue
        with raises_sqlstate(NO_SUCH_FUNCTION):
            driver.rows(f"SELECT jmsq.send('q', 'x', {key} => ?)", 7)
        driver.rows(f"SELECT jmsq.send('q', 'x', {key} => ?::text)", 7)
    keys = driver.rows("SELECT correlation_id, group_id FROM jmsq.browse('q')")
    assert keys == [("7", None), (None, "7"), (None, None)]


def test_a_request_is_answered_only_once_it_is_committed(driver, conn):
    answer = "SELECT jmsq.reply(reply_to, upper(body)) FROM jmsq.receive('requests')"
    await_reply = "SELECT jmsq.receive_body(?, 20)"
    replies = driver.value("SELECT jmsq.create_temporary_queue()")

    driver.rows("BEGIN")
    driver.rows("SELECT jmsq.send('requests', 'ping', reply_to => ?)", replies)
    assert rows(conn, answer) == []
    assert driver.value(await_reply, replies) is None

    driver.rows("COMMIT")
    assert len(rows(conn, answer)) == 1
    assert driver.value(await_reply, replies) == "PING"


def test_psycopg_neither_sends_nor_listens_until_commit(conn, connect):
    default = connect(autocommit=False)
    default.execute("SELECT jmsq.send('q', 'x'), jmsq.listen('q')")
    assert column(default, "SELECT pg_listening_channels()") == []
    assert column(conn, "SELECT body FROM jmsq.browse('q')") == []
    default.commit()
    assert column(default, "SELECT pg_listening_channels()") == ["jmsq_q"]
    assert column(conn, "SELECT body FROM jmsq.browse('q')") == ["x"]


def test_psycopg_needs_a_dict_wrapped_and_a_like_pattern_as_a_parameter(conn):
    send = "SELECT jmsq.send('q', 'x', properties => %s)"
    with pytest.raises(psycopg.ProgrammingError, match="cannot adapt"):
        conn.execute(send, [{"region": "EU"}])
    conn.execute(send, [Jsonb({"region": "EU"})])

    with pytest.raises(psycopg.ProgrammingError, match="placeholder"):
        conn.execute("SELECT jmsq.receive_body(%s, 0, $$region LIKE 'E%'$$)", ["q"])
    assert scalar(conn, "SELECT jmsq.receive_body(%s, 0, %s)", ["q", "region LIKE 'E%'"]) == "x"


def test_psycopg_takes_a_notification_off_the_socket_during_a_query(conn):
    payloads = []
    conn.add_notify_handler(lambda notification: payloads.append(notification.payload))
    conn.execute("LISTEN news; NOTIFY news, 'own'")
    assert payloads == ["own"]
    assert select.select([conn], [], [], 0)[0] == []


def test_jdbc_needs_a_cast_for_properties(jdbc, conn):
    with raises_sqlstate(NO_SUCH_FUNCTION):
        jdbc.rows("SELECT jmsq.send('q', 'x', properties => ?)", '{"n": 1}')
    jdbc.rows("SELECT jmsq.send('q', 'x', properties => ?::jsonb)", '{"n": 1}')
    assert column(conn, "SELECT properties FROM jmsq.browse('q')") == [{"n": 1}]


def test_jdbc_cannot_pass_a_long_for_an_int(jdbc):
    for call in (
        "send('q', 'x', priority => ?)",
        "send('q', 'x', group_seq => ?)",
        "receive('q', max_messages => ?)",
        "configure('q', max_deliveries => ?)",
    ):
        with raises_sqlstate(NO_SUCH_FUNCTION):
            jdbc.rows(f"SELECT jmsq.{call}", 2**31)


def test_jdbc_execute_update_throws_and_yet_sends(jdbc, conn):
    with raises_sqlstate("0100E"):
        jdbc.request("update", "SELECT jmsq.send('q', ?)", "x")
    assert column(conn, "SELECT body FROM jmsq.browse('q')") == ["x"]


def test_jdbc_waits_for_notifications_only_between_transactions(jdbc, conn):
    jdbc.rows("SELECT jmsq.listen('q')")
    jdbc.rows("BEGIN")
    assert jdbc.request("notifications", HOUR_MS) == [(0,)]
    conn.execute("SELECT jmsq.send('q', 'x')")
    jdbc.rows("COMMIT")
    wait_until(lambda: jdbc.request("notifications", 100) != [(0,)], what="a notification")


def test_node_takes_a_buffer_for_text_without_a_cast(node):
    with raises_sqlstate("22021"):
        node.rows("SELECT jmsq.send('q', ?)", b"\xff\xd8")
    node.rows("SELECT jmsq.send('q', ?)", b"abc")
    node.rows("SELECT jmsq.send('q', ?::bytea)", b"abc")
    received = node.rows("SELECT body_type, body, body_bytes FROM jmsq.browse('q')")
    assert received == [("text", "abc", None), ("bytes", None, b"abc")]


def test_node_sends_an_object_as_json_but_not_an_array(node):
    send = "SELECT jmsq.send('q', ?::jsonb)"
    node.rows(send, {"a": 1})
    with raises_sqlstate("22P02"):
        node.rows(send, ["a", "b"])
    node.rows(send, json.dumps(["a", "b"]))
    assert node.rows("SELECT body FROM jmsq.browse('q')") == [('{"a": 1}',), ('["a", "b"]',)]


# The send that the manual shows for each driver


def assert_a_lamp_is_ordered(conn):
    sent = rows(conn, "SELECT body, properties FROM jmsq.browse('orders')")
    assert sent == [("lamp", {"region": "EU"})]


def test_the_manuals_send_with_psycopg(conn):
    exec(example("docs/drivers.md", "conn.execute"), {"conn": conn, "Jsonb": Jsonb})
    assert_a_lamp_is_ordered(conn)


def test_the_manuals_send_with_jdbc(cluster, database, conn, tmp_path):
    source = tmp_path / "Send.java"
    source.write_text(
        f"""class Send {{ public static void main(String[] args) throws Exception {{
                var conn = java.sql.DriverManager.getConnection(args[0]);
                {example("docs/drivers.md", "conn.prepareStatement")}
            }} }}"""
    )
    url = f"jdbc:postgresql:{address(cluster, database)}"
    subprocess.run([*java_command(source, tmp_path), url], check=True)
    assert_a_lamp_is_ordered(conn)


def test_the_manuals_send_with_node(cluster, database, conn, tmp_path):
    script = tmp_path / "send.js"
    script.write_text(
        f"""const client = new (require('pg').Client)();
            const buffer = Buffer.from([0xff, 0xd8]);
            client.connect().then(async () => {{
                {example("docs/drivers.md", "client.query")}
            }}).finally(() => client.end());"""
    )
    subprocess.run(node_command(script), env=cluster.environment(database), check=True)
    assert column(conn, "SELECT body_bytes FROM jmsq.browse('images')") == [b"\xff\xd8"]
