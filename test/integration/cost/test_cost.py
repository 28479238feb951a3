"""The work of a call does not grow with what is in its way, counted in buffers at two sizes."""

import pytest

from helpers.support import buffers_touched, column, scalar, wait_until

pytestmark = pytest.mark.bulky

ROUNDS = 20
HOUR = 3_600_000

# Ten times the rows make an index one level deeper. A scan would cost ten times as much.
ALLOWED_GROWTH = 1.6


@pytest.fixture
def assert_flat(connect, make_database):
    """Run scenario(conn, size) at a size and at ten times that, each in a database of its own."""

    def compare(scenario, size):
        small, large = (scenario(connect(make_database()), n) for n in (size, 10 * size))
        print(f"{small:.1f} buffers at {size}, {large:.1f} at {10 * size}")
        assert 0 < large <= small * ALLOWED_GROWTH

    return compare


def fill(conn, count, options="", queue="q"):
    bodies = f"array_fill('filler'::text, ARRAY[{count}])"
    arguments = ", ".join(filter(None, [f"'{queue}'", bodies, options]))
    conn.execute(f"SELECT count(*) FROM jmsq.send_batch({arguments})")


def cost_of_taking(conn, arguments="'q'", body="wanted", count=1):
    """The buffers of one receive. It divides by zero unless that gives exactly what is expected."""
    return buffers_touched(
        conn,
        f"SELECT 1 / (count(*) = {count} AND count(*) FILTER (WHERE body <> '{body}') = 0)::int"
        f" FROM jmsq.receive({arguments})",
    )


def steady_cost(conn, send="'q', 'wanted'", receive="'q'"):
    """The mean cost of receiving a new message, after the first receives have found their way."""
    costs = []
    for _ in range(2 + ROUNDS):
        conn.execute(f"SELECT jmsq.send({send})")
        costs.append(cost_of_taking(conn, receive))
    return sum(costs[2:]) / ROUNDS


def steady_cost_of(conn, query):
    costs = [buffers_touched(conn, query) for _ in range(2 + ROUNDS)]
    return sum(costs[2:]) / ROUNDS


