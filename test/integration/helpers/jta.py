"""Runs the shops in java/examples over two servers, and stops them in the middle of a commit.

Each shop turns a message in "orders" into a row in another server's table, and one in "shipped".
"""

import itertools
import shutil
import socket
import threading
import zlib
from contextlib import ExitStack, contextmanager, suppress
from xml.etree import ElementTree

import pytest

from helpers.drivers import maven
from helpers.programs import Program
from helpers.relay import Relay
from helpers.support import REPOSITORY, Cluster, column, scalar, wait_until

# The statement at which a commit is stopped, and whether the server has run it.
MOMENTS = {
    "before": (b"PREPARE TRANSACTION", False),
    "prepared": (b"PREPARE TRANSACTION", True),
    "between": (b"COMMIT PREPARED", False),
    "after": (b"COMMIT PREPARED", True),
}
CRASHES = list(itertools.product(["jvm", "server"], ["messages", "rows"], MOMENTS))
PATIENCE = 240

# Narayana would look every two minutes, and leave a branch alone for 20 s. It needs no port.
QUICK_NARAYANA = [
    "-DRecoveryEnvironmentBean.periodicRecoveryPeriod=1",
    "-DRecoveryEnvironmentBean.recoveryBackoffPeriod=1",
    "-DJTAEnvironmentBean.orphanSafetyInterval=1000",
    "-DCoordinatorEnvironmentBean.transactionStatusManagerEnable=false",
]

SHIPMENTS = """
CREATE TABLE shipments (item text);
CREATE SEQUENCE attempts;
CREATE FUNCTION refuse_twice() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF nextval('attempts') % 3 <> 0 THEN
        RAISE 'not yet';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER refuse BEFORE INSERT ON shipments
    FOR EACH ROW WHEN (NEW.item LIKE 'troublesome%') EXECUTE FUNCTION refuse_twice()"""


def install_provider(folder):
    """Installs both jars from a copy of java/, and gives that copy's examples.

    They get a version of this checkout's own, and so replace none that Maven has.
    """
    if not (shutil.which("mvn") and shutil.which("javac")):
        pytest.skip("there is no JDK with Maven")
    shutil.copytree(REPOSITORY / "java", folder / "java", ignore=shutil.ignore_patterns("target"))
    version = ElementTree.parse(folder / "java/pom.xml").findtext("{*}version")
    own = f"{version}-test-{zlib.crc32(bytes(REPOSITORY)):x}"
    for pom in folder.rglob("pom.xml"):
        pom.write_text(pom.read_text().replace(f">{version}</version>", f">{own}</version>"))
    maven("install", "-Dmaven.test.skip", project=folder / "java")
    return folder / "java/examples"


class Tripwire(Relay):
    """A relay that can hold up one statement or its answer, and then drops that connection."""

    def __init__(self, cluster):
        self._trap = None
        self._gid = None
        self._muted = None
        self._tripped = threading.Event()
        self._released = threading.Event()
        super().__init__(cluster)
        self.url = f"jdbc:postgresql://127.0.0.1:{self.variables['PGPORT']}/postgres"

    @contextmanager
    def stopping(self, moment, cause):
        """Calls cause(), and runs the body while the commit is stopped. Gives the branch's id."""
        self._tripped, self._released = threading.Event(), threading.Event()
        self._trap = MOMENTS[moment]
        try:
            cause()
            assert self._tripped.wait(PATIENCE), f"no commit got to {moment!r}"
            yield self._gid
        finally:
            self._trap = None
            self._released.set()

    def _forward(self, source, target, cuts, record):
        with suppress(OSError):
            while data := source.recv(65536):
                trap = self._trap
                is_caught = record is not None and trap and trap[0] in data
                if is_caught:
                    self._trap = None
                    self._gid = data.partition(trap[0])[2].split(b"'")[1].decode()
                if is_caught and trap[1]:
                    self._muted = target
                elif is_caught or source is self._muted:
                    released = self._released
                    self._tripped.set()
                    released.wait()
                    break
                target.sendall(data)
        for each in source, target:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


class Shop(ExitStack):
    """The two servers, and the application once it is opened."""

    def __init__(self, installation, folder):
        super().__init__()
        self.installation = installation
        self.folder = folder
        self.items = []
        self.jvm = None

    def __enter__(self):
        with ExitStack() as started:
            self.messages, self.rows = self._serve(started), self._serve(started)
            self.messages.cluster.sql("CREATE EXTENSION jmsq")
            self.messages.cluster.sql("SELECT jmsq.configure('orders', max_deliveries => 0)")
            self.rows.cluster.sql(SHIPMENTS)
            self.push(started.pop_all())
        self.callback(self.kill)
        return self

    def _serve(self, stack):
        cluster = stack.enter_context(Cluster(self.installation))
        cluster.initdb()
        cluster.start()
        stack.callback(cluster.check_log)
        return stack.enter_context(Tripwire(cluster))

    def open(self, command, **options):
        self._launch = lambda: Program(command, self.folder / "log", cwd=self.folder, **options)
        self.jvm = self._launch()

    def kill(self):
        if self.jvm:
            self.jvm.__exit__()

    def order(self, kind):
        item = f"{kind} {len(self.items)}"
        self.items.append(item)
        self.messages.cluster.sql(f"SELECT jmsq.send('orders', '{item}')")
        return item

    def bodies(self, queue):
        with self.messages.cluster.connect() as conn:
            return column(conn, "SELECT body FROM jmsq.browse(%s, state => 'all')", [queue])

    def check_that_each_order_ships_once(self):
        """And that no prepared transaction is left."""
        prepared = "SELECT count(*) FROM pg_prepared_xacts"
        waiting = "SELECT count(*) FROM jmsq.browse('orders', state => 'all')"
        with self.messages.cluster.connect() as messages, self.rows.cluster.connect() as rows:

            def is_settled():
                assert self.jvm.poll() is None, "the application has ended"
                queries = (messages, waiting), (messages, prepared), (rows, prepared)
                return not any(scalar(*query) for query in queries)

            try:
                wait_until(is_settled, timeout=PATIENCE, what="every order to be settled")
            finally:
                print(self.jvm.log.read_text()[-20000:])
            shipments = column(rows, "SELECT item FROM shipments")
        for found in shipments, self.bodies("shipped"):
            assert sorted(found) == sorted(self.items), (found, self.items)

    def check_that_a_failing_listener_gets_its_message_again(self):
        item = self.order("troublesome")
        self.check_that_each_order_ships_once()
        return item

    def check_a_crash(self, victim, side, moment):
        """Ends the JVM, or that side's server, as the commit reaches a moment on that side."""
        wire = getattr(self, side)
        with wire.stopping(moment, lambda: self.order(f"{victim} {side} {moment}")) as gid:
            is_prepared = gid in wire.cluster.sql("SELECT gid FROM pg_prepared_xacts")
            assert is_prepared == (moment in ("prepared", "between"))
            if victim == "jvm":
                self.kill()
            else:
                wire.cluster.crash()
        if victim == "jvm":
            self.jvm = self._launch()
        else:
            wire.cluster.start()
        self.check_that_each_order_ships_once()
