"""A fresh install, an update and a restore give the same schema, and keep to their privileges."""

import pytest

from harness.build import RELEASES
from helpers.calls import TABLES
from helpers.catalog import catalog
from helpers.lifecycle import UPDATE
from helpers.support import column, raises_sqlstate, rows, scalar

pytestmark = pytest.mark.each_version

HOLDERS = """
    SELECT DISTINCT a.privilege_type FROM pg_class c, aclexplode(c.relacl) a
     WHERE relnamespace = 'jmsq'::regnamespace AND relkind <> 'v' AND a.grantee = %s::regrole"""
FINDINGS = "SELECT problem, remedy FROM jmsq.health() WHERE subject = 'privileges'"


@pytest.fixture
def empty(connect, make_database):
    return connect(make_database(extension=False))


@pytest.fixture
def copy_of(cluster, connect, make_database):
    def restore(conn):
        copy = make_database(extension=False)
        dump = cluster.run("pg_dump", dbname=conn.info.dbname).stdout
        cluster.run("psql", "-Xq1", "-vON_ERROR_STOP=1", input=dump, dbname=copy)
        return connect(copy)

    return restore


@pytest.mark.parametrize("path", [["1.0"], ["1.1"], ["1.0", "1.1"]], ids="-".join)
def test_an_update_and_its_dump_give_what_a_fresh_install_has(conn, empty, copy_of, path):
    empty.execute(f"CREATE EXTENSION jmsq VERSION '{path[0]}'")
    for version in path[1:]:
        empty.execute(f"{UPDATE} TO '{version}'")
    empty.execute(UPDATE)
    assert catalog(empty) == catalog(conn)
    assert catalog(copy_of(empty)) == catalog(conn)


def test_the_comparison_notices_each_kind_of_difference(conn):
    fresh = catalog(conn)
    for mistake in [
        "ALTER TABLE jmsq.dedupe ADD extra int",
        "ALTER TABLE jmsq.dedupe ALTER queue DROP NOT NULL",
        "ALTER TABLE jmsq.dedupe ALTER queue SET DEFAULT 1",
        "ALTER TABLE jmsq.dedupe ADD CHECK (queue <> 0)",
        "ALTER TABLE jmsq.dedupe SET (toast.vacuum_truncate = on)",
        "ALTER TABLE jmsq.dedupe ENABLE TRIGGER notice",
        "ALTER TABLE jmsq.dedupe_unlogged SET LOGGED",
        "DROP INDEX jmsq.dedupe_queue_idx",
        "ALTER SEQUENCE jmsq.message_id NO MAXVALUE",
        "ALTER TYPE jmsq.message ADD ATTRIBUTE extra int",
        "ALTER FUNCTION jmsq.send STABLE",
        "ALTER EXTENSION jmsq DROP FUNCTION jmsq.ms",
        "ALTER EVENT TRIGGER jmsq_guard_triggers ENABLE",
        "CREATE TABLE jmsq.left_over (); ALTER EXTENSION jmsq ADD TABLE jmsq.left_over",
        "ALTER VIEW jmsq.grants RENAME role TO grantee",
        "COMMENT ON TYPE jmsq.message IS NULL",
        "GRANT DELETE ON jmsq.dedupe TO PUBLIC",
        "REVOKE ALL ON FUNCTION jmsq.send FROM PUBLIC",
        "UPDATE pg_extension SET extconfig = extconfig[2:], extcondition = extcondition[2:]",
    ]:
        with conn.transaction(force_rollback=True):
            conn.execute("ALTER EVENT TRIGGER jmsq_guard_definitions DISABLE")
            conn.execute(mistake)
            conn.execute("ALTER EVENT TRIGGER jmsq_guard_definitions ENABLE ALWAYS")
            assert catalog(conn) != fresh, mistake
    assert catalog(conn) == fresh


def test_an_install_replays_no_history_and_edits_no_catalog(installation, conn):
    version = scalar(conn, "SELECT extversion FROM pg_extension WHERE extname = 'jmsq'")
    script = (installation.sharedir / f"extension/jmsq--{version}.sql").read_text()
    for history in ("UPDATE pg_", "INSERT INTO pg_", "DELETE FROM pg_", "DROP TABLE"):
        assert history not in script


