"""What is done to jmsq's tables behind its back is either noticed or refused."""

import shutil
import subprocess
from pathlib import Path

import pytest

from helpers.consumers import PROMPTLY, start_waiting
from helpers.lifecycle import Load, assert_indexes_are_sound, lease, take_bodies
from helpers.support import column, in_background, raises_sqlstate, rows, scalar, wait_until

TABLES = """SELECT oid::regclass::text FROM pg_class
             WHERE relnamespace = 'jmsq'::regnamespace AND relkind = 'r'"""
AUDIT = "CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'"
TRIGGER = "CREATE TRIGGER audit AFTER INSERT ON {} FOR EACH ROW EXECUTE FUNCTION audit()"
FOREIGN_KEY = """CREATE TABLE mine (lane bigint, due timestamptz, id bigint,
                     FOREIGN KEY (lane, due, id) REFERENCES jmsq.stored_message)"""
LOOKALIKE = "CREATE TABLE mine (LIKE jmsq.stored_message)"

# Each with a word of its hint.
HARMFUL = {
    FOREIGN_KEY: "bigint column",
    f"{LOOKALIKE}; ALTER TABLE mine ADD FOREIGN KEY (lane, due, id) REFERENCES jmsq.stored_message":
        "bigint column",
    "CREATE TABLE mine () INHERITS (jmsq.stored_message)": "bigint column",
    "CREATE SCHEMA app CREATE TABLE mine () INHERITS (jmsq.stored_message)": "bigint column",
    f"{LOOKALIKE}; ALTER TABLE mine INHERIT jmsq.stored_message": "bigint column",
    f"{LOOKALIKE}; ALTER TABLE jmsq.stored_message INHERIT mine": "your own",
    f"{LOOKALIKE} PARTITION BY RANGE (id);"
    " ALTER TABLE mine ATTACH PARTITION jmsq.stored_message DEFAULT": "bigint column",
    "CREATE RULE r AS ON INSERT TO jmsq.stored_message DO INSTEAD NOTHING": "VACUUM FULL",
    "CREATE OR REPLACE TRIGGER notice AFTER INSERT ON jmsq.stored_message"
    " EXECUTE FUNCTION audit()": "VACUUM FULL",
    "ALTER TRIGGER notice ON jmsq.stored_message RENAME TO other": "your own",
    "DROP TRIGGER notice_delete ON jmsq.stored_message": "disabled",
    "ALTER TABLE jmsq.stored_message SET UNLOGGED": "persistent => false",
    "ALTER TABLE jmsq.stored_message_unlogged SET LOGGED": "persistent => false",
    "ALTER SEQUENCE jmsq.message_id SET UNLOGGED": "persistent => false",
    "ALTER TABLE jmsq.stored_message ADD note text": "your own",
    "ALTER TABLE jmsq.stored_message DROP app_id": "your own",
    "ALTER TABLE jmsq.stored_message ALTER body TYPE varchar(9)": "your own",
    "ALTER TABLE jmsq.stored_message SET (fillfactor = 90), ADD CHECK (id > 0)": "your own",
    "ALTER TABLE jmsq.stored_message RENAME body TO payload": "your own",
    "ALTER TABLE jmsq.stored_message RENAME TO messages": "your own",
    "ALTER INDEX jmsq.stored_message RENAME TO messages": "your own",
    "ALTER TABLE jmsq.stored_message SET SCHEMA public": "your own",
    "ALTER TABLE jmsq.stored_message DROP CONSTRAINT stored_message_pkey": "your own",
    "ALTER TABLE jmsq.stored_message ENABLE ROW LEVEL SECURITY": "your own",
    "ALTER TABLE jmsq.stored_message OWNER TO pg_monitor": "jmsq.grant",
    "ALTER VIEW jmsq.subscriptions RENAME TO readers": "your own",
    "ALTER SCHEMA jmsq OWNER TO pg_monitor": "jmsq.grant",
    "ALTER SCHEMA jmsq RENAME TO queues": "jmsq.grant",
}
HARMLESS = [
    "ALTER TABLE jmsq.stored_message SET (fillfactor = 90), REPLICA IDENTITY FULL",
    "ALTER TABLE jmsq.stored_message RESET (fillfactor), CLUSTER ON stored_message_pkey",
    "ALTER TABLE jmsq.stored_message SET TABLESPACE pg_default, ALTER body SET STORAGE EXTERNAL",
    "ALTER TABLE jmsq.stored_message SET LOGGED, OWNER TO CURRENT_USER",
    "ALTER SEQUENCE jmsq.message_id RESTART 1000",
    "ALTER INDEX jmsq.stored_message_pkey SET (fillfactor = 80)",
    "ALTER SCHEMA jmsq OWNER TO CURRENT_USER",
    f"{LOOKALIKE}; ALTER TABLE mine ADD copy jmsq.message, SET UNLOGGED",
    "CREATE TABLE snapshot AS TABLE jmsq.stored_message",
    TRIGGER.format("mine"),
    "DROP TRIGGER audit ON mine",
]


