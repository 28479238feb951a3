"""The JMS provider in java/: its own build and tests, its jar alone, and failures under load."""

import os
import re
import shutil
import subprocess
from collections import Counter
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest

from helpers.drivers import QUICK_JVM, address, maven, tcp_cluster
from helpers.manual import example
from helpers.programs import Program, pgbouncer
from helpers.support import REPOSITORY, column, free_port, scalar, wait_until

pytestmark = [pytest.mark.java, pytest.mark.time_limit(900)]

PROJECT = REPOSITORY / "java"
TARGET = PROJECT / "target"
RUNTIME_LIBRARIES = re.compile(r"/(jakarta\.jms-api|postgresql|jackson-core)-[^/]*\.jar$")
SUBSCRIPTIONS = ["spring", "joined", "transacted", "listener", "dups_ok"]


@pytest.fixture(scope="module")
def libraries():
    """Builds the jar and the tests, with every check. Gives the paths of what they depend on."""
    if not (shutil.which("mvn") and shutil.which("javac")):
        pytest.skip("there is no JDK with Maven")
    listing = TARGET / "classpath"
    build = ["-Pstrict", "-DskipTests", "package"]
    maven(*build, "dependency:build-classpath", f"-Dmdep.outputFile={listing}")
    return listing.read_text().split(os.pathsep)


@pytest.fixture(scope="module")
def jar(libraries):
    return str(max(TARGET.glob("jmsq-jms-*.jar"), key=os.path.getmtime))


@pytest.fixture(scope="module")
def server(installation):
    with tcp_cluster(installation) as cluster:
        yield cluster
        cluster.check_log()


@pytest.mark.parametrize(
    "choice",
    [
        [f"-Dtest={os.environ.get('JMSQ_JUNIT', '*Test')}"],
        ["-Pboot4", "-Dtest=OnJmsqTest,MigrationApplicationTest,ShopApplicationTest"],
    ],
    ids=["boot3", "boot4"],
)
def test_the_junit_tests_pass(libraries, server, choice):
    """JMSQ_JUNIT chooses among them, as in ListenerTest#close*. Nothing is compiled for Boot 4."""
    reports = TARGET / "surefire-reports"
    shutil.rmtree(reports, ignore_errors=True)
    maven(
        "surefire:test",
        *choice,
        f"-DargLine={' '.join(QUICK_JVM)}",
        "-Dmaven.test.redirectTestOutputToFile",
        JMSQ_TEST_URL="jdbc:postgresql:" + address(server, "postgres"),
    )
    suites = [ElementTree.parse(report).getroot() for report in reports.glob("TEST-*.xml")]
    assert suites
    assert all(int(suite.get("tests")) > 0 and suite.get("skipped") == "0" for suite in suites)


def test_the_manuals_program_needs_only_the_jar_and_three_more(jar, libraries, server, tmp_path):
    program = re.search(r"```java\n(.*?)```", (REPOSITORY / "docs/java.md").read_text(), re.S)[1]
    (tmp_path / "Hello.java").write_text(program)
    server.sql("CREATE EXTENSION jmsq")
    classpath = os.pathsep.join([jar, *filter(RUNTIME_LIBRARIES.search, libraries)])
    url = "jdbc:postgresql:" + address(server, "postgres")
    command = ["java", *QUICK_JVM, "-cp", classpath, "Hello.java", url]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "hello\n"


