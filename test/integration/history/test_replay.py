"""jmsq.replay sends history again, and subscribe's `since` joins it to the live messages."""

import threading

import pytest

from helpers.support import (
    column,
    execute_in_background,
    in_background,
    raises_sqlstate,
    rows,
    scalar,
    wait_until,
    wait_until_blocked,
)

SUBSCRIBE = "SELECT jmsq.subscribe(%s, 's', since => '-infinity')"


def keep(conn, *topics):
    for name in topics:
        conn.execute("SELECT jmsq.create_topic(%s)", [name])
        conn.execute("SELECT jmsq.configure(%s, retention_ms => 3600000)", [name])


def publish(conn, *bodies, topic="t.a", options=""):
    query = f"SELECT jmsq.publish(%s, %s::text {options})"
    return [scalar(conn, query, [topic, body]) for body in bodies]


def waiting(conn, name="s", what="body"):
    return column(conn, f"SELECT {what} FROM jmsq.browse(%s, max_messages => 1000000)", [name])


def replay(conn, source, target, more=""):
    return scalar(conn, f"SELECT jmsq.replay(%s, %s, '-infinity' {more})", [source, target])


def test_a_queue_replays_what_it_acknowledged_in_the_order_of_sending(conn):
    conn.execute("SELECT jmsq.configure('q', retention_ms => 3600000)")
    ids = column(
        conn,
        """SELECT jmsq.send('q', n, 7, 60000, properties => '{"p": 1}', correlation_id => 'c',
                            reply_to => 'r', type => 't', persistent => n <> 2)
             FROM generate_series(1, 4) n""",
    )
    receipts = column(conn, "SELECT receipt FROM jmsq.receive('q', 0, NULL, NULL, 60000, 4)")
    conn.execute("SELECT jmsq.reject(%s)", [receipts.pop()])
    conn.execute("SELECT jmsq.release(%s, reason => 'once more')", [receipts.pop()])
    conn.execute("SELECT jmsq.receive('q')")
    for receipt in reversed(receipts):
        conn.execute("SELECT jmsq.ack(%s)", [receipt])

    assert replay(conn, "q", "q") == 3
    assert rows(
        conn,
        """SELECT body, properties, persistent, id > %s, delivery_count, priority, correlation_id,
                  reply_to, type, destination, expires_at
             FROM jmsq.receive('q', max_messages => 9)""",
        [ids[-1]],
    ) == [
        (str(n), {"p": 1, "JMS_jmsq_replay_of": old}, n != 2, True, 1, 7, "c", "r", "t", "q", None)
        for n, old in zip((1, 2, 3), ids)
    ]


def test_the_span_and_the_selector_choose(conn):
    keep(conn, "t.a")
    for n in range(6):
        publish(conn, str(n), options=f""", properties => '{{"n": {n}}}'""")
    at = column(conn, "SELECT at FROM jmsq.history('t.a')")
    assert scalar(conn, "SELECT jmsq.replay('t.a', 'q', %s, %s, 'n <> 2')", [at[1], at[4]]) == 2
    assert waiting(conn, "q") == ["1", "3"]


def test_a_subscription_gets_a_replay_alone_and_a_topic_publishes_it(conn):
    keep(conn, "t.a")
    publish(conn, "plain")
    publish(conn, "urgent", options=", priority => 9")
    conn.execute("SELECT jmsq.subscribe('t.a', 's', selector => 'JMSPriority = 9')")
    conn.execute("SELECT jmsq.subscribe('t.a', 'all')")
    assert replay(conn, "t.a", "s") == 1
    assert (waiting(conn, what="(body, destination)::text"), waiting(conn, "all")) == (
        ["(urgent,t.a)"],
        [],
    )
    assert replay(conn, "t.a", "t.a") == 2
    assert (waiting(conn), waiting(conn, "all")) == (["urgent"] * 2, ["urgent", "plain"])
    assert scalar(conn, "SELECT count(*) FROM jmsq.history('t.a')") == 4