@pytest.fixture
def unguarded(conn):
    """A connection to a database in which no command is refused, as in single-user mode."""
    conn.execute("ALTER EVENT TRIGGER jmsq_guard_definitions DISABLE")
    return conn


@pytest.mark.parametrize("role", ["origin", "replica"])
def test_a_harmful_command_is_refused_with_a_remedy(conn, role):
    conn.execute(f"{AUDIT}; SET session_replication_role = {role}; SELECT jmsq.send('q', 'kept')")
    for command, hint in HARMFUL.items():
        with raises_sqlstate("JQ005", hint=hint):
            conn.execute(command)
    for table in column(conn, TABLES):
        with raises_sqlstate("JQ005", "cannot put a trigger", "VACUUM FULL"):
            conn.execute(TRIGGER.format(table))
    assert take_bodies(conn, "q") == ["kept"]


def test_a_harmless_command_passes(conn):
    conn.execute(f"{AUDIT}; SELECT jmsq.send('q', 'kept')")
    for command in HARMLESS:
        conn.execute(command)
    assert take_bodies(conn, "q") == ["kept"]
    conn.execute("DROP EXTENSION jmsq CASCADE")


def test_other_peoples_tables_need_neither_the_library_nor_a_right(conn, connect, make_role):
    role = make_role()
    conn.execute("REVOKE USAGE ON SCHEMA jmsq FROM PUBLIC")
    conn.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
    user = connect(user=role)
    user.execute("CREATE TABLE a (id int PRIMARY KEY); CREATE TEMP TABLE b (id int)")
    user.execute("CREATE TABLE c (id int REFERENCES a); ALTER TABLE c RENAME id TO a_id")
    user.execute(f"{AUDIT}; {TRIGGER.format('a')}; DROP TRIGGER audit ON a")
    assert rows(user, "SELECT name FROM pg_settings WHERE name LIKE 'jmsq.%'") == []


@pytest.mark.parametrize(
    "mistake, remedy, undo",
    [
        (TRIGGER.format("jmsq.stored_message"), "VACUUM FULL", "DROP FUNCTION audit CASCADE"),
        (FOREIGN_KEY, "Drop the constraint", "DROP TABLE mine"),
        (
            "ALTER TABLE jmsq.stored_message SET UNLOGGED",
            "SET LOGGED",
            "ALTER TABLE jmsq.stored_message SET LOGGED",
        ),
    ],
    ids=["trigger", "foreign_key", "unlogged"],
)
def test_nothing_is_written_while_a_mistake_lasts(unguarded, mistake, remedy, undo):
    conn = unguarded
    conn.execute(f"{AUDIT}; SELECT jmsq.send_batch('q', ARRAY['leased', 'ready'])")
    receipt = lease(conn, "q")
    conn.execute(mistake)
    for call in ("send('q', 'lost')", "receive('q')", f"ack('{receipt}')", "purge('q')"):
        with raises_sqlstate("JQ005", hint=remedy):
            conn.execute(f"SELECT jmsq.{call}")
    assert column(conn, "SELECT body FROM jmsq.browse('q')") == ["ready"]

    conn.execute(undo)
    assert scalar(conn, "SELECT jmsq.ack(%s)", [receipt])
    assert take_bodies(conn, "q") == ["ready"]


@pytest.mark.parametrize("change", ["DROP app_id", "ADD note text"])
def test_a_table_with_other_columns_is_not_used(unguarded, change):
    unguarded.execute("SELECT jmsq.send('q', 'kept')")
    with unguarded.transaction(force_rollback=True):
        unguarded.execute(f"ALTER TABLE jmsq.stored_message {change}")
        with raises_sqlstate("JQ005", "does not have the layout", "ALTER TABLE"):
            unguarded.execute("SELECT jmsq.receive('q')")
    assert take_bodies(unguarded, "q") == ["kept"]


def repack(cluster, conn, *options):
    program = shutil.which("pg_repack", path=cluster.environment()["PATH"])
    if not (program and cluster.installation.has_extension("pg_repack")):
        pytest.skip("pg_repack is not installed")
    conn.execute("CREATE EXTENSION IF NOT EXISTS pg_repack")
    return subprocess.run(
        [program, "--no-kill-backend", "--table=jmsq.stored_message", *options],
        env=cluster.environment(conn.info.dbname),
        capture_output=True,
        text=True,
    )


