"""Input at each limit works, input past it is refused, and no input makes a call run away."""

import pytest

from helpers.memory import KB, MB, cap_memory
from helpers.support import execute_in_background, raises_sqlstate, scalar, wait_until

pytestmark = pytest.mark.each_version  # since the one with sanitizers has no cap on memory

PAST_LIMIT = "54000"
CANCELLED = "57014"


@pytest.fixture
def capped(installation, conn):
    """A connection whose backend can grow by 64 MB."""
    cap_memory(installation, conn, 64 * MB)
    return conn


def test_the_cap_on_memory_is_real(installation, capped, inapplicable):
    if installation.sanitized:
        inapplicable("there is no cap under AddressSanitizer")
    with raises_sqlstate("53200"):
        capped.execute("SELECT length(repeat('x', %s))", [128 * MB])


def test_the_default_limits(conn):
    conn.execute("SELECT jmsq.create_queue('q')")
    assert scalar(conn, "SHOW jmsq.max_message_size") == "256MB"
    assert scalar(conn, "SHOW jmsq.max_unacknowledged") == "100000"


def test_only_a_superuser_lifts_a_limit(connect, make_role):
    user = connect(user=make_role())
    user.execute("SELECT jmsq.channel('q')")
    for setting in ("max_message_size = 1", "max_unacknowledged = 1", "auto_create = off"):
        with raises_sqlstate("42501"):
            user.execute(f"SET jmsq.{setting}")