def test_a_replay_obeys_the_tenants_and_last_values_of_its_target(conn):
    keep(conn, "t.a")
    for body, who in ("old", "a"), ("other", "b"), ("new", "a"):
        publish(conn, body, options=f""", properties => '{{"who": "{who}"}}'""")
    conn.execute(
        "SELECT jmsq.configure('q', tenant_property => 'who', last_value_property => 'who')"
    )
    assert replay(conn, "t.a", "q") == 3
    assert sorted(waiting(conn, "q")) == ["new", "other"]
    assert rows(conn, "SELECT tenant, ready FROM jmsq.tenants('q')") == [("a", 1), ("b", 1)]


def test_a_replay_larger_than_work_mem_keeps_its_order(conn):
    keep(conn, "t.a")
    bodies = [str(n) for n in range(5000)] + ["large " * 200_000]
    conn.execute("SELECT jmsq.send_batch('t.a', %s::text[])", [bodies])
    conn.execute("SET work_mem = '64kB'")
    assert replay(conn, "t.a", "q") == len(bodies)
    assert waiting(conn, "q") == bodies


def test_a_replay_that_is_refused_sends_nothing(conn):
    keep(conn, "t.a")
    publish(conn, "1", "2", "3")
    conn.execute("SELECT jmsq.configure('q', max_length => 2)")
    for sqlstate, hint, arguments in [
        ("JQ006", "max_length", "'t.a', 'q', '-infinity'"),
        ("JQ001", "Check the name", "'unknown', 'q', '-infinity'"),
        ("22023", "-infinity", "'t.a', 'q', NULL"),
        ("22023", "required", "'t.a', NULL, now()"),
        ("22023", "earlier", "'t.a', 'q', now(), now() - interval '1 s'"),
        ("22023", "TRUE", "'t.a', 'q', '-infinity', selector => ''"),
        ("JQ002", "", "'t.a', 'q', '-infinity', selector => 'a ='"),
    ]:
        with raises_sqlstate(sqlstate, hint=hint):
            conn.execute(f"SELECT jmsq.replay({arguments})")
    assert waiting(conn, "q") == []


def test_a_replay_takes_browse_on_the_source_and_manage_on_the_target(conn, connect, make_role):
    keep(conn, "t.a")
    publish(conn, "x")
    role = make_role()
    other = connect(user=role)
    needed = {"t.a": "browse", "q": "manage"}
    for name, right in needed.items():
        conn.execute("SELECT jmsq.grant(n, %s, 'all') FROM unnest('{t.a, q}'::text[]) n", [role])
        conn.execute("SELECT jmsq.revoke(%s, %s, %s)", [name, role, right])
        with raises_sqlstate("42501"):
            replay(other, "t.a", "q")
    for name, right in needed.items():
        conn.execute("SELECT jmsq.revoke(%s, %s, 'all')", [name, role])
        conn.execute("SELECT jmsq.grant(%s, %s, %s)", [name, role, right])
    assert replay(other, "t.a", "q") == 1
    assert waiting(conn, "q", "user_id") == [role]


def test_since_gives_the_kept_messages_as_they_were_and_then_the_live_ones(conn):
    keep(conn, "t.a")
    publish(conn, "too early")
    since = scalar(conn, "SELECT clock_timestamp()")
    ids = publish(conn, "kept")
    publish(conn, "expired", options=", ttl_ms => 1")
    publish(conn, "delayed", options=", delay_ms => 3600000")
    conn.execute("SELECT pg_sleep(0.002)")
    for _ in range(2):
        conn.execute("SELECT jmsq.subscribe('t.a', 's', since => %s)", [since])
    ids += publish(conn, "live")
    received = "SELECT id, body, destination, properties FROM jmsq.receive('s', max_messages => 9)"
    assert rows(conn, received) == [(ids[0], "kept", "t.a", {}), (ids[1], "live", "t.a", {})]
    assert column(conn, "SELECT body FROM jmsq.browse('s', state => 'delayed')") == ["delayed"]


