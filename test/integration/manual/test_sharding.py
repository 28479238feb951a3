"""The PL/Proxy recipe in docs/examples/sharding.sql, on two servers."""

import psycopg
import pytest

from helpers.manual import example, run_shell, shell_block
from helpers.support import REPOSITORY, column, raises_sqlstate, rows, scalar

pytestmark = pytest.mark.drivers

QUEUES = [f"tenant.{number}" for number in range(8)]


@pytest.fixture
def shards(installation, make_cluster):
    if not installation.has_extension("plproxy"):
        pytest.skip("PL/Proxy is not installed")
    return [make_cluster(), make_cluster()]


@pytest.fixture
def router(shards, cluster, make_database):
    """The name of a database that has the recipe, and no jmsq."""
    database = make_database(extension=False)
    script = shell_block("docs/sharding.md", "psql", {
        f"host={name} dbname=app": f"host={shard.host} port={shard.port} dbname=postgres"
        for name, shard in zip(("one", "two"), shards)
    })
    assert run_shell(script, REPOSITORY, cluster.environment(database)).stderr == ""
    return database


def queues_on(shard):
    with shard.connect() as conn:
        return set(column(conn, "SELECT name FROM jmsq.destinations"))


def test_the_manuals_calls_send_and_settle_a_message(cluster, router, connect):
    calls = example("docs/sharding.md", "SELECT sharded.send")
    cluster.run("psql", "-Xq", "-vON_ERROR_STOP=1", input=calls, dbname=router)
    stats = "SELECT name, ready, in_flight FROM sharded.stats()"
    assert rows(connect(router), stats) == [("tenant.7", 0, 0)]


def test_each_queue_lives_on_one_shard(shards, router, connect):
    conn = connect(router)
    for queue in QUEUES:
        for body in ("first", "second"):
            conn.execute("SELECT sharded.send(%s, %s)", [queue, body])
    stats = "SELECT name, ready, in_flight FROM sharded.stats() ORDER BY name"
    assert rows(conn, stats) == [(queue, 2, 0) for queue in QUEUES]
    assert all(queues_on(shard) for shard in shards)

    for queue in QUEUES:
        receive = "SELECT body, receipt FROM sharded.receive(%s, max_messages => 9)"
        (first, good), (second, bad) = rows(conn, receive, [queue])
        assert (first, second) == ("first", "second")
        assert scalar(conn, "SELECT sharded.ack(%s, %s)", [queue, good])
        with raises_sqlstate("JQ004"):
            conn.execute("SELECT sharded.ack(%s, %s)", [queue, good])
        conn.execute("SELECT sharded.release(%s, %s)", [queue, bad])
        ((_, bad),) = rows(conn, receive, [queue])
        conn.execute("SELECT sharded.reject(%s, %s, 'no stock')", [queue, bad])
        assert column(conn, receive, [f"{queue}.DLQ"]) == ["second"]

    survivors = queues_on(shards[0])
    shards[1].stop()
    for queue in QUEUES:
        if queue in survivors:
            assert scalar(conn, "SELECT sharded.send(%s, 'third')", [queue])
        else:
            with pytest.raises(psycopg.Error, match="sharded.send"):
                conn.execute("SELECT sharded.send(%s, 'third')", [queue])


def test_a_call_commits_by_itself_with_the_callers_rights(shards, router, connect, make_role):
    role = make_role()
    for shard in shards:
        shard.sql(f"CREATE ROLE {role} LOGIN; SELECT jmsq.grant('orders', '{role}', 'all')")
    app = connect(router, user=role)
    with raises_sqlstate("42501"):
        app.execute("SELECT sharded.send('payroll', 'x')")

    send = """SELECT sharded.send('orders', 'once', priority => 9, ttl_ms => 3600000,
                                  properties => '{"n": 1}', group_id => 'g', dedupe_key => 'k')"""
    with app.transaction(force_rollback=True):
        message_id = scalar(app, send)
    assert scalar(app, send) == message_id

    selector = "n = 1 AND JMSPriority = 9 AND JMSXGroupID = 'g'"
    receive = "SELECT id, delivery_count FROM sharded.receive('orders', 30000, %s, 50)"
    with app.transaction(force_rollback=True):
        assert rows(app, receive, [selector]) == [(message_id, 1)]
    assert rows(app, receive, [selector]) == [(message_id, 2)]
