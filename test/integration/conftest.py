"""Fixtures: one server for the whole run, a database per test, and private servers on request."""

import itertools
import os
import signal
from contextlib import ExitStack

import pytest
from psycopg import sql

from harness.build import RELEASES, NoHistory
from harness.cluster import TEST_SETTINGS
from helpers.selection import long_files_first, markers_for
from helpers.support import SOAK, Cluster, HarnessError, Installation, column, wait_until

serial = itertools.count(1)


def pytest_configure():
    # Being terminated stops the servers, as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    # libpq would add the caller's PGOPTIONS, PGSERVICE and the like to every connection.
    for name in [name for name in os.environ if name.startswith("PG") and name != "PG_CONFIG"]:
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        for name in markers_for(item):
            item.add_marker(name)
        if SOAK or (marker := item.get_closest_marker("time_limit")):
            seconds = 0 if SOAK else marker.args[0]
            item.add_marker(pytest.mark.timeout(seconds, func_only=True), append=False)
    long_files_first(items)


@pytest.fixture
def inapplicable():
    """inapplicable(reason) skips a test that this server cannot run. CI tries it on every one."""
    return lambda reason: pytest.skip(f"does not apply: {reason}")


@pytest.fixture(scope="session")
def installation():
    """A private copy of the server behind PG_CONFIG, with the checkout's jmsq installed."""
    with Installation() as installation:
        try:
            installation.install_jmsq()
        except HarnessError as error:
            pytest.exit(str(error), returncode=1)
        yield installation


@pytest.fixture(scope="session")
def newer_installation():
    """The same for JMSQ_NEWER_PG_CONFIG, to upgrade to. By default it is the same version."""
    with Installation(os.environ.get("JMSQ_NEWER_PG_CONFIG")) as installation:
        installation.install_jmsq()
        yield installation


@pytest.fixture
def release():
    """The last release. A test parametrizes this name to get others."""
    return list(RELEASES)[-1]


@pytest.fixture
def old_installation(release):
    """A copy of the server for this test alone, with that release as git's history has it.

    Its install_jmsq() replaces the library and the scripts with the checkout's, as a package does,
    even under a running server. Skips the test if there is no history.
    """
    with Installation() as installation:
        try:
            installation.install_release(release)
        except NoHistory as error:
            pytest.skip(str(error))
        yield installation


@pytest.fixture
def old_cluster(old_installation, make_cluster):
    """A running server of old_installation, with the extension in its database postgres."""
    return make_cluster(installation=old_installation)


@pytest.fixture(scope="session")
def cluster(installation):
    """The shared server. A test that stops or reconfigures a server uses make_cluster."""
    with Cluster(installation) as cluster:
        cluster.initdb()
        # Autovacuum makes backends read the catalogs again, which would spoil a count of buffers.
        cluster.configure(autovacuum_naptime="1min" if SOAK else "1d")
        cluster.start()
        yield cluster


@pytest.fixture
def roles_to_drop(cluster):
    """Roles are dropped last, when the databases that refer to them are gone."""
    oids = []
    yield oids
    if oids:
        with cluster.connect() as admin:
            for name in column(admin, "SELECT rolname FROM pg_roles WHERE oid = ANY (%s)", [oids]):
                admin.execute(sql.SQL("DROP ROLE {}").format(sql.Identifier(name)))


@pytest.fixture(scope="session")
def clusters_with_template():
    return set()  # a file may have a cluster of its own


@pytest.fixture
def template_database(cluster, clusters_with_template):
    """A database that has the extension. Copying it is much faster than CREATE EXTENSION."""
    name = "test_template"
    if cluster not in clusters_with_template:
        cluster.sql(f"CREATE DATABASE {name}")
        with cluster.connect(name) as conn:
            conn.execute("CREATE EXTENSION jmsq")
        cluster.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        clusters_with_template.add(cluster)
    return name


@pytest.fixture
def make_database(cluster, template_database, roles_to_drop):
    """make_database(options="", extension=True) makes one on the shared server; gives its name."""
    names = []

    def make(options="", extension=True):
        name = f"test_{next(serial)}"
        template = f"TEMPLATE {template_database}" if extension else ""
        with cluster.connect() as admin:
            admin.execute(f"CREATE DATABASE {name} {options or template}")
        names.append(name)
        if extension and options:
            with cluster.connect(name) as conn:
                conn.execute("CREATE EXTENSION jmsq")
        return name

    yield make
    try:
        cluster.wait_ready()
        for name in names:
            drop_database(cluster, name)
    finally:
        cluster.check_log()


def drop_database(cluster, name):
    with cluster.connect() as admin:
        for gid in column(admin, "SELECT gid FROM pg_prepared_xacts WHERE database = %s", [name]):
            with cluster.connect(name) as conn:
                conn.execute(sql.SQL("ROLLBACK PREPARED {}").format(gid))
        # DROP DATABASE would do this itself, but looks only ten times a second whether it is done.
        terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
        wait_until(lambda: not column(admin, terminate, [name]), what=f"{name} to be unused")
        admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.fixture
def database(make_database):
    """The name of this test's own database, which has the extension."""
    return make_database()


@pytest.fixture
def connect(cluster, database):
    """connect(user=..., dbname=..., ...) opens an autocommit connection to the test's database."""
    connections = []

    def open_connection(dbname=database, **options):
        connections.append(cluster.connect(dbname, **options))
        return connections[-1]

    yield open_connection
    for conn in connections:
        # One that a thread still uses cannot be closed under it; dropping the database ends it.
        if not conn.lock.locked():
            conn.close()


@pytest.fixture
def conn(connect):
    """One superuser connection to the test's database."""
    return connect()


@pytest.fixture
def make_role(cluster, roles_to_drop):
    """make_role(prefix="role", options="") makes a login role with no rights; gives its name."""

    def make(prefix="role", options=""):
        name = f"{prefix}_{next(serial)}"
        with cluster.connect() as admin:
            admin.execute(sql.SQL("CREATE ROLE {} LOGIN " + options).format(sql.Identifier(name)))
            roles_to_drop.extend(
                column(admin, "SELECT oid FROM pg_roles WHERE rolname = %s", [name])
            )
        return name

    return make


@pytest.fixture(scope="session")
def template_cluster(installation):
    """What initdb makes. It is never started."""
    with Cluster(installation) as cluster:
        cluster.initdb()
        yield cluster


@pytest.fixture
def make_cluster(installation, template_cluster):
    """make_cluster(...) starts a server for this test alone, with jmsq in its database postgres.

    settings: added to the usual ones.      encoding, options: for initdb.
    standby_of: a cluster to replicate.     tcp: also listen on 127.0.0.1.
    installation: another than the usual.   extension=False: no CREATE EXTENSION.
    start=False: initdb only.
    """
    # Only one of a test's servers is a copy, so that no two share a system identifier.
    templates = {template_cluster.installation.pg_config: template_cluster}
    with ExitStack() as cleanup:

        def make(
            settings=None,
            *,
            standby_of=None,
            tcp=False,
            installation=installation,
            extension=True,
            start=True,
            **initdb,
        ):
            cluster = cleanup.enter_context(Cluster(installation, tcp))
            cleanup.callback(cluster.check_log)
            if standby_of:
                cluster.follow(standby_of)
            elif not initdb and installation.pg_config in templates:
                cluster.copy(templates.pop(installation.pg_config))
            else:
                cluster.initdb(TEST_SETTINGS, **initdb)
            cluster.configure(**settings or {})
            if start:
                cluster.start()
                if extension and not standby_of:
                    cluster.sql("CREATE EXTENSION jmsq")
            return cluster

        yield make