def test_the_readmes_example_sends_and_receives(jar, libraries, server, tmp_path):
    code = example("README.md", "JmsqConnectionFactory")
    (tmp_path / "Tour.java").write_text(
        f"""import jakarta.jms.*;
            import jmsq.JmsqConnectionFactory;
            class Tour {{ public static void main(String[] args) {{
                {code.replace("//localhost/shop", address(server, "shop"))}
            }} }}"""
    )
    server.sql("CREATE DATABASE shop")
    server.sql("CREATE EXTENSION jmsq", "shop")
    command = ["java", *QUICK_JVM, "-cp", os.pathsep.join([jar, *libraries]), "Tour.java"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "hello\n"


FRAGMENTS = """
import jakarta.jms.*;
import jmsq.JmsqConnectionFactory;
import jmsq.spring.TransactionalListener;
import org.springframework.jdbc.datasource.*;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

class Fragments {
  static void insertPayment(java.sql.Connection jdbc, String order) throws Exception {
    var insert = jdbc.prepareStatement("INSERT INTO payment VALUES (?)");
    insert.setString(1, order);
    insert.execute();
  }

  public static void main(String[] args) throws Exception {
    var names = new javax.naming.InitialContext();
    var factory = (JmsqConnectionFactory) names.lookup("ConnectionFactory");
    Queue orders = (Queue) names.lookup("jms/Orders");
    Queue receipts = () -> "receipts";
    var source = new DriverManagerDataSource(args[0]);
    var jdbc = source.getConnection();
    %s
    %s
    var done = new java.util.concurrent.CountDownLatch(1);
    var transactionManager = new DataSourceTransactionManager(source);
    var container = new DefaultMessageListenerContainer();
    container.setConnectionFactory(new JmsqConnectionFactory(source));
    container.setDestination(receipts);
    container.setMessageListener((MessageListener) message -> done.countDown());
    %s
    container.afterPropertiesSet();
    container.start();
    done.await();
    container.shutdown();
  }
}"""


def test_the_manuals_fragments_work_together(jar, libraries, server, tmp_path):
    url = "jdbc:postgresql:" + address(server, "fragments")
    program = FRAGMENTS % (
        example("docs/java-messages.md", "setAllowedClasses"),
        example("docs/java.md", "createContext(jdbc)"),
        example("docs/spring.md", "TransactionalListener.enlist"),
    )
    (tmp_path / "Fragments.java").write_text(program)
    names = example("docs/java.md", "java.naming")
    (tmp_path / "jndi.properties").write_text(re.sub("jdbc:.*", url, names))
    server.sql("CREATE DATABASE fragments")
    with server.connect("fragments") as conn:
        conn.execute("CREATE EXTENSION jmsq; CREATE TABLE payment (item text)")
        conn.execute("SELECT jmsq.send('orders', 'tea')")
        classpath = os.pathsep.join([".", jar, *libraries])
        command = ["java", *QUICK_JVM, "-cp", classpath, "Fragments.java", url]
        subprocess.run(command, cwd=tmp_path, check=True)
        assert column(conn, "SELECT item FROM payment") == ["tea"]
        assert scalar(conn, "SELECT count(*) FROM jmsq.stored_message") == 0


def test_the_manual_names_the_jar_as_its_build_does():
    dependency = ElementTree.fromstring(example("docs/java.md", "<dependency>"))
    project = ElementTree.parse(PROJECT / "pom.xml")
    assert [project.findtext("{*}" + part.tag) for part in dependency] == [
        part.text for part in dependency
    ]


def command_for(name, jar, libraries, *options):
    """The command that runs a class of java/src/test."""
    classpath = os.pathsep.join([str(TARGET / "test-classes"), jar, *libraries])
    return ["java", *QUICK_JVM, *options, "-cp", classpath, f"example.{name}"]


@pytest.fixture
def shop(server, request):
    """A connection to a database with ShopApplication's tables."""
    name = "shop" + str(abs(hash(request.node.name)))
    server.sql(f"CREATE DATABASE {name}")
    with server.connect(name) as conn:
        conn.execute("CREATE EXTENSION jmsq")
        conn.execute("CREATE TABLE shipments (item text, xid xid8 DEFAULT pg_current_xact_id())")
        yield conn


def url_of(server, conn):
    return "jdbc:postgresql:" + address(server, conn.info.dbname)


def check_that_orders_ship(conn, application):
    """In their group's order, each with its reply in the same transaction."""
    items = [str(number) for number in range(30)]
    conn.execute("SELECT jmsq.send_batch('orders', %s::text[], group_id => 'g')", [items])
    replies = """SELECT body FROM jmsq.browse('shipped')
                   JOIN shipments ON item = body AND xid::text = producer_txid::text ORDER BY id"""
    wait_until(
        lambda: application.poll() is not None or len(column(conn, replies)) == len(items),
        timeout=180,
        what="the shipments",
    )
    assert column(conn, replies) == items


BOOT_4_PROJECT = """<project><modelVersion>4.0.0</modelVersion>
  <parent><groupId>org.springframework.boot</groupId>
    <artifactId>spring-boot-starter-parent</artifactId><version>%s</version></parent>
  <artifactId>shop</artifactId><dependencies>%s</dependencies></project>"""
DEPENDENCY = "<dependency><groupId>%s</groupId><artifactId>%s</artifactId></dependency>"


@pytest.mark.parametrize(
    "jms, database",
    [
        (("org.springframework", "spring-jms"), "spring-boot-starter-jdbc"),
        (("org.springframework.boot", "spring-boot-starter-jms"), "spring-boot-starter-data-jpa"),
    ],
    ids=["bare-jdbc", "starter-jpa"],
)
def test_boot_4_needs_only_the_dependencies(jms, database, jar, server, shop, tmp_path):
    """Those of docs/spring.md, and the jar's own."""
    own = ElementTree.parse(PROJECT / "pom.xml")
    assert f"`{jms[1]}`" in (REPOSITORY / "docs/spring.md").read_text()
    wanted = [jms, ("org.springframework.boot", database)] + [
        (dependency.findtext("{*}groupId"), dependency.findtext("{*}artifactId"))
        for dependency in own.findall("{*}dependencies/{*}dependency")
        if len(dependency) == 2
    ]
    version = own.findtext(".//{*}profile[{*}id='boot4']/{*}properties/{*}spring-boot.version")
    dependencies = "".join(DEPENDENCY % names for names in wanted)
    (tmp_path / "pom.xml").write_text(BOOT_4_PROJECT % (version, dependencies))
    maven("dependency:build-classpath", "-Dmdep.outputFile=classpath", project=tmp_path)

    libraries = (tmp_path / "classpath").read_text().split(os.pathsep)
    command = command_for("shop.ShopApplication", jar, libraries)
    settings = f"--spring.datasource.url={url_of(server, shop)}"
    with Program([*command, settings], tmp_path / "log") as application:
        check_that_orders_ship(shop, application)
    if jms[1] == "spring-jms":
        command += [settings, "--spring.jms.pub-sub-domain=true"]
        refused = subprocess.run(command, capture_output=True, text=True)
        assert refused.returncode != 0 and "spring-boot-starter-jms. Add it." in refused.stdout


def test_pgbouncer_takes_sends_and_listeners_need_the_direct_url(
    jar, libraries, server, shop, tmp_path
):
    port = free_port()
    pooled = f"jdbc:postgresql://127.0.0.1:{port}/{shop.info.dbname}?user=postgres"
    with pgbouncer(server, shop.info.dbname, tcp_port=port):
        subprocess.run([*command_for("limits.PooledSends", jar, libraries), pooled], check=True)
        sent = Counter(column(shop, "SELECT body FROM jmsq.browse('sent', state => 'all')"))
        assert sent == dict.fromkeys(["joined", "plain", "kept", "spilled"], 20)

        command = command_for("shop.ShopApplication", jar, libraries)
        command.append(f"--spring.datasource.url={pooled}&prepareThreshold=0")
        refused = subprocess.run(command, capture_output=True, text=True)
        assert refused.returncode != 0 and "set jmsq.direct-url" in refused.stdout

        command.append(f"--jmsq.direct-url={url_of(server, shop)}")
        with Program(command, tmp_path / "log") as application:
            check_that_orders_ship(shop, application)


def test_huge_transactions_and_backlogs_need_little_memory(jar, libraries, server, shop):
    command = [*command_for("limits.HugeLoads", jar, libraries, "-Xmx80m"), url_of(server, shop)]
    output = subprocess.check_output(command, text=True)
    assert output == "confirmed 250\nbrowsed 40250, received 40250\n"
    assert scalar(shop, "SELECT count(*) FROM jmsq.stored_message") == 0


class Ledger:
    """LedgerApplication in a JVM, and what all its runs have printed."""

    def __init__(self, command, url, log):
        self.command = command
        self.environment = os.environ | {
            "SPRING_DATASOURCE_URL": url,
            "SPRING_DATASOURCE_HIKARI_MAXIMUMPOOLSIZE": "3",
        }
        self.log = log

    def start(self):
        with open(self.log, "a") as log:
            self.jvm = subprocess.Popen(
                self.command, env=self.environment, stdin=subprocess.PIPE, stdout=log, stderr=log
            )

    def kill(self):
        self.jvm.kill()
        self.jvm.wait()
        self.jvm.stdin.close()

    def printed(self, pattern):
        return re.findall(pattern, self.log.read_text(), re.M)


def results(cluster):
    """The entries that each part of the application has committed."""
    with cluster.connect() as conn:
        recorded = "SELECT entry FROM ledger WHERE part = %s"
        parts = {part: column(conn, recorded, [part]) for part in ("published", "spring", "joined")}
        for queue in "relayed", "heard":
            parts[queue] = column(conn, "SELECT body FROM jmsq.browse(%s)", [queue])
        return parts


def wait_for_progress(cluster):
    goals = {part: len(entries) + 20 for part, entries in results(cluster).items()}

    def reached():
        return all(len(entries) >= goals[part] for part, entries in results(cluster).items())

    wait_until(reached, timeout=180, what="every part to make progress")


def wait_for_recovery(cluster):
    """A fault that comes any sooner is part of the same outage, and is not reported again.

    Messages can flow before the listener's connection has its subscription's lock back.
    """
    locks = "FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND mode = 'ShareLock'"
    wait_for_progress(cluster)
    wait_until(lambda: cluster.sql(f"SELECT pid {locks}"), what="the listener to rejoin")
    wait_for_progress(cluster)


def test_failures_under_load_lose_and_double_nothing(jar, libraries, make_cluster, tmp_path):
    primary = make_cluster(tcp=True)
    primary.sql("CREATE TABLE ledger (part text, entry text)")
    for name in SUBSCRIPTIONS:
        primary.sql(f"SELECT jmsq.subscribe('entries', '{name}')")
    standby = make_cluster(standby_of=primary, tcp=True)
    primary.configure(synchronous_standby_names="standby")
    primary.reload()
    hosts = f"127.0.0.1:{primary.port},127.0.0.1:{standby.port}"
    url = f"jdbc:postgresql://{hosts}/postgres?targetServerType=primary&hostRecheckSeconds=0"
    ledger = Ledger(
        command_for("ledger.LedgerApplication", jar, libraries),
        f"{url}&user=postgres&password={primary.password}",
        tmp_path / "ledger.log",
    )

    def kill_backends():
        others = "FROM pg_stat_activity WHERE client_addr IS NOT NULL"
        primary.sql(f"SELECT pg_terminate_backend(pid) {others}")

    def fail_over():
        primary.crash()
        standby.promote()

    with ExitStack() as cleanup:
        ledger.start()
        cleanup.callback(ledger.kill)
        wait_for_progress(primary)
        ledger.kill()
        ledger.start()
        wait_for_progress(primary)
        for fault in kill_backends, lambda: primary.restart("immediate"), fail_over:
            reported = len(ledger.printed("^ExceptionListener"))
            fault()
            wait_for_recovery(primary if primary.running else standby)
            wait_until(
                lambda: len(ledger.printed("^ExceptionListener")) > reported,
                what="the ExceptionListener, which has a thread of its own",
            )

        ledger.jvm.stdin.close()
        wait_until(lambda: ledger.printed("^publisher stopped"), what="the publisher to stop")
        backlog = "SELECT sum(ready + delayed + in_flight) FROM jmsq.stats WHERE name = ANY (%s)"
        with standby.connect() as conn:
            wait_until(
                lambda: scalar(conn, backlog, [SUBSCRIPTIONS]) == 0,
                timeout=180,
                what="the consumers to catch up",
            )

    parts = results(standby)
    published = Counter(parts["published"])
    assert set(ledger.printed(r"^confirmed (\S{36})$")) <= published.keys()
    assert set(parts["heard"]) == published.keys()
    for part in "spring", "joined", "relayed":
        assert Counter(parts[part]) == published, part
    assert set(ledger.printed(r"^skimmed (\S{36})")) == published.keys()

    # An AUTO listener gets again only the message that it had, at each loss of a backend.
    assert len(parts["heard"]) - len(published) <= 8
    for part in "relayed", "skimmed":
        takers = Counter(ledger.printed(rf"^{part} \S{{36}} (\d+)$"))
        assert max(takers.values()) > 7, f"{part} has not prefetched"
