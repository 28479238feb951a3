"""Logical replication carries jmsq's rows, but not their delivery state."""

from helpers.barriers import counts, join
from helpers.handlers import define, done, finding
from helpers.lifecycle import describe, lease, notified, take_bodies
from helpers.manual import example
from helpers.support import raises_sqlstate, rows, scalar, wait_until

CONTENTS = "SELECT id, lane, md5(body) FROM jmsq.stored_message ORDER BY id"


def wait_for_first_copy(copy):
    syncing = "SELECT count(*) FROM pg_subscription_rel WHERE srsubstate <> 'r'"
    wait_until(lambda: scalar(copy, syncing) == 0, what="the first copy")


def subscribe_to(publisher, copy, options=""):
    copy.execute(
        f"""CREATE SUBSCRIPTION queues CONNECTION '{publisher.conninfo()}'
              PUBLICATION queues {options}"""
    )
    wait_for_first_copy(copy)


def test_a_subscriber_gets_the_rows_and_can_take_over(make_cluster):
    publisher, subscriber = make_cluster({"wal_level": "logical"}), make_cluster(extension=False)
    publish, install, subscribe, _ = example("docs/replication.md", "CREATE PUBLICATION").split(";")
    with publisher.connect() as source, subscriber.connect() as copy:

        def catch_up():
            source.execute("SELECT jmsq.send('marks', 'mark')")
            expected = rows(source, CONTENTS)
            wait_until(lambda: rows(copy, CONTENTS) == expected, what="the rows to arrive")

        source.execute("SELECT jmsq.send('orders', 'copied at the start')")
        source.execute(
            """SELECT jmsq.subscribe('scans', 'scans' || n) FROM generate_series(1, 3) n;
               SELECT jmsq.publish('scans', repeat('x', 2000))"""
        )
        assert scalar(source, "SELECT count(*) FROM jmsq.stored_body") == 1
        source.execute(publish)
        copy.execute(install)
        copy.execute("SELECT jmsq.listen('orders')")
        assert take_bodies(copy, "orders") == []
        with notified(copy, "orders"):
            copy.execute(subscribe.replace("host=old dbname=app", publisher.conninfo()))
            wait_for_first_copy(copy)

        source.execute(
            """SELECT jmsq.send_batch('orders', ARRAY['leased', 'rejected', 'ready']);
               SELECT jmsq.send('files', string_agg(md5(n::text), ''))
                 FROM generate_series(1, 2000) n;
               SELECT jmsq.send('orders', 'fleeting', persistent => false);
               SELECT jmsq.configure('orders', max_deliveries => 7);
               SELECT jmsq.grant('orders', 'public', 'browse');
               SELECT jmsq.subscribe('prices', 'audit')"""
        )
        send_once = "SELECT jmsq.send('invoices', 'once', dedupe_key => 'k')"
        first_id = scalar(source, send_once)
        assert scalar(source, "SELECT jmsq.receive_body('orders')") == "copied at the start"
        lease(source, "orders")
        source.execute("SELECT jmsq.reject(%s)", [lease(source, "orders")])
        catch_up()
        for view in ("destinations", "subscriptions", "grants"):
            assert describe(copy)[view] == describe(source)[view]

        for call in ("send('orders', 'x')", "receive('orders')", "purge('orders')", "maintain()"):
            with raises_sqlstate("25006", "logical subscriber", "DROP SUBSCRIPTION"):
                copy.execute(f"SELECT jmsq.{call}")

        # The last ids are of messages that are not replicated.
        source.execute("SELECT setval('jmsq.message_id', 5000000000)")
        last_id = scalar(source, "SELECT jmsq.send('orders', 'fleeting', persistent => false)")
        copy.execute("DROP SUBSCRIPTION queues")
        assert scalar(copy, "SELECT jmsq.send('orders', 'new')") > last_id
        assert rows(
            copy, "SELECT body, delivery_count FROM jmsq.receive('orders', max_messages => 9)"
        ) == [("leased", 1), ("ready", 1), ("new", 1)]
        assert take_bodies(copy, "orders.DLQ") == ["rejected"]
        assert scalar(copy, send_once) == first_id
        assert take_bodies(copy, "scans1") == ["x" * 2000]