def cycle(conn, count):
    for _ in range(count // 500):
        fill(conn, 500)
        assert scalar(conn, "SELECT count(*) FROM jmsq.receive('q', max_messages => 500)") == 500


def hold_snapshot(conn):
    conn.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    conn.execute("SELECT 1")


SEND_RED = """'q', 'wanted', properties => '{"colour": "red"}'"""
RECEIVE_RED = "'q', selector => $$colour = 'red'$$"
BLUE = """properties => '{"colour": "blue"}'"""


def test_a_selector_does_not_rescan_what_it_has_passed(assert_flat):
    def scenario(conn, size):
        fill(conn, size, BLUE)
        return steady_cost(conn, SEND_RED, RECEIVE_RED)

    assert_flat(scenario, 10_000)


def test_a_selector_that_finds_nothing_does_not_rescan(assert_flat):
    def scenario(conn, size):
        fill(conn, size, BLUE)
        cost_of_taking(conn, RECEIVE_RED, count=0)
        total = 0
        for _ in range(ROUNDS):
            fill(conn, 1, BLUE)
            total += cost_of_taking(conn, RECEIVE_RED, count=0)
        return total / ROUNDS

    assert_flat(scenario, 1_000)


def test_a_selector_keeps_its_place_while_others_consume(assert_flat, connect):
    def scenario(conn, size):
        other = connect(conn.info.dbname)
        fill(conn, size, BLUE)
        steady_cost(conn, SEND_RED, RECEIVE_RED)
        total = 0
        for _ in range(ROUNDS):
            conn.execute(f"SELECT jmsq.send({SEND_RED})")
            cost_of_taking(other, "'q', selector => $$colour = 'blue'$$", "filler")
            with other.transaction(force_rollback=True):
                cost_of_taking(other, body="filler")
            total += cost_of_taking(conn, RECEIVE_RED)
        return total / ROUNDS

    assert_flat(scenario, 1_000)


@pytest.mark.parametrize(
    "call, selector",
    [
        ("receive", "JMSCorrelationID = 'request-{}'"),
        ("receive", "JMSPriority = 4 AND 'request-{}' = JMSCorrelationID"),
        ("browse", "JMSCorrelationID = 'request-{}'"),
    ],
)
def test_a_lookup_by_correlation_id_uses_an_index(assert_flat, call, selector):
    def scenario(conn, size):
        conn.execute(
            "SELECT count(jmsq.send('q', i, correlation_id => 'request-' || i))"
            " FROM generate_series(1, %s) i",
            [size],
        )
        query = f"SELECT 1 / (min(body) = %s)::int FROM jmsq.{call}('q', selector => %s)"
        costs = [
            buffers_touched(conn, query, [str(i), selector.format(i)])
            for i in range(size - ROUNDS, size + 1)
        ]
        return sum(costs[1:]) / ROUNDS

    assert_flat(scenario, 1_000)


@pytest.mark.parametrize(
    "block, size",
    [
        (f"SELECT jmsq.receive('q', lease_ms => {HOUR})", 10_000),
        ("SELECT jmsq.receive('q', ack_mode => 'client')", 1_000),
        ("BEGIN; SELECT jmsq.receive('q')", 1_000),
        (f"SELECT jmsq.release(receipt, {HOUR}) FROM jmsq.receive('q', lease_ms => 9000)", 1_000),
    ],
    ids=["lease", "client", "transaction", "retry"],
)
def test_a_blocked_group_does_not_slow_the_others(assert_flat, connect, block, size):
    def scenario(conn, size):
        fill(conn, size, "group_id => 'blocked'")
        connect(conn.info.dbname).execute(block)
        return steady_cost(conn, "'q', 'wanted', group_id => 'free'")

    assert_flat(scenario, size)


def test_a_busy_group_does_not_slow_the_others(assert_flat, connect):
    def scenario(conn, size):
        holder = connect(conn.info.dbname)
        fill(conn, size, "group_id => 'busy'")
        costs = []
        for _ in range(2 + ROUNDS):
            with holder.transaction():
                cost = cost_of_taking(holder, body="filler")
                conn.execute("SELECT jmsq.send('q', 'wanted')")
                costs.append(cost + cost_of_taking(conn))
        return sum(costs[2:]) / ROUNDS

    assert_flat(scenario, 1_000)


@pytest.mark.parametrize("group", ["i % 30", "i * 30 / {size}"], ids=["interleaved", "in_runs"])
@pytest.mark.parametrize("lease", ["NULL", HOUR], ids=["auto", "lease"])
def test_groups_drain_in_linear_time(assert_flat, group, lease):
    def scenario(conn, size):
        conn.execute(
            f"SELECT count(jmsq.send('q', i, group_id => ({group.format(size=size)})::text))"
            f" FROM generate_series(0, {size - 1}) i"
        )
        total = 0
        while scalar(conn, "SELECT count(*) FROM jmsq.browse('q', max_messages => 1)"):
            total += buffers_touched(
                conn,
                "SELECT jmsq.ack(receipt) FROM jmsq.receive('q', max_messages => 10,"
                f" lease_ms => {lease}) WHERE receipt IS NOT NULL",
            )
        return total / size

    assert_flat(scenario, 600)


@pytest.mark.parametrize("priority", ["4", "i * 10 / {size}"], ids=["in_order", "reversed"])
def test_groups_are_browsed_in_linear_time(assert_flat, priority):
    def scenario(conn, size):
        conn.execute(
            f"SELECT count(jmsq.send('q', i, {priority.format(size=size)},"
            f" group_id => (i % 3)::text)) FROM generate_series(0, {size - 1}) i"
        )
        browse = f"SELECT 1 / (count(*) = {size})::int FROM jmsq.browse('q')"
        return buffers_touched(conn, browse) / size

    assert_flat(scenario, 2_000)


@pytest.mark.parametrize(
    "topic, size", [("'other.' || i", 1_000), ("'other.' || i || '.#'", 200), ("'*.x' || i", 200)]
)
def test_a_publish_does_not_pay_for_other_topics(assert_flat, connect, topic, size):
    def scenario(conn, size):
        for first in range(0, size, 200):
            conn.execute(
                f"SELECT count(jmsq.subscribe({topic}, 'sub' || i))"
                f" FROM generate_series({first}, {first + 199}) i"
            )
        conn.execute("SELECT jmsq.subscribe('news.uk', 'uk'), jmsq.subscribe('news.#', 'all')")
        # A change of subscriptions before each publish keeps a cache from hiding a scan.
        total = 0
        conn.execute("SELECT jmsq.publish('news.uk', 'x')")
        for i in range(ROUNDS):
            conn.execute(f"SELECT jmsq.subscribe('elsewhere', 'late{i}')")
            total += buffers_touched(conn, "SELECT jmsq.publish('news.uk', 'x')")
        assert scalar(conn, "SELECT count(*) FROM jmsq.browse('all')") == ROUNDS + 1
        return total / ROUNDS

    assert_flat(scenario, size)


def test_a_plain_message_pays_nothing_for_the_other_features(conn):
    def index_sizes():
        return column(
            conn,
            "SELECT pg_relation_size(indexrelid) FROM pg_index"
            " WHERE indrelid = 'jmsq.stored_message'::regclass AND indpred IS NOT NULL"
            " ORDER BY indexrelid",
        )

    def least_cost():
        # In one batch, since a pause between two messages costs their receiver a second descent.
        fill(conn, ROUNDS)
        receives = [cost_of_taking(conn, body="filler") for _ in range(ROUNDS)]
        sends = [buffers_touched(conn, "SELECT jmsq.send('r', 'x')") for _ in range(ROUNDS)]
        return min(sends) + min(receives)

    alone = least_cost()
    conn.execute(
        """SELECT jmsq.subscribe('topic' || i, 'sub' || i, selector => 'n > 0'),
                  jmsq.create_temporary_queue(),
                  jmsq.send('other', i, group_id => 'g' || i, correlation_id => 'c' || i,
                            dedupe_key => 'k' || i)
             FROM generate_series(1, 50) i"""
    )
    assert least_cost() <= alone

    before = index_sizes()
    fill(conn, 5_000)
    assert index_sizes() == before


def test_delayed_messages_ahead_cost_nothing(assert_flat):
    def scenario(conn, size):
        fill(conn, size, f"priority => 9, delay_ms => {HOUR}")
        return steady_cost(conn)

    assert_flat(scenario, 2_000)


@pytest.mark.parametrize(
    "hold",
    [
        f"SELECT count(*) FROM jmsq.receive('q', lease_ms => {HOUR}, max_messages => 100)",
        "SELECT count(*) FROM jmsq.receive('q', ack_mode => 'client', max_messages => 100)",
        f"SELECT count(jmsq.release(receipt, {HOUR}))"
        f" FROM jmsq.receive('q', lease_ms => {HOUR}, max_messages => 100)",
    ],
    ids=["leased", "held", "retrying"],
)
def test_messages_in_flight_ahead_cost_nothing(assert_flat, connect, hold):
    def scenario(conn, size):
        holder = connect(conn.info.dbname)
        fill(conn, size, "priority => 9")
        for _ in range(size // 100):
            assert scalar(holder, hold) == 100
        return steady_cost(conn)

    assert_flat(scenario, 1_000)


def test_expired_messages_ahead_cost_nothing_with_no_worker(make_cluster):
    cluster = make_cluster({"max_worker_processes": 0})

    def cost(conn, queue, size):
        fill(conn, size, "priority => 9, ttl_ms => 1", queue)
        wait_until(lambda: not column(conn, "SELECT id FROM jmsq.browse(%s, NULL, 1)", [queue]))
        return steady_cost(conn, f"'{queue}', 'wanted'", f"'{queue}'")

    with cluster.connect() as conn:
        small = cost(conn, "small", 2_000)
        assert cost(conn, "large", 20_000) <= small * ALLOWED_GROWTH


@pytest.mark.parametrize(
    "options, selector",
    [
        ("", "NULL"),
        (", group_id => 'g'", "NULL"),
        (", correlation_id => 'c'", "$$JMSCorrelationID = 'c'$$"),
    ],
    ids=["plain", "group", "correlation_id"],
)
def test_dead_rows_under_a_held_snapshot_cost_nothing(assert_flat, connect, options, selector):
    def scenario(conn, size):
        hold_snapshot(connect(conn.info.dbname))
        for _ in range(size // 500):
            fill(conn, 500, options.lstrip(", "))
            cost_of_taking(conn, f"'q', 0, {selector}, max_messages => 500", "filler", 500)
        return steady_cost(conn, f"'q', 'wanted'{options}", f"'q', 0, {selector}")

    assert_flat(scenario, 1_000)


@pytest.mark.parametrize(
    "job",
    [
        "BEGIN; SELECT jmsq.receive('q')",
        "BEGIN; SELECT jmsq.send('q', 'uncommitted')",
        f"SELECT jmsq.receive('q', lease_ms => {HOUR})",
    ],
    ids=["receive", "send", "lease"],
)
def test_one_long_job_does_not_make_receives_rescan(assert_flat, connect, job):
    def scenario(conn, size):
        if "receive" in job:
            fill(conn, 1)
        hold_snapshot(connect(conn.info.dbname))
        connect(conn.info.dbname).execute(job)
        cycle(conn, size)
        return steady_cost(conn)

    assert_flat(scenario, 1_000)


def test_a_long_transaction_does_not_rescan_its_own_receives(assert_flat):
    def scenario(conn, size):
        fill(conn, size + 2 + ROUNDS)
        with conn.transaction():
            cost_of_taking(conn, f"'q', max_messages => {size}", "filler", size)
            return steady_cost_of(conn, "SELECT 1 / count(*) FROM jmsq.receive('q')")

    assert_flat(scenario, 1_000)


def test_a_session_warmed_on_an_empty_queue_needs_no_analyze(assert_flat):
    def scenario(conn, size):
        conn.execute("SELECT jmsq.create_queue('q')")
        conn.execute("ANALYZE jmsq.stored_message")
        for _ in range(ROUNDS):
            cost_of_taking(conn, count=0)
        fill(conn, size)
        return sum(cost_of_taking(conn, body="filler") for _ in range(ROUNDS)) / ROUNDS

    assert_flat(scenario, 2_000)


def test_space_is_reused_once_a_snapshot_is_released(conn, connect):
    size = "SELECT pg_relation_size('jmsq.stored_message')"
    reader = connect()
    hold_snapshot(reader)
    cycle(conn, 5_000)
    reader.execute("COMMIT")
    bloated = scalar(conn, size)

    def vacuumed():
        notices = []
        conn.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        conn.execute("VACUUM (VERBOSE, PROCESS_TOAST false) jmsq.stored_message")
        return any(" 0 remain, 0 are dead" in notice for notice in notices)

    wait_until(vacuumed, what="vacuum to remove the dead rows")
    cycle(conn, 4_000)
    assert scalar(conn, size) == bloated