def test_a_body_of_256_mb_and_not_a_byte_more(installation, conn, connect):
    # The subquery keeps the planner from making the body, and copying it.
    send = "SELECT jmsq.send('q', repeat(repeat('x', %s), (SELECT %s)), persistent => false)"
    refused = connect()
    cap_memory(installation, refused, (256 + 64) * MB)
    with raises_sqlstate(PAST_LIMIT, f"{256 * MB + 1} bytes", hint="jmsq.max_message_size"):
        refused.execute(send, [17, (256 * MB + 1) // 17])
    refused.close()

    cap_memory(installation, conn, 5 * 256 * MB)
    conn.execute(send, [KB, 256 * KB])
    assert scalar(conn, "SELECT octet_length(body) FROM jmsq.receive('q')") == 256 * MB


def test_the_body_limit_counts_bytes_in_every_call_and_type(capped):
    capped.execute("SELECT jmsq.subscribe('t', 's'); SET jmsq.max_message_size = '1MB'")
    bodies = [
        "repeat('x', %(n)s)",
        "repeat('é', %(n)s / 2) || repeat('x', %(n)s %% 2)",
        "repeat('x', %(n)s)::bytea",
        "to_jsonb(repeat('x', %(n)s - 2))",
    ]
    calls = ["send('q', {})", "publish('t', {})", "reply('q', {})", "send_batch('q', ARRAY[{}])"]
    for call in calls:
        for body in bodies:
            statement = "SELECT jmsq." + call.format(body)
            assert scalar(capped, statement, {"n": MB}) > 0
            with raises_sqlstate(PAST_LIMIT):
                capped.execute(statement, {"n": MB + 1})
    assert scalar(capped, "SELECT sum(ready) FROM jmsq.stats") == len(calls) * len(bodies)


def test_an_oversized_stored_value_is_refused_without_being_unpacked(installation, conn, connect):
    conn.execute("CREATE TABLE big AS SELECT repeat(repeat('x', 1024), 24 * 1024) AS value")
    user = connect()
    user.execute("SET jmsq.max_message_size = '1MB'")
    cap_memory(installation, user, 12 * MB)
    for call in ("send('q', value)", "send('q', 'x', type => value)", "purge('q', value)"):
        with raises_sqlstate(PAST_LIMIT):
            user.execute(f"SELECT jmsq.{call} FROM big")


def test_properties_of_1_mb(capped):
    send = "SELECT jmsq.send('q', 'x', properties => jsonb_build_object('p', repeat('x', %s)))"
    longest = MB - len('{"p": ""}')
    capped.execute(send, [longest])
    with raises_sqlstate(PAST_LIMIT):
        capped.execute(send, [MB + 1])

    # As a dead letter it gains properties, which must not make it too large to move.
    capped.execute("SELECT jmsq.reject(receipt, 'why') FROM jmsq.receive('q', lease_ms => 60000)")
    assert scalar(capped, "SELECT jmsq.redrive('q.DLQ')") == 1
    assert scalar(capped, "SELECT length(properties ->> 'p') FROM jmsq.receive('q')") == longest

    many = """SELECT jmsq.send('q', 'x', properties => jsonb_object_agg('p' || n, n))
                FROM generate_series(1, %s) n"""
    capped.execute(many, [50_000])
    assert scalar(capped, "SELECT count(*) FROM jmsq.receive('q', 0, 'p49999 = 49999')") == 1
    with raises_sqlstate(PAST_LIMIT):
        capped.execute(many, [80_000])


def test_header_strings_of_1_kb(capped):
    for header in ("correlation_id", "reply_to", "type", "group_id", "dedupe_key"):
        send = f"SELECT jmsq.send('q', 'x', {header} => %s)"
        capped.execute(send, ["é" * (KB // 2)])
        assert scalar(capped, "SELECT jmsq.receive_body('q')") == "x"
        with raises_sqlstate(PAST_LIMIT, header):
            capped.execute(send, ["é" * (KB // 2) + "x"])


def test_names_of_200_bytes(capped):
    names = ["x" * 199 + "a", "x" * 199 + "b", "é" * 100]
    for name in names:
        capped.execute("SELECT jmsq.send(%s, %s::text)", [name, name])
    assert [scalar(capped, "SELECT jmsq.receive_body(%s)", [name]) for name in names] == names
    for name in ("x" * 201, "é" * 100 + "x", "x" * MB):
        with raises_sqlstate("JQ001"):
            capped.execute("SELECT jmsq.send(%s, 'x')", [name])


def test_selectors_of_64_kb_and_200_levels_in_every_call(capped):
    def nested(levels):
        return "(" * levels + "n = 1" + ")" * levels

    chain = " OR ".join(["n = 0"] * 7000 + ["n = 1"])
    capped.execute("SELECT jmsq.create_queue('q')")
    for call in [
        "receive('q', selector => %s)",
        "receive_body('q', selector => %s)",
        "browse('q', %s)",
        "purge('q', %s)",
        "move('q', 'other', %s)",
        "redrive('q', %s)",
        "reclaim('q', %s)",
        "subscribe('t', selector => %s)",
    ]:
        for selector in (chain.ljust(64 * KB), nested(200)):
            capped.execute(f"SELECT jmsq.{call}", [selector])
        for selector in (chain.ljust(64 * KB + 1), nested(201), "(" * 60_000, "NOT " * 16_000):
            with raises_sqlstate(PAST_LIMIT):
                capped.execute(f"SELECT jmsq.{call}", [selector])

    capped.execute("""SELECT jmsq.send('q', 'x', properties => '{"n": 1}')""")
    for selector in (chain.ljust(64 * KB), nested(200)):
        assert scalar(capped, "SELECT body FROM jmsq.browse('q', %s)", [selector]) == "x"


def test_100000_messages_in_a_receive_and_held_by_a_connection(capped):
    receive = "SELECT count(*) FROM jmsq.receive('q', ack_mode => 'client', max_messages => %s)"
    capped.execute("SELECT count(*) FROM jmsq.send_batch('q', array_fill(1, ARRAY[100002]))")
    with raises_sqlstate(PAST_LIMIT, "max_messages"):
        capped.execute(receive, [100_001])
    assert scalar(capped, receive, [100_000]) == 100_000
    with raises_sqlstate(PAST_LIMIT, hint="jmsq.max_unacknowledged"):
        capped.execute(receive, [1])
    assert scalar(capped, "SELECT jmsq.acknowledge()") == 100_000
    assert scalar(capped, receive, [100_000]) == 2


def test_like_takes_no_exponential_time(capped):
    # A matcher that backtracks would try more ways than it could ever finish.
    properties = "jsonb_build_object('p', repeat('a', 5000))"
    capped.execute(f"SELECT jmsq.send('q', 'x', properties => {properties})")
    count = "SELECT count(*) FROM jmsq.browse('q', %s)"
    for stem in ("%a" * 500, "%_a" * 500, "%%a_" * 500):
        assert scalar(capped, count, [f"p LIKE '{stem}%b%'"]) == 0
        assert scalar(capped, count, [f"p LIKE '{stem}%'"]) == 1


def test_topic_and_grant_patterns_take_no_exponential_time(capped, connect, make_role):
    topic, stem = ".".join("a" * 100), "#.a." * 40 + "#.*."
    capped.execute("SELECT jmsq.subscribe(%s, 'miss')", [stem + "b.#"])
    capped.execute("SELECT jmsq.subscribe(%s, 'hit')", [stem + "a.#"])
    capped.execute("SELECT jmsq.publish(%s, 'x')", [topic])
    assert scalar(capped, "SELECT name FROM jmsq.stats WHERE ready > 0") == "hit"

    role = make_role()
    capped.execute("SELECT jmsq.grant(%s, %s, 'send')", [stem + "b.#", role])
    with raises_sqlstate("42501"):
        connect(user=role).execute("SELECT jmsq.publish(%s, 'x')", [topic])


def test_one_very_slow_like_obeys_cancel(conn, connect):
    # Some hundred thousand million steps, on a single message.
    selector = " OR ".join(["p LIKE '%" + "a_" * 3000 + "b%'"] * 10)
    properties = "jsonb_build_object('p', repeat('a', 1000000))"
    conn.execute(f"SELECT jmsq.send('q', 'x', properties => {properties})")
    user = connect()
    pid = user.info.backend_pid
    receiving = execute_in_background(user, "SELECT jmsq.receive('q', 0, %s)", [selector])
    under_way = """SELECT state = 'active' AND clock_timestamp() - query_start > '100 ms'
                     FROM pg_stat_activity WHERE pid = %s"""
    wait_until(lambda: scalar(conn, under_way, [pid]), what="the receive to be under way")
    conn.execute("SELECT pg_cancel_backend(%s)", [pid])
    with raises_sqlstate(CANCELLED):
        receiving.result(timeout=30)
    assert scalar(conn, "SELECT delivery_count FROM jmsq.receive('q')") == 1


def test_every_long_loop_stops_part_way_when_cancelled(conn):
    """A loop that ignored the time-out would fail too, but only after touching every buffer."""
    count = 40_000
    fetched = """SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::bigint
                   FROM pg_class WHERE relnamespace = 'jmsq'::regnamespace"""
    bodies = f"array_fill(repeat('x', 100), ARRAY[{count}])"
    for queue in ("ready", "held"):
        conn.execute(f"SELECT jmsq.configure('{queue}', max_deliveries => 0)")
        conn.execute(f"SELECT count(*) FROM jmsq.send_batch('{queue}', {bodies})")
    conn.execute(
        f"""CREATE TABLE batch AS SELECT {bodies} AS bodies, array_agg(receipt) AS receipts
              FROM jmsq.receive('held', ack_mode => 'client', max_messages => {count})"""
    )

    def buffers(call, timeout_ms):
        with conn.transaction(force_rollback=True):
            before = scalar(conn, fetched)
            if timeout_ms:
                with raises_sqlstate(CANCELLED), conn.transaction():
                    conn.execute(f"SET LOCAL statement_timeout = {timeout_ms}")
                    conn.execute(f"SELECT count(*) FROM {call}")
            else:
                conn.execute(f"SELECT count(*) FROM {call}")
            return scalar(conn, fetched) - before

    for call in [
        "jmsq.browse('ready')",
        "jmsq.receive('ready', selector => 'absent = 1')",
        "jmsq.stats WHERE ready >= 0",
        f"jmsq.receive('ready', max_messages => {count})",
        "jmsq.purge('ready')",
        "jmsq.move('ready', 'other')",
        "jmsq.redrive('ready')",
        "jmsq.drop('ready', true)",
        "jmsq.reclaim('held')",
        "jmsq.acknowledge()",
        "jmsq.recover()",
        "batch, jmsq.ack_batch(receipts)",
        "batch, jmsq.send_batch('new', bodies)",
    ]:
        assert buffers(call, timeout_ms=1) < 0.75 * buffers(call, timeout_ms=0), call
    assert scalar(conn, "SELECT sum(ready) FROM jmsq.stats") == count
    assert scalar(conn, "SELECT sum(in_flight) FROM jmsq.stats") == count
