"""A restore on a server that lacks a role loads every row."""

import pytest

from harness.build import NoHistory
from helpers.handlers import done, finding, let_the_worker_look
from helpers.owners import assert_jobs_run_as, collects, grant_all_three, owners, set_up
from helpers.support import Installation, column, raises_sqlstate, rows, scalar

AWKWARD = 'the "app".1'


@pytest.fixture(scope="module")
def last_release():
    with Installation() as installation:
        try:
            installation.install_release("1.1")
        except NoHistory as error:
            pytest.skip(str(error))
        yield installation


@pytest.fixture(params=["this release", pytest.param("1.1", marks=pytest.mark.release)])
def source(request, make_cluster):
    if request.param == "1.1":
        return make_cluster(installation=request.getfixturevalue("last_release"))
    return make_cluster()


@pytest.fixture
def restore(cluster, database, conn, tmp_path):
    """restore(source) copies a server's database into the test's own."""

    def run(source):
        conn.execute("DROP SCHEMA jmsq CASCADE")
        source.run("pg_dump", "-Fc", "--no-sync", "--file", tmp_path / "dump")
        options = ["--no-owner", "--no-acl", "--exit-on-error", f"--dbname={database}"]
        assert cluster.run("pg_restore", *options, tmp_path / "dump").stderr == ""

    return run


def test_a_missing_roles_subscriptions_collect_and_its_jobs_wait(conn, make_role, source, restore):
    present = make_role()
    with source.connect() as admin:
        admin.execute(f"CREATE ROLE absent LOGIN; CREATE ROLE {present} LOGIN")
        admin.execute('CREATE ROLE "the ""app"".1" LOGIN SUPERUSER')
        grant_all_three(admin, "absent")
        grant_all_three(admin, present)
        with source.connect(user="absent") as user:
            set_up(admin, user)
        with source.connect(user=present) as user:
            user.execute("SELECT jmsq.subscribe('shop.#', 'svc.present')")
        with source.connect(user=AWKWARD) as user:
            user.execute("SELECT jmsq.subscribe('payroll.*', 'by.admin')")
    restore(source)
    conn.execute("GRANT ALL ON done TO PUBLIC")

    assert scalar(conn, "SELECT count(*) FROM jmsq.permission") == 8
    assert set(column(conn, "SELECT role FROM jmsq.grants")) == {present}
    assert collects(conn, "shop.paid") and not collects(conn, "payroll.may")
    assert collects(conn, "shop.paid", "svc.present") and collects(conn, "payroll.may", "by.admin")
    with raises_sqlstate("2BP01"):
        conn.execute(f"DROP ROLE {present}")

    # A role that is given the name later is somebody else.
    heir = make_role()
    conn.execute(f"ALTER ROLE {heir} RENAME TO absent")
    conn.execute("SELECT jmsq.purge('ticks') FROM jmsq.destinations WHERE name = 'ticks'")
    conn.execute("SELECT jmsq.send('jobs', 'waits'), jmsq.maintain()")
    let_the_worker_look(conn)
    assert done(conn, 0) == [] and rows(conn, "SELECT id FROM jmsq.browse('ticks')") == []
    assert owners(conn) == {None}
    assert "schedule 'ticks'" in finding(conn, "role absent")
    assert "subscription 'by.admin'" in finding(conn, f"role {AWKWARD}")
    remedy = scalar(conn, "SELECT remedy FROM jmsq.health() WHERE subject = 'role absent'")
    assert "jmsq.adopt('absent', 'absent')" in remedy
    errors = dict(rows(conn, "SELECT subject, remedy FROM jmsq.health() WHERE severity = 'error'"))
    assert all("jmsq.adopt('absent')" in errors[job] for job in ("schedule ticks", "jobs"))

    assert scalar(conn, "SELECT jmsq.adopt('absent', 'absent')") == 7
    assert done(conn, 1, "role") == ["absent"]
    assert_jobs_run_as(conn, "absent")
    assert owners(conn) == {"absent"} and finding(conn, "role absent") == ""
    assert scalar(conn, "SELECT count(*) FROM jmsq.grants WHERE role = 'absent'") == 4
    assert collects(conn, "shop.paid") and not collects(conn, "payroll.may")
    conn.execute(f"ALTER ROLE absent RENAME TO {heir}")


