"""Another broker's header does what it does there, or is refused."""

from datetime import datetime, timedelta, timezone

from psycopg.types.json import Jsonb

from helpers.schedules import end_restore, schedule, wait_for_messages
from helpers.support import column, raises_sqlstate, rows, scalar

HOUR = timedelta(hours=1)
FUTURE = datetime(2100, 1, 1, tzinfo=timezone.utc)
FUTURE_MS = int(FUTURE.timestamp()) * 1000
SEND = "SELECT jmsq.send('q', 'x', properties => %s)"
BATCH = "SELECT jmsq.send_batch('q', ARRAY['x', 'y'], properties => %s)"


def stored(conn, what):
    values = column(conn, f"SELECT {what} FROM jmsq.browse('q', state => 'all')")
    conn.execute("SELECT jmsq.purge('q')")
    return values


def test_a_header_acts_as_its_argument_and_is_kept(conn):
    for name, value, what, expected in [
        ("AMQ_SCHEDULED_DELAY", 3600000, "deliver_at - sent_at", HOUR),
        ("amq_scheduled_delay", " 3600000", "deliver_at - sent_at", HOUR),
        ("x-delay", -5000, "deliver_at - sent_at", timedelta()),
        ("DelaySeconds", 3600, "deliver_at - sent_at", HOUR),
        ("_AMQ_SCHED_DELIVERY", FUTURE_MS, "deliver_at", FUTURE),
        ("x-opt-delivery-time", str(FUTURE_MS), "deliver_at", FUTURE),
        ("_AMQ_SCHED_DELIVERY", 0, "deliver_at - sent_at", timedelta()),
        ("x-message-ttl", 3600000, "expires_at - sent_at", HOUR),
        ("messageExpiryInterval", 3600, "expires_at - sent_at", HOUR),
        ("Nats-TTL", "1h", "expires_at - sent_at", HOUR),
        ("_AMQ_GROUP_ID", "account-7", "group_id", "account-7"),
        ("_AMQ_GROUP_ID", 7, "group_id", "7"),
        ("_AMQ_GROUP_SEQUENCE", 3, "group_seq", 3),
        ("AMQ_SCHEDULED_REPEAT", 0, "state", "ready"),
        ("_AMQ_GROUP_ID", None, "properties", {"_AMQ_GROUP_ID": None}),
        ("x-delay", 5, "properties", {"x-delay": 5}),
    ]:
        for call in (SEND, BATCH):
            conn.execute(call, [Jsonb({name: value})])
        assert stored(conn, what) == [expected] * 3, name


def test_a_duplicate_id_stores_one_message(conn):
    conn.execute("SELECT jmsq.subscribe('t', 's')")
    for name in ("_AMQ_DUPL_ID", "Nats-Msg-Id", "x-deduplication-header"):
        for call in ("send('q'", "publish('t'", "reply('r'"):
            query = f"SELECT jmsq.{call}, 'x', properties => %s)"
            assert len({scalar(conn, query, [Jsonb({name: name})]) for _ in range(2)}) == 1
    assert rows(conn, "SELECT DISTINCT ready FROM jmsq.stats WHERE name <> 't'") == [(3,)]


def test_send_many_drops_a_duplicate_that_follows_its_original(conn):
    query = "SELECT id FROM jmsq.send_many('{q}', '{a,a,b}', properties => %s)"
    first, again, other = column(conn, query, [[Jsonb({"_AMQ_DUPL_ID": key}) for key in "aab"]])
    assert first == again and stored(conn, "id") == [first, other]


def test_a_call_that_cannot_act_on_a_header_refuses_it(conn):
    sent = scalar(conn, SEND, [Jsonb({"_AMQ_GROUP_ID": "g"})])
    amend = f"SELECT jmsq.amend('q', {sent}, NULL::text, properties => %s)"
    for call in (amend, "SELECT jmsq.close_barrier('b', 'q', 'x', %s)"):
        for properties in ({"_AMQ_GROUP_ID": "other"}, {"AMQ_SCHEDULED_DELAY": 1000}):
            with raises_sqlstate("22023", "only a send"):
                conn.execute(call, [Jsonb(properties)])
    assert scalar(conn, amend, [Jsonb({"_AMQ_GROUP_ID": "g", "mine": 1})])


def test_the_argument_counts_before_the_header(conn):
    conn.execute(
        "SELECT jmsq.send('q', 'x', delay_ms => 3600000, group_id => 'mine', properties => %s)",
        [Jsonb({"x-delay": 1, "_AMQ_GROUP_ID": "theirs"})],
    )
    assert stored(conn, "(deliver_at - sent_at) || group_id") == ["01:00:00mine"]


def test_a_promise_that_cannot_be_kept_is_refused(conn):
    conn.execute("SELECT jmsq.create_queue('q')")
    repeatedly = "SELECT jmsq.schedule('s', '@daily', 'q', 'x', properties => %s)"
    for call, name, value, hint in [
        (SEND, "AMQ_SCHEDULED_CRON", "0 * * * *", "jmsq.schedule"),
        (SEND, "AMQ_SCHEDULED_REPEAT", 9, "jmsq.schedule"),
        (SEND, "_AMQ_LVQ_NAME", "price", "last_value_property"),
        (SEND, "x-delivery-limit", 3, "jmsq.configure"),
        (SEND, "_AMQ_SCHED_DELIVERY", "tomorrow", "deliver_at"),
        (SEND, "_AMQ_SCHED_DELIVERY", FUTURE_MS * 10**6, "deliver_at"),
        (SEND, "AMQ_SCHEDULED_DELAY", "NaN", "delay_ms"),
        (SEND, "AMQ_SCHEDULED_DELAY", True, "delay_ms"),
        (SEND, "_AMQ_DUPL_ID", "", "dedupe_key"),
        (SEND, "_AMQ_GROUP_ID", "x" * 1025, "group_id"),
        (BATCH, "_AMQ_DUPL_ID", "k", "by itself"),
        (repeatedly, "_AMQ_DUPL_ID", "k", "by itself"),
        (repeatedly, "_AMQ_SCHED_DELIVERY", FUTURE_MS, "by itself"),
        (repeatedly, "AMQ_SCHEDULED_CRON", "0 * * * *", "Leave it out"),
    ]:
        with raises_sqlstate("22023", name, hint):
            conn.execute(call, [Jsonb({name: value})])
    assert stored(conn, "id") == []


def test_a_stored_schedule_goes_on_with_headers_that_are_now_refused(conn):
    properties = {"_AMQ_GROUP_ID": "g", "_AMQ_DUPL_ID": "k", "AMQ_SCHEDULED_CRON": "0 * * * *"}
    with conn.transaction():
        schedule(conn, "q")
        conn.execute("CREATE TEMP TABLE dumped AS TABLE jmsq.stored_schedule")
        conn.execute("UPDATE dumped SET properties = %s", [Jsonb(properties)])
        conn.execute("DELETE FROM jmsq.stored_schedule")
        conn.execute("INSERT INTO jmsq.stored_schedule TABLE dumped")
    end_restore(conn)
    wait_for_messages(conn, "q", 2)
    assert set(stored(conn, "group_id")) == {"g"}