def test_a_subscriber_changes_nothing_and_runs_no_job_until_it_takes_over(make_cluster):
    """The publisher has no worker, so its rows stay as they are too."""
    publisher = make_cluster({"wal_level": "logical", "max_worker_processes": 0})
    with publisher.connect() as source, make_cluster().connect() as copy:
        define(source)
        define(copy)
        source.execute(
            """SELECT jmsq.configure('orders', expiry_queue => 'expired', dedupe_window_ms => 1);
               SELECT jmsq.send('orders', 'stale', ttl_ms => 1, dedupe_key => 'k');
               SELECT jmsq.handle('q', 'work'), jmsq.send('q', 'job');
               SELECT jmsq.schedule('tick', '* * * * * *', 'ticks', 'tick')"""
        )
        source.execute("CREATE PUBLICATION queues FOR TABLES IN SCHEMA jmsq")
        copy.execute("SELECT jmsq.listen('marks')")
        subscribe_to(publisher, copy)

        # The notification shows that the worker is at work, and has had time for all of it.
        copy.execute("TABLE jmsq.stats")
        with notified(copy, "marks"):
            source.execute("SELECT jmsq.send('marks', 'mark', delay_ms => 1500)")
        for query in (CONTENTS, "TABLE jmsq.dedupe", "SELECT name, last_at FROM jmsq.schedules"):
            assert rows(copy, query) == rows(source, query)
        assert done(copy, 0) == []
        assert "logical subscriber" in finding(copy, "replication")

        copy.execute("DROP SUBSCRIPTION queues")
        assert done(copy, 1) == ["job"]
        assert scalar(copy, "SELECT jmsq.receive_body('expired', 60000)") == "stale"
        assert scalar(copy, "SELECT jmsq.receive_body('ticks', 60000)") == "tick"
        assert finding(copy, "replication") == ""


def test_ids_do_not_repeat_although_no_message_was_left_to_copy(make_cluster):
    publisher = make_cluster({"wal_level": "logical"})
    with publisher.connect() as source, make_cluster().connect() as copy:
        for side in (source, copy):
            side.execute("CREATE ROLE app SUPERUSER")
        source.execute("SET ROLE app; SELECT jmsq.subscribe('t', 's'); RESET ROLE")
        last_id = scalar(source, "SELECT max(jmsq.send('q', n)) FROM generate_series(1, 99) n")
        source.execute("SELECT jmsq.purge('q')")
        source.execute("CREATE PUBLICATION queues FOR TABLES IN SCHEMA jmsq")
        subscribe_to(publisher, copy, "WITH (binary)")
        source.execute("SELECT jmsq.grant('q', 'app', 'send')")
        wait_until(lambda: rows(copy, "TABLE jmsq.grants"), what="the grant to arrive")
        copy.execute("DROP SUBSCRIPTION queues")
        assert last_id < scalar(copy, "SELECT jmsq.send('q', 'new')") < 2**53
        with raises_sqlstate("2BP01"):
            copy.execute("DROP ROLE app")


def test_truncated_members_fail_once_on_a_subscriber(make_cluster):
    publisher = make_cluster({"wal_level": "logical"})
    with publisher.connect() as source, make_cluster().connect() as copy:
        join(source, "b", 3)
        source.execute("CREATE PUBLICATION queues FOR TABLES IN SCHEMA jmsq")
        subscribe_to(publisher, copy)
        source.execute("TRUNCATE jmsq.stored_message")
        wait_until(lambda: rows(copy, CONTENTS) == [], what="the TRUNCATE to arrive")
        copy.execute("DROP SUBSCRIPTION queues")
        assert counts(copy, "b") == counts(source, "b") == ("open", 0, 0, 3)


def test_a_publication_of_all_tables_refuses_nothing(make_cluster):
    with make_cluster({"wal_level": "logical"}).connect() as conn:
        conn.execute("CREATE PUBLICATION everything FOR ALL TABLES")
        conn.execute("SELECT pg_create_logical_replication_slot('reader', 'pgoutput')")
        conn.execute("SELECT jmsq.send('orders', 'first')")
        receipt = lease(conn, "orders")
        conn.execute("SELECT jmsq.extend(%s, 60000)", [receipt])
        conn.execute("SELECT jmsq.ack(%s)", [receipt])

        # The first byte of a pgoutput message says Insert, Update or Delete.
        assert rows(
            conn,
            """SELECT chr(get_byte(data, 0))
                 FROM pg_logical_slot_get_binary_changes('reader', NULL, NULL, 'proto_version', '1',
                                                         'publication_names', 'everything')
                WHERE chr(get_byte(data, 0)) IN ('I', 'U', 'D')
                  AND substr(data, 2, 4) = oidsend('jmsq.stored_message'::regclass)""",
        ) == [("I",), ("D",)]