@pytest.mark.drivers
def test_pg_repack_under_load_is_refused_and_loses_nothing(cluster, conn, connect):
    with Load(connect) as load:
        load.wait_for_progress()
        refused = repack(cluster, conn)
        load.wait_for_progress()
        assert repack(cluster, conn, "--only-indexes").returncode == 0
        load.wait_for_progress()
    assert refused.returncode != 0 and "run VACUUM FULL" in refused.stderr
    load.assert_each_is_settled_once(conn)
    assert_indexes_are_sound(conn)


@pytest.mark.drivers
def test_pg_repack_that_is_let_in_fails_sends_and_loses_none(cluster, connect, unguarded):
    conn, blocker = unguarded, connect()
    conn.execute("SELECT jmsq.send('q', 'before')")

    # Once its trigger is in place, pg_repack waits for the transactions that are older.
    with blocker.transaction():
        blocker.execute("SELECT pg_current_xact_id()")
        repacked = in_background(repack, cluster, connect(conn.info.dbname))
        has_trigger = "SELECT count(*) FROM pg_trigger WHERE tgname = 'repack_trigger'"
        wait_until(lambda: repacked.done() or scalar(conn, has_trigger))
        assert not repacked.done(), repacked.result()
        with raises_sqlstate("JQ005", "repack_trigger", "VACUUM FULL"):
            conn.execute("SELECT jmsq.send('q', 'meanwhile')")
    assert repacked.result(60).returncode == 0
    conn.execute("SELECT jmsq.send('q', 'after')")
    assert take_bodies(conn, "q") == ["before", "after"]


def test_a_rebuild_by_logical_decoding_is_refused(make_cluster, installation):
    library = installation.root / "decoded_copy.so"
    headers = subprocess.check_output([installation.pg_config, "--includedir-server"], text=True)
    source = Path(__file__).parents[1] / "helpers/decoded_copy.c"
    compile = ["gcc", "-shared", "-fPIC", "-isystem", headers.strip(), "-o", library, source]
    subprocess.run(compile, check=True, umask=0o022)
    copy = """SELECT copy_index_definition('s', indexrelid) FROM pg_index
               WHERE indrelid = %s::regclass"""
    decoded = "SELECT data FROM pg_logical_slot_get_changes('s', NULL, NULL) WHERE data ~ '^table'"

    cluster = make_cluster({"wal_level": "logical"})
    with cluster.connect() as conn:
        conn.execute(f"CREATE FUNCTION copy_index_definition(name, oid) RETURNS void "
                     f"LANGUAGE c AS '{library}'")
        conn.execute("SELECT jmsq.send('q', 'x')")
        conn.execute("SELECT pg_create_logical_replication_slot('s', 'test_decoding')")
        lease(conn, "q")
        assert column(conn, decoded) == []

    with cluster.connect() as tool:
        tool.execute(copy, ["jmsq.event"])
        with raises_sqlstate("JQ005", "logical decoding", "VACUUM FULL"):
            tool.execute(copy, ["jmsq.stored_message"])


def test_the_guard_against_that_takes_no_right_to_execute(conn, connect, make_role):
    role = make_role()
    conn.execute("REVOKE ALL ON FUNCTION jmsq._is_not_null, jmsq._refuse_decoded_copy FROM PUBLIC")
    conn.execute("SELECT jmsq.grant('q', %s, 'send')", [role])
    conn.execute("SELECT jmsq.configure('q', last_value_property => 'k')")
    for body in ("old", "new"):
        send = """SELECT jmsq.send('q', %s::text, properties => '{"k": 1}')"""
        connect(user=role).execute(send, [body])
    assert take_bodies(conn, "q") == ["new"]


def block_a_group(conn, persistent=True):
    """Leave hints that know only the group's front, which is delayed."""
    send = "SELECT jmsq.send('q', %s::text, delay_ms => %s, persistent => %s, group_id => 'g')"
    for body, delay_ms in [("front", 3600000), ("second", 0), ("third", 0)]:
        conn.execute(send, [body, delay_ms, persistent])
    assert take_bodies(conn, "q") == []


@pytest.mark.parametrize("table", ["stored_message", "stored_message_unlogged"])
def test_deleting_a_groups_front_lets_the_rest_go(conn, connect, table):
    block_a_group(conn, persistent=table == "stored_message")
    waiting = start_waiting(conn, connect(), "SELECT jmsq.receive_body('q', -1)")
    conn.execute(f"DELETE FROM jmsq.{table} WHERE body = 'front'")
    assert waiting.result(PROMPTLY) == [("second",)]
    assert take_bodies(conn, "q") == ["third"]