def test_a_pattern_covers_the_topics_that_its_creator_may_receive(conn, connect, make_role):
    keep(conn, "t.a", "t.b", "t.secret", "u.a")
    for n, topic in enumerate(["t.b", "t.a", "t.secret", "u.a", "t.unkept", "t.b"]):
        publish(conn, str(n), topic=topic, options=", type => 'wanted'")
        publish(conn, "unwanted", topic=topic)
    role = make_role()
    for name in "t.a", "t.b", "t.unkept", "u.a", "s":
        conn.execute("SELECT jmsq.grant(%s, %s, 'receive')", [name, role])
    connect(user=role).execute(
        "SELECT jmsq.subscribe('t.*', 's', selector => %s, since => '-infinity')",
        ["JMSType = 'wanted'"],
    )
    assert waiting(conn) == ["0", "1", "5"]


def test_no_local_leaves_out_what_the_connection_published(conn, connect):
    keep(conn, "t.a")
    publish(conn, "mine")
    publish(connect(), "theirs")
    name = scalar(conn, "SELECT jmsq.subscribe('t.a', no_local => true, since => '-infinity')")
    assert waiting(conn, name) == ["theirs"]


def test_a_transaction_that_publishes_around_its_subscribe_gets_each_once(conn):
    keep(conn, "t.a")
    with conn.transaction():
        publish(conn, "before")
        conn.execute(SUBSCRIBE, ["t.a"])
        publish(conn, "after")
    assert waiting(conn) == ["before", "after"]


@pytest.mark.parametrize("pattern", ["t.a", "t.#", "*.a"])
def test_since_waits_for_open_and_prepared_publishers(conn, connect, pattern):
    keep(conn, "t.a")
    subscriber, publisher = connect(), connect()
    subscriber.execute("SET default_transaction_isolation = 'repeatable read'")
    for gid in "kept", "undone":
        publisher.execute("BEGIN")
        publish(publisher, gid)
        publisher.execute(f"PREPARE TRANSACTION '{gid}'")
    publisher.execute("BEGIN")
    publish(publisher, "open")
    subscribing = execute_in_background(subscriber, SUBSCRIBE, [pattern])
    wait_until_blocked(conn, subscriber.info.backend_pid, "Lock")
    publish(publisher, "still open")
    publisher.execute("COMMIT")
    conn.execute("ROLLBACK PREPARED 'undone'")
    conn.execute("COMMIT PREPARED 'kept'")
    subscribing.result(60)
    assert waiting(conn) == ["kept", "open", "still open"]


def test_only_the_publishers_of_its_topics_wait_for_an_open_subscriber(conn, connect):
    keep(conn, "t.a", "u.a")
    subscriber, publisher = connect(), connect()
    with subscriber.transaction():
        subscriber.execute(SUBSCRIBE, ["t.*"])
        publish(conn, "elsewhere", topic="u.a")
        keep(conn, "t.new")
        publishing = in_background(lambda: publish(publisher, "held up", topic="t.new"))
        wait_until_blocked(conn, publisher.info.backend_pid, "Lock")
    publishing.result(60)
    assert waiting(conn) == ["held up"]