def test_a_dump_names_the_heir_and_carries_what_was_passed_on(
    conn, make_cluster, make_role, restore
):
    heir, source = make_role(), make_cluster()
    with source.connect() as admin:
        admin.execute(f"CREATE ROLE first LOGIN; CREATE ROLE {heir}")
        grant_all_three(admin, "first")
        with source.connect(user="first") as user:
            set_up(admin, user)
        admin.execute(f"REASSIGN OWNED BY first TO {heir}; DROP ROLE first")
    restore(source)
    conn.execute("GRANT ALL ON done TO PUBLIC")
    assert owners(conn) == {heir} and rows(conn, "TABLE jmsq.permission") == []
    assert collects(conn, "shop.paid") and not collects(conn, "payroll")
    assert_jobs_run_as(conn, heir)


@pytest.mark.release
def test_the_update_anchors_what_the_last_release_stored(make_cluster):
    with Installation() as installation:
        try:
            installation.install_release("1.1")
        except NoHistory as error:
            pytest.skip(str(error))
        server = make_cluster(installation=installation)
        with server.connect() as admin:
            admin.execute("CREATE ROLE app LOGIN; CREATE ROLE heir; CREATE ROLE gone SUPERUSER")
            grant_all_three(admin, "app")
            with server.connect(user="app") as user:
                set_up(admin, user)
            admin.execute(
                """SET ROLE gone;
                   SELECT jmsq.subscribe('news', 'plain'), jmsq.subscribe('#', 'wide');
                   SELECT jmsq.schedule('orphan', '@yearly', 'q', 'x');
                   RESET ROLE; DROP ROLE gone"""
            )
        server.stop()
        installation.install_jmsq()
        server.start()
        server.sql("ALTER EXTENSION jmsq UPDATE")

        with server.connect() as admin:
            admin.execute("REASSIGN OWNED BY app TO heir; DROP OWNED BY app; DROP ROLE app")
            assert owners(admin) == {"heir"}
            assert collects(admin, "shop.paid") and not collects(admin, "payroll")
            assert collects(admin, "news", "plain") and not collects(admin, "news", "wide")
            assert_jobs_run_as(admin, "heir")
        assert "orphan" in server.run("pg_dump").stdout
        server.stop()


def test_the_databases_owner_cannot_have_a_mightier_role_adopt(conn, connect, database, make_role):
    owner = make_role()
    conn.execute(f"ALTER DATABASE {database} OWNER TO {owner}")
    with raises_sqlstate("42501"):
        connect(user=owner).execute("SELECT jmsq.adopt('absent', 'postgres')")
    with raises_sqlstate("22023", "does not exist"):
        conn.execute("SELECT jmsq.adopt('absent', 'nobody at all')")


def test_a_message_stays_its_senders_through_a_rename_and_a_restore(
    conn, connect, make_cluster, make_role, restore
):
    old_name, new_name, source = make_role(), make_role(), make_cluster()
    amend = "SELECT jmsq.amend(%s, %s, 'changed')"

    def assert_only_the_sender_edits(connect):
        with connect(user=new_name) as sender, connect(user=old_name) as namesake:
            for name, message in sent.items():
                with raises_sqlstate("42501"):
                    namesake.execute(amend, [name, message])
                assert scalar(sender, amend, [name, message])
            with raises_sqlstate("42501"):
                sender.execute(amend, ["q", absents])

    with source.connect() as admin:
        admin.execute(f"CREATE ROLE {old_name} LOGIN; CREATE ROLE absent")
        admin.execute("SELECT jmsq.grant('#', 'public', 'send'), jmsq.create_topic('t')")
        admin.execute("SELECT jmsq.configure('t', retention_ms => 3600000); SET ROLE absent")
        absents = scalar(admin, "SELECT jmsq.send('q', 'x')")
        admin.execute(f"SET ROLE {old_name}")
        sent = {name: scalar(admin, "SELECT jmsq.send(%s, 'x')", [name]) for name in "qt"}
        admin.execute("RESET ROLE; SELECT jmsq.subscribe('t', 's', since => '-infinity')")
        admin.execute(f"ALTER ROLE {old_name} RENAME TO {new_name}; CREATE ROLE {old_name} LOGIN")
    assert_only_the_sender_edits(source.connect)
    restore(source)
    assert_only_the_sender_edits(connect)
