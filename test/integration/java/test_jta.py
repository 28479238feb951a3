"""The jars as applications use them: javax.jms, and Spring Boot under JTA managers.

They are installed as docs/java.md says.
"""

import os
import subprocess
from functools import cache

import pytest

from helpers.drivers import QUICK_JVM, maven
from helpers.jta import CRASHES, PATIENCE, QUICK_NARAYANA, Shop, install_provider
from helpers.manual import example
from helpers.support import SOAK, wait_until

pytestmark = [pytest.mark.java, pytest.mark.time_limit(900)]

PAGE = "docs/java-xa.md"
QUICK_RECOVERY = {
    "narayana": ["--narayana.periodic-recovery-period=1", "--narayana.recovery-backoff-period=1"],
    "atomikos": [
        "--spring.jta.atomikos.properties.max-timeout=8000",
        "--spring.jta.atomikos.properties.recovery.delay=1000",
        "--spring.jta.atomikos.properties.recovery.retry-interval=1000",
    ],
}
SOME_CRASHES = [
    ("server", "messages", "before"),
    ("server", "messages", "between"),
    ("server", "messages", "after"),
    ("jvm", "messages", "between"),
]


@pytest.fixture(scope="module")
def classpath(tmp_path_factory):
    """classpath(example, profile) builds one of java/examples."""
    examples = install_provider(tmp_path_factory.mktemp("build"))

    @cache
    def build(name, profile=None):
        project = examples / name
        goals = ["compile", "dependency:build-classpath", "-Dmdep.outputFile=target/classpath"]
        maven(*goals, *([f"-P{profile}"] if profile else []), project=project)
        libraries = (project / "target/classpath").read_text()
        return os.pathsep.join([".", str(project / "target/classes"), libraries])

    return build


def open_under(manager, shop, classpath):
    """With the manual's settings, but for the URLs and the pace of recovery."""
    recipe = example(PAGE, "jmsq.direct-url=") + example(PAGE, f"# {manager.title()}")
    (shop.folder / "application.properties").write_text(recipe.replace("/var/lib/shop/", ""))
    shop.open(
        [
            *("java", *QUICK_JVM, *QUICK_NARAYANA, "-cp", classpath, "example.Shop"),
            f"--spring.datasource.url={shop.rows.url}?user=postgres",
            f"--jmsq.direct-url={shop.messages.url}?user=postgres",
            "--spring.jms.listener.receive-timeout=1s",
            *QUICK_RECOVERY[manager],
        ]
    )


@pytest.fixture(scope="module", params=["narayana", "atomikos"])
def shop(request, classpath, installation, tmp_path_factory):
    with Shop(installation, tmp_path_factory.mktemp(request.param)) as shop:
        open_under(request.param, shop, classpath("spring-jta", request.param))
        yield shop


@pytest.fixture
def closed_shop(installation, tmp_path):
    with Shop(installation, tmp_path) as shop:
        yield shop


def test_a_failing_listener_gets_its_message_again_and_a_new_transaction_stays(shop):
    item = shop.check_that_a_failing_listener_gets_its_message_again()
    assert shop.bodies("attempts").count(item) >= 3


@pytest.mark.parametrize("victim, side, moment", CRASHES if SOAK else SOME_CRASHES)
def test_a_crash_leaves_each_message_with_its_row(shop, victim, side, moment):
    shop.check_a_crash(victim, side, moment)


def test_a_server_that_cannot_prepare_is_named_and_nothing_is_lost(shop):
    server = shop.messages.cluster
    server.configure(max_prepared_transactions=0)
    server.restart()
    try:
        item = shop.order("early")
        wait_until(
            lambda: "max_prepared_transactions is 0" in shop.jvm.log.read_text(),
            timeout=PATIENCE,
            what="the error",
        )
        assert item in shop.bodies("attempts")  # that is committed in one phase
        assert shop.bodies("orders") == [item]
    finally:
        server.configure(max_prepared_transactions=20)
        server.restart()
    shop.check_that_each_order_ships_once()


def test_a_classic_program_needs_only_jndi_properties(classpath, closed_shop):
    (closed_shop.folder / "jndi.properties").write_text(
        f"""java.naming.factory.initial = jmsq.jndi.JmsqInitialContextFactory
            java.naming.provider.url = {closed_shop.messages.url}?ApplicationName=till
            java.naming.security.principal = postgres
            queue.jms/Orders = orders"""
    )
    own = (".", "classes", "jmsq-jms-javax-", "javax.jms-api-", "postgresql-")
    paths = classpath("javax").split(os.pathsep)
    few = os.pathsep.join(path for path in paths if os.path.basename(path).startswith(own))
    command = ["java", *QUICK_JVM, "-cp", few, "example.Classic"]
    output = subprocess.check_output(command, cwd=closed_shop.folder, text=True)

    printed = dict(line.split("=") for line in output.splitlines())
    for name in "JMSXProducerTXID", "JMSXConsumerTXID", "JMSXRcvTimestamp":
        assert int(printed.pop(name)) > 0
    assert printed == {
        "version": "2.0",
        "JMSXGroupID": "customer-7",
        "JMSXGroupSeq": "1",
        "JMSXDeliveryCount": "1",
        "JMSXUserID": "postgres",
        "JMSXAppID": "till",
        "JMSXState": "2",
        "item": "milk",
    }


def test_boot_2_needs_only_the_dependency_and_the_url(classpath, closed_shop):
    """With one database, the row and the reply are in one ordinary transaction."""
    shop = closed_shop
    server = shop.messages.cluster
    server.sql("CREATE TABLE shipments (item text, xid xid8 DEFAULT pg_current_xact_id())")
    command = ["java", *QUICK_JVM, "-cp", classpath("javax"), "example.Shop"]
    shop.open([*command, f"--spring.datasource.url={shop.messages.url}?user=postgres"])
    item = shop.order("tea")
    wait_until(lambda: shop.jvm.poll() or not shop.bodies("orders"), PATIENCE, "the listener")
    together = """SELECT body FROM jmsq.browse('shipped')
                    JOIN shipments ON item = body AND xid::text = producer_txid::text"""
    assert server.sql(together) == item


def test_boot_2_uses_xa_under_its_own_atomikos(classpath, closed_shop):
    open_under("atomikos", closed_shop, classpath("javax", "atomikos"))
    closed_shop.check_that_a_failing_listener_gets_its_message_again()
    closed_shop.check_a_crash("server", "messages", "after")
