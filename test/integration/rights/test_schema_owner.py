"""An ordinary role that owns the schema jmsq cannot have a superuser run its code."""

import pytest

from helpers.lifecycle import take_bodies
from helpers.support import column, raises_sqlstate, scalar

OWNER = "SELECT nspowner::regrole::text FROM pg_namespace WHERE nspname = 'jmsq'"


@pytest.fixture
def role(make_role):
    return make_role()


@pytest.fixture
def admin(connect, make_database, role):
    """A superuser's connection to a database whose schema jmsq is the role's, and is empty."""
    conn = connect(make_database(extension=False))
    conn.execute(f"CREATE SCHEMA jmsq AUTHORIZATION {role}")
    return conn


@pytest.fixture
def owner(connect, admin, role):
    return connect(admin.info.dbname, user=role)


def warnings_of(conn, statement):
    found = []
    conn.add_notice_handler(lambda notice: found.append(notice.message_primary))
    conn.execute(statement)
    return found


def test_an_install_is_refused_until_the_schema_is_a_superusers(admin, role):
    with raises_sqlstate("42501", f'belongs to role "{role}"', "ALTER SCHEMA jmsq OWNER TO"):
        admin.execute("CREATE EXTENSION jmsq")
    admin.execute("ALTER SCHEMA jmsq OWNER TO CURRENT_USER")
    assert warnings_of(admin, "CREATE EXTENSION jmsq") == []


def test_an_install_takes_back_the_right_to_create(admin, owner, role):
    admin.execute("ALTER SCHEMA jmsq OWNER TO CURRENT_USER; GRANT ALL ON SCHEMA jmsq TO PUBLIC")
    assert warnings_of(admin, "CREATE EXTENSION jmsq") == [
        'PUBLIC may no longer create objects in schema "jmsq"'
    ]
    with raises_sqlstate("42501"):
        owner.execute("CREATE TABLE jmsq.mine ()")


def test_an_install_displaces_what_a_former_owner_has_left(admin, owner):
    owner.execute("CREATE FUNCTION jmsq.send(text, text) RETURNS bigint RETURN 0")
    admin.execute("ALTER SCHEMA jmsq OWNER TO CURRENT_USER")
    assert warnings_of(admin, "CREATE EXTENSION jmsq") == [
        "jmsq.send(text,text) has been renamed to displaced_send"
    ]
    admin.execute("SELECT jmsq.send('q', 'sent')")
    assert take_bodies(admin, "q") == ["sent"]


def test_an_update_takes_the_schema_over_and_runs_nothing_of_the_roles(cluster, admin, owner, role):
    admin.execute("CREATE EXTENSION jmsq VERSION '1.0'")
    fails = "LANGUAGE plpgsql AS $$ BEGIN RAISE 'the role''s code ran'; END $$"
    owner.execute(
        f"""CREATE PROCEDURE jmsq._adopt_table(text, boolean) {fails};
            CREATE FUNCTION jmsq.send(text, text) RETURNS bigint {fails};
            CREATE FUNCTION jmsq.helper() RETURNS boolean {fails};
            CREATE DOMAIN jmsq.purge AS text CHECK (jmsq.helper())"""
    )

    warnings = warnings_of(admin, "ALTER EXTENSION jmsq UPDATE")
    assert warnings[0] == f'schema "jmsq" has been taken over from role "{role}"'
    assert sorted(warning.split()[-1] for warning in warnings[1:]) == [
        "displaced__adopt_table", "displaced_purge", "displaced_send"
    ]
    assert scalar(admin, OWNER) == "postgres"
    admin.execute("SELECT jmsq.send('q', 'after')")
    assert take_bodies(admin, "q") == ["after"]
    assert scalar(admin, "SELECT jmsq.purge('q')") == 0
    for statement in ("CREATE TABLE jmsq.mine ()", "ALTER SCHEMA jmsq RENAME TO mine"):
        with raises_sqlstate("42501"):
            owner.execute(statement)

    dump = cluster.run("pg_dump", "--schema-only", dbname=admin.info.dbname).stdout
    assert "ON SCHEMA jmsq" not in dump


def test_the_library_opens_no_table_in_the_place_of_its_own(connect, admin, owner, role):
    admin.execute(f"GRANT CREATE ON DATABASE {admin.info.dbname} TO {role}")
    admin.execute("CREATE EXTENSION jmsq VERSION '1.0'")
    names = column(admin, "SELECT tablename FROM pg_tables WHERE schemaname = 'jmsq'")
    admin.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA jmsq TO {role}")
    with owner.transaction():
        owner.execute("ALTER SCHEMA jmsq RENAME TO moved; CREATE SCHEMA jmsq")
        for name in names:
            owner.execute(f"CREATE TABLE jmsq.{name} (LIKE moved.{name} INCLUDING INDEXES)")
        owner.execute("CREATE SEQUENCE jmsq.message_id")

    with raises_sqlstate("JQ005", "has been renamed"):
        admin.execute("ALTER EXTENSION jmsq UPDATE")
    with raises_sqlstate("JQ005", "does not belong to the extension"):
        connect(admin.info.dbname).execute("SELECT moved.send('q', 'stray')")
    assert scalar(owner, "SELECT count(*) FROM jmsq.destination") == 0

    admin.execute("DROP SCHEMA jmsq CASCADE; ALTER SCHEMA moved RENAME TO jmsq")
    admin.execute("ALTER EXTENSION jmsq UPDATE; SELECT jmsq.send('q', 'at home')")
    assert take_bodies(admin, "q") == ["at home"]
