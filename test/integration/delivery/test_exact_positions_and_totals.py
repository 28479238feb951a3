"""Corners in which a position, a holder, a total or an explanation could come out wrong."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from helpers.consumers import PROMPTLY, browse, drain, lease, send, start_waiting, terminate
from helpers.lifecycle import assert_indexes_are_sound
from helpers.support import column, raises_sqlstate, rows, scalar, wait_until

DOUBLED = "SELECT count(*) - count(DISTINCT (lane, due, id)) FROM jmsq.stored_message"


def wait_for_lapse(conn):
    wait_until(lambda: scalar(conn, "SELECT in_flight FROM jmsq.stats WHERE name = 'q'") == 0)


# Two copies of one message in one queue


@pytest.fixture
def two_copies(conn):
    """Both copies of message 1 are dead letters in q."""
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => 3600000)")
    for name in "ab":
        conn.execute("SELECT jmsq.subscribe('t', %s)", [name])
        conn.execute("SELECT jmsq.configure(%s, dead_letter_queue => 'q')", [name])
    conn.execute("SELECT jmsq.publish('t', 'm')")
    for name in "ab":
        conn.execute("SELECT jmsq.reject(receipt) FROM jmsq.receive(%s, lease_ms => 9999)", [name])


def test_two_copies_that_are_retried_together_get_two_positions(conn, two_copies):
    with conn.transaction(force_rollback=True):
        assert len(drain(conn)) == 2
    conn.execute("SELECT jmsq.maintain()")
    assert scalar(conn, "SELECT count(*) FROM jmsq.stored_message WHERE due > now()") == 2
    assert scalar(conn, DOUBLED) == 0
    conn.execute("REINDEX TABLE jmsq.stored_message")


def test_two_copies_that_are_rescheduled_together_get_two_positions(conn, two_copies):
    conn.execute("SELECT jmsq.reschedule('q', 1, deliver_at => now() + interval '1 h')")
    assert browse(conn) == ["m", "m"] and scalar(conn, DOUBLED) == 0


def test_delayed_copies_that_are_moved_at_once_get_positions_of_their_own(conn, connect):
    conn.execute("SELECT jmsq.create_queue('q')")
    for name in "abcd":
        conn.execute("SELECT jmsq.subscribe('t', %s)", [name])
    conn.execute("SELECT jmsq.send_batch('t', array_fill('m'::text, '{300}'), delay_ms => 9999999)")
    movers = [(connect(), name) for name in "abcd"]
    with ThreadPoolExecutor(4) as pool:
        moved = pool.map(lambda m: scalar(m[0], "SELECT jmsq.move(%s, 'q')", [m[1]]), movers)
        assert list(moved) == [300] * 4
    assert scalar(conn, DOUBLED) == 0
    assert_indexes_are_sound(conn)


# One holder for a group


def test_a_lapsed_lease_cannot_be_extended_once_its_group_has_another_holder(conn, connect):
    conn.execute("SELECT jmsq.create_queue('q')")
    with connect().transaction() as late:
        late.connection.execute("SELECT jmsq.send('q', 'first', group_id => 'g')")
        conn.execute("SELECT jmsq.send('q', 'second', group_id => 'g')")
        second = lease(conn, 1)
        wait_for_lapse(conn)
    first = lease(conn)
    with raises_sqlstate("JQ004", "cannot be extended"):
        conn.execute("SELECT jmsq.extend(%s, 60000)", [second])
    conn.execute("SELECT jmsq.ack(%s)", [first])
    assert scalar(conn, "SELECT jmsq.extend(%s, 60000) > now()", [second])


@pytest.mark.parametrize("mode", ["ack_mode => 'transacted'", "lease_ms => 600000"])
def test_a_sender_that_receives_before_it_commits_holds_the_group(conn, connect, mode):
    conn.execute("SELECT jmsq.create_queue('q')")
    with connect().transaction(force_rollback=True) as sender:
        sender.connection.execute("SELECT jmsq.send('q', 'own', group_id => 'g')")
        assert column(sender.connection, f"SELECT body FROM jmsq.receive('q', {mode})") == ["own"]
        conn.execute("SELECT jmsq.send('q', 'next', group_id => 'g')")
        assert drain(conn) == []
        waiter = start_waiting(conn, connect())
    assert waiter.result(PROMPTLY) == [("next",)]


# Totals, lengths and ids


@pytest.mark.parametrize("outcome, expected", [("COMMIT", (5, 2, 2)), ("ROLLBACK", (2, 2, 0))])
def test_totals_follow_the_end_of_a_prepared_transaction(conn, database, outcome, expected):
    totals = "SELECT sent, delivered, acknowledged FROM jmsq.stats"
    send(conn, "a", "b")
    conn.execute("BEGIN")
    drain(conn)
    send(conn, "c", "d", "e")
    conn.execute(f"PREPARE TRANSACTION '{database}'")
    assert rows(conn, totals) == [(2, 2, 0)]
    conn.execute(f"{outcome} PREPARED '{database}'")
    assert rows(conn, totals) == [expected]


def test_a_rolled_back_prepared_receive_makes_no_room(conn, database):
    conn.execute("SELECT jmsq.configure('q', max_length => 10, max_deliveries => 0)")
    send(conn, *"0123456789")
    conn.execute("BEGIN")
    drain(conn)
    conn.execute(f"PREPARE TRANSACTION '{database}'")
    conn.execute(f"ROLLBACK PREPARED '{database}'")
    with raises_sqlstate("JQ006"):
        send(conn, "one too many")


def test_a_message_that_is_getting_a_new_row_counts_once_towards_max_length(conn, connect):
    conn.execute("SELECT jmsq.configure('q', max_length => 2)")
    send(conn, "a")
    with connect().transaction() as mover:
        mover.connection.execute("SELECT jmsq.reschedule('q', 1, delay_ms => 60000)")
        with raises_sqlstate("JQ006"):
            send(conn, "b", "c")
        send(conn, "b")
    with raises_sqlstate("JQ006"):
        send(conn, "c")


def test_a_send_leaves_lastval_alone(conn):
    conn.execute("CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY (START 700))")
    conn.execute("INSERT INTO orders DEFAULT VALUES")
    conn.execute("SELECT jmsq.send('q', 'm'), jmsq.publish('t', 'm')")
    send(conn, "a", "b")
    assert scalar(conn, "SELECT lastval()") == 700


def test_ids_go_on_from_the_sequence_and_never_repeat_after_a_crash(make_cluster):
    cluster = make_cluster()
    batch = "SELECT max(id) FROM jmsq.send_batch('q', array_fill('m'::text, ARRAY[%s::int])) id"
    last = 0
    for checkpoints in False, True:
        with cluster.connect() as conn:
            assert scalar(conn, "SELECT jmsq.send('q', 'm')") > last
            drawn = scalar(conn, "SELECT nextval('jmsq.message_id')")
            assert scalar(conn, batch, [500]) == drawn + 500
            if checkpoints:
                conn.execute("CHECKPOINT")
            last = scalar(conn, batch, [3])
        cluster.restart("immediate")
    with cluster.connect() as conn:
        assert scalar(conn, "SELECT jmsq.send('q', 'm')") > last


# Retries and dead letters


def test_a_retry_whose_lease_lapsed_waits_out_its_delay_behind_others(conn):
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => 3600000)")
    send(conn, "retry")
    receipt = lease(conn, 1)
    wait_for_lapse(conn)
    conn.execute("SELECT jmsq.maintain(), jmsq.send('q', 'later', delay_ms => 600000)")
    assert browse(conn) == ["later", "retry"]
    assert scalar(conn, "SELECT jmsq.ack(%s)", [receipt])
    assert browse(conn) == ["later"]


def test_a_retry_that_will_expire_first_is_not_stored_anew(conn):
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => 3600000)")
    conn.execute("SELECT jmsq.send('q', 'brief', ttl_ms => 600000), jmsq.send('q', 'lasting')")
    with conn.transaction(force_rollback=True):
        drain(conn)
    conn.execute("SELECT jmsq.maintain()")
    assert column(conn, "SELECT body FROM jmsq.stored_message WHERE due > now()") == ["lasting"]


def by_rollback(conn, client):
    with client.transaction(force_rollback=True):
        drain(client)


def by_lapse(conn, client):
    lease(client, 1)


def by_disconnect(conn, client):
    client.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    terminate(conn, client)


def by_release(conn, client):
    client.execute("SELECT jmsq.release(%s, reason => 'the last reason')", [lease(client)])


def by_silent_reject(conn, client):
    client.execute("SELECT jmsq.reject(%s)", [lease(client)])


@pytest.mark.parametrize(
    "fail, detail",
    [
        (by_rollback, "the transaction rolled back"),
        (by_lapse, "the lease ended"),
        (by_disconnect, "the connection ended"),
        (by_release, "the last reason"),
        (by_silent_reject, None),
    ],
)
def test_a_dead_letter_tells_of_its_last_attempt(conn, connect, fail, detail):
    conn.execute("SELECT jmsq.configure('q', max_deliveries => 2)")
    send(conn, "m")
    conn.execute("SELECT jmsq.release(%s, reason => 'an earlier reason')", [lease(conn)])
    now = "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)"
    before = scalar(conn, now)
    fail(conn, connect())
    properties = wait_until(lambda: scalar(conn, "SELECT properties FROM jmsq.browse('q.DLQ')"))
    assert properties["JMS_jmsq_detail"] == detail
    assert before <= properties["JMS_jmsq_dead_at"] <= scalar(conn, now)


# Waiting


def test_wait_gives_ready_queues_turns_across_connections(conn, connect):
    send(conn, "m", queue="busy")
    send(conn, "m", queue="quiet")
    call = "CALL jmsq.wait(ARRAY['busy', 'empty', 'quiet'], 0)"
    assert [scalar(connect(), call) for _ in range(4)] == ["busy", "quiet"] * 2


# Shared memory


@pytest.fixture
def use_up_slack(installation):
    """Gives a function that takes all that is left of a server's main segment."""
    library = installation.root / "use_up_slack.so"
    headers = subprocess.check_output([installation.pg_config, "--includedir-server"], text=True)
    source = Path(__file__).parents[1] / "helpers/use_up_slack.c"
    compile = ["gcc", "-shared", "-fPIC", "-isystem", headers.strip(), "-o", library, source]
    subprocess.run(compile, check=True, umask=0o022)
    return lambda conn: conn.execute(f"LOAD '{library}'")


def test_with_no_slack_in_shared_memory_the_error_names_a_remedy(make_cluster, use_up_slack):
    cluster = make_cluster({"max_worker_processes": 0})  # or the worker could take its share first
    cluster.restart()
    with cluster.connect() as conn:
        use_up_slack(conn)
        with raises_sqlstate("53200", hint="shared_preload_libraries"):
            send(conn, "m")
    cluster.configure(shared_preload_libraries="jmsq", max_worker_processes=8)
    cluster.restart()
    with cluster.connect() as conn:
        use_up_slack(conn)
        send(conn, "m")
        assert drain(conn) == [("m", 1)]