@pytest.mark.parametrize("pattern", ["t.a", "t.*", "*.a", "t.#.a", "*.*"])
def test_since_and_the_publishers_of_other_topics_ignore_each_other(conn, connect, pattern):
    others = "FROM (SELECT 't.' || n || '.b' AS name FROM generate_series(1, 1000) n) t"
    publish_all = f"SELECT count(jmsq.publish(name, 'other')) {others}"
    keep(conn, "t.a")
    conn.execute(f"SELECT jmsq.create_topic(name) {others}")
    conn.execute(f"SELECT jmsq.configure(name, retention_ms => 3600000) {others}")
    publish(conn, "kept")
    subscriber, publisher = connect(), connect()
    for user in conn, subscriber, publisher:
        user.execute("SET lock_timeout = '5s'")
    with publisher.transaction(), subscriber.transaction():
        publisher.execute(publish_all)
        subscriber.execute(SUBSCRIBE, [pattern])
        conn.execute(publish_all)
        assert scalar(conn, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") < 100
    assert waiting(conn) == ["kept"]


def test_since_waits_for_a_wide_publisher_whose_topics_are_not_committed(conn, connect):
    subscriber, publisher = connect(), connect()
    topics = [f"t.n{n}" for n in range(200)]
    with publisher.transaction():
        keep(publisher, *topics)
        publish(publisher, "first", topic=topics[-1])
        subscribing = execute_in_background(subscriber, SUBSCRIBE, ["t.*"])
        wait_until_blocked(conn, subscriber.info.backend_pid, "Lock")
        for topic in topics:
            publish(publisher, topic, topic=topic)
    subscribing.result(60)
    assert waiting(conn) == ["first", *topics]


def test_a_transaction_subscribes_again_while_a_publisher_waits_for_it(conn, connect):
    keep(conn, "t.a")
    publish(conn, "kept")
    subscriber, publisher = connect(), connect()
    subscribe = "SELECT jmsq.subscribe(%s, %s, since => '-infinity')"
    with subscriber.transaction():
        subscriber.execute(subscribe, ["t.#", "s"])
        publishing = in_background(lambda: publish(publisher, "held up"))
        wait_until_blocked(conn, publisher.info.backend_pid, "Lock")
        subscriber.execute(subscribe, ["t.a", "s2"])
    publishing.result(60)
    assert waiting(conn) == waiting(conn, "s2") == ["kept", "held up"]


def test_a_transaction_makes_any_number_of_subscriptions_with_since(conn, connect):
    keep(conn, "t.a")
    subscriber, publisher = connect(), connect()
    with subscriber.transaction():
        subscriber.execute(
            """SELECT jmsq.subscribe(CASE WHEN n = 600 THEN 't.a' ELSE 'u' END, 's' || n,
                                     since => '-infinity') FROM generate_series(1, 600) n"""
        )
        gates = "SELECT count(DISTINCT (classid, objid)) FROM pg_locks WHERE locktype = 'advisory'"
        assert scalar(conn, gates) < 300
        publishing = in_background(lambda: publish(publisher, "held up"))
        wait_until_blocked(conn, publisher.info.backend_pid, "Lock")
    publishing.result(60)
    assert waiting(conn, "s600") == ["held up"]


def test_there_is_no_gap_and_no_double_while_publishers_run(conn, connect):
    keep(conn, "t.a", "t.b")
    stop = threading.Event()
    ids = []

    def run(publisher, topics):
        while not stop.is_set():
            with publisher.transaction():
                ids.extend(publish(publisher, "x", topic=topic)[0] for topic in topics)

    orders = [("t.a", "t.b"), ("t.b", "t.a"), ("t.a",)]
    publishers = [in_background(run, connect(), topics) for topics in orders]
    try:
        for n in range(8):
            seen = len(ids)
            wait_until(lambda: len(ids) > seen + 20, what="more publishes")
            conn.execute(
                "SELECT jmsq.subscribe(%s, %s, replace => true, since => '-infinity')",
                [["t.*", "#"][n // 4], f"s{n % 6}"],
            )
    finally:
        stop.set()
    for publisher in publishers:
        publisher.result(60)
    for n in range(6):
        assert sorted(waiting(conn, f"s{n}", "id")) == sorted(ids)


@pytest.mark.parametrize("prepared", ["publish", "subscribe"])
def test_since_meets_a_prepared_transaction_after_a_crash(make_cluster, prepared):
    steps = {
        "publish": "SELECT jmsq.publish('t.a', 'x'::text)",
        "subscribe": "SELECT jmsq.subscribe('t.*', 's', since => '-infinity')",
    }
    cluster = make_cluster()
    with cluster.connect() as conn:
        keep(conn, "t.a")
        conn.execute(f"BEGIN; SAVEPOINT s; {steps.pop(prepared)}; PREPARE TRANSACTION 'p'")
    cluster.crash()
    cluster.start()
    with cluster.connect() as conn, cluster.connect() as other:
        later = execute_in_background(other, *steps.values())
        wait_until_blocked(conn, other.info.backend_pid, "Lock")
        conn.execute("COMMIT PREPARED 'p'")
        later.result(60)
        assert waiting(conn) == ["x"]