@pytest.mark.parametrize("commit", ["COMMIT", "COMMIT PREPARED 'p'"], ids=["plain", "prepared"])
def test_a_receive_during_an_open_delete_leaves_no_stale_hint(conn, connect, commit):
    block_a_group(conn)
    admin = connect()
    admin.execute("BEGIN; DELETE FROM jmsq.stored_message WHERE body = 'front'")
    if commit != "COMMIT":
        admin.execute("PREPARE TRANSACTION 'p'")
    assert take_bodies(conn, "q") == []
    admin.execute(commit)
    assert take_bodies(conn, "q") == ["second", "third"]


@pytest.mark.parametrize("removal", ["TRUNCATE {}", "DELETE FROM {}"], ids=["truncate", "delete"])
@pytest.mark.parametrize(
    "undo",
    [["ROLLBACK"], ["ROLLBACK TO s"], ["PREPARE TRANSACTION 'p'", "ROLLBACK PREPARED 'p'"]],
    ids=["whole", "savepoint", "prepared"],
)
def test_a_removal_that_is_rolled_back_hides_nothing(conn, removal, undo):
    conn.execute("SELECT jmsq.send('q', 'plain'), jmsq.send('q', 'grouped', group_id => 'g')")
    conn.execute(f"BEGIN; SAVEPOINT s; {removal.format('jmsq.stored_message')}")
    assert take_bodies(conn, "q") == []
    for command in undo:
        conn.execute(command)
    assert take_bodies(conn, "q") == ["plain", "grouped"]


def test_truncating_the_other_tables_leaves_no_stale_cache(conn, connect, make_role):
    role = make_role()
    conn.execute("SELECT jmsq.subscribe('t', 'sub'), jmsq.grant('t', %s, 'send')", [role])
    user = connect(user=role)
    user.execute("SELECT jmsq.publish('t', 'first')")
    with conn.transaction(force_rollback=True):
        conn.execute("TRUNCATE jmsq.destination, jmsq.creator")
        conn.execute("SELECT jmsq.publish('t', 'unrouted')")
    conn.execute("SELECT jmsq.publish('t', 'second')")
    assert take_bodies(conn, "sub") == ["first", "second"]

    conn.execute("TRUNCATE jmsq.destination")
    user.execute("SELECT jmsq.publish('t', 'unrouted')")
    assert scalar(conn, "SELECT count(*) FROM jmsq.stored_message") == 0
    conn.execute("TRUNCATE jmsq.permission")
    with raises_sqlstate("42501"):
        user.execute("SELECT jmsq.publish('t', 'refused')")


def test_a_restore_with_disabled_triggers_hides_nothing(cluster, conn, connect, make_database):
    conn.execute("SELECT jmsq.subscribe('t', 'sub'), jmsq.send_batch('q', ARRAY['held', 'ready'])")
    lease(conn, "q")
    dump = cluster.run("pg_dump", "--data-only", "--disable-triggers", dbname=conn.info.dbname)

    copy = connect(make_database())
    copy.execute("SELECT jmsq.create_queue('q'), jmsq.publish('t', 'unrouted')")
    assert take_bodies(copy, "q") == []
    assert rows(copy, "SELECT in_flight FROM jmsq.stats WHERE name = 'q'") == [(0,)]
    cluster.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", dbname=copy.info.dbname, input=dump.stdout)

    copy.execute("VACUUM jmsq.stored_message")
    assert rows(copy, "SELECT ready, in_flight FROM jmsq.stats WHERE name = 'q'") == [(1, 1)]
    assert take_bodies(copy, "q") == ["ready"]
    copy.execute("SELECT jmsq.publish('t', 'routed')")
    assert take_bodies(copy, "sub") == ["routed"]
    assert column(copy, "SELECT DISTINCT tgenabled FROM pg_trigger WHERE NOT tgisinternal") == ["A"]


def test_rows_that_come_while_the_triggers_are_disabled_are_delivered(conn):
    conn.execute("SELECT jmsq.send('q', 'x'); CREATE TABLE saved AS TABLE jmsq.stored_message")
    assert take_bodies(conn, "q") == ["x"]
    assert take_bodies(conn, "q") == []
    conn.execute("ALTER TABLE jmsq.stored_message DISABLE TRIGGER USER")
    for _ in range(2):
        conn.execute("INSERT INTO jmsq.stored_message TABLE saved")
        assert take_bodies(conn, "q") == ["x"]
        assert take_bodies(conn, "q") == []