@pytest.mark.parametrize("version", RELEASES)
def test_an_update_and_its_dump_keep_what_an_administrator_granted(
    empty, copy_of, make_role, version
):
    role = make_role()
    empty.execute(
        f"""CREATE EXTENSION jmsq VERSION '{version}';
            REVOKE USAGE ON SCHEMA jmsq FROM PUBLIC;
            REVOKE ALL ON FUNCTION jmsq.purge, jmsq.health FROM PUBLIC;
            REVOKE ALL ON jmsq.stats FROM PUBLIC;
            GRANT USAGE ON SCHEMA jmsq TO {role};
            GRANT EXECUTE ON FUNCTION jmsq.purge, jmsq.health TO {role};
            GRANT SELECT ON jmsq.stats, jmsq.dedupe TO {role};
            {UPDATE}"""
    )
    may = """SELECT has_schema_privilege(%(role)s, 'jmsq', 'USAGE'),
                    has_function_privilege(%(role)s, 'jmsq.purge'::regproc, 'EXECUTE'),
                    has_function_privilege(%(role)s, 'jmsq.health'::regproc, 'EXECUTE'),
                    has_table_privilege(%(role)s, 'jmsq.stats', 'SELECT'),
                    has_table_privilege(%(role)s, 'jmsq.dedupe', 'SELECT')"""
    for conn in (empty, copy_of(empty)):
        assert rows(conn, may, {"role": role}) == [(True,) * 5]
        assert rows(conn, may, {"role": "public"}) == [(False,) * 5]


def test_a_dump_of_the_last_release_can_grant_on_each_of_its_objects(
    release, empty, copy_of, make_role
):
    role = make_role()
    empty.execute(f"CREATE EXTENSION jmsq VERSION '{release}'")
    for privilege, kind in [("SELECT", "TABLES"), ("SELECT", "SEQUENCES"), ("EXECUTE", "ROUTINES")]:
        empty.execute(f"GRANT {privilege} ON ALL {kind} IN SCHEMA jmsq TO {role}")
    assert column(copy_of(empty), HOLDERS, [role]) == ["SELECT"]


def grant_by_default(conn, role):
    for kind in ("TABLES", "SEQUENCES", "FUNCTIONS"):
        conn.execute(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO {role}")


@pytest.mark.parametrize("public", [False, True], ids=["role", "public"])
def test_an_install_gets_no_default_privileges(conn, connect, empty, make_role, public):
    role = make_role()
    grant_by_default(empty, "PUBLIC" if public else f"{role} WITH GRANT OPTION")
    empty.execute("CREATE EXTENSION jmsq")
    assert catalog(empty) == catalog(conn)
    assert rows(empty, FINDINGS) == []
    for table in column(empty, TABLES):
        with raises_sqlstate("42501"):
            connect(empty.info.dbname, user=role).execute(f"TABLE {table}")


@pytest.mark.parametrize("version", RELEASES)
def test_an_update_takes_back_the_right_to_write_and_health_names_who_can_read(
    conn, connect, empty, copy_of, make_role, version
):
    role, friend = make_role(), make_role()
    grant_by_default(empty, f"{role} WITH GRANT OPTION")
    empty.execute(f"CREATE EXTENSION jmsq VERSION '{version}'")
    user = connect(empty.info.dbname, user=role)
    user.execute(f"GRANT DELETE, INSERT (pattern) ON jmsq.permission TO {friend}")
    warnings = []
    empty.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    empty.execute(UPDATE)

    assert any(role in warning for warning in warnings)
    assert column(empty, HOLDERS, [friend]) == []
    may_insert = "SELECT has_any_column_privilege(%s, 'jmsq.permission', 'INSERT')"
    assert scalar(empty, may_insert, [friend]) is False
    with raises_sqlstate("42501"):
        user.execute("DELETE FROM jmsq.stored_message")
    for database in (copy_of(empty), empty):
        assert column(database, HOLDERS, [role]) == ["SELECT"]
        ((problem, remedy),) = rows(database, FINDINGS)
        assert role in problem and "read" in problem
        database.execute(remedy.removeprefix("Run ").split(". ")[0])
        assert column(database, HOLDERS, [role]) == rows(database, FINDINGS) == []
