"""The recipes for WildFly and Quarkus. They download much, so only `make test-jee` runs them."""

import os
import shutil
import subprocess

import pytest

from helpers.drivers import QUICK_JVM, maven
from helpers.jta import CRASHES, QUICK_NARAYANA, Shop, install_provider
from helpers.manual import example
from helpers.support import SOAK

pytestmark = [pytest.mark.java, pytest.mark.time_limit(900)]

PAGE = "docs/java-xa.md"
SOME_CRASHES = [
    ("server", "messages", "before"),
    ("server", "messages", "between"),
    ("jvm", "messages", "prepared"),
    ("jvm", "messages", "between"),
    ("jvm", "messages", "after"),
]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return install_provider(tmp_path_factory.mktemp("build"))


def recipe(containing, shop):
    """A block of the manual, with the shop's servers in it."""
    return (
        example(PAGE, containing)
        .replace("jdbc:postgresql://queues/shop", shop.messages.url)
        .replace("jdbc:postgresql://tables/shop", shop.rows.url)
        .replace("=app", "=postgres")
        .replace("/var/lib/shop/", "")
    )


def open_wildfly(shop, project):
    maven("package", project=project)
    jars = project / "target/server"
    (home,) = jars.glob("wildfly-*")
    shop.callback(shutil.rmtree, home)
    shop.callback(shop.kill)
    environment = os.environ | {"JAVA_OPTS": " ".join(QUICK_JVM + QUICK_NARAYANA)}

    script = shop.folder / "jmsq.cli"
    script.write_text(recipe("module add", shop))
    subprocess.run(
        [home / "bin/jboss-cli.sh", f"--file={script}"], cwd=jars, env=environment, check=True
    )
    shutil.copy(project / "target/shop.jar", home / "standalone/deployments")
    any_ports = [f"-Djboss.{name}.port=0" for name in ("http", "https", "management.http")]
    loopback = ["-b=127.0.0.1", "-bmanagement=127.0.0.1"]
    shop.open([home / "bin/standalone.sh", *loopback, *any_ports], env=environment)


def open_quarkus(shop, project):
    (project / "src/main/resources").mkdir()
    (project / "src/main/resources/application.properties").write_text(
        recipe("quarkus.datasource", shop)
    )
    maven("package", "-Dquarkus.analytics.disabled=true", project=project)
    jar = project / "target/quarkus-app/quarkus-run.jar"
    shop.open(["java", *QUICK_JVM, *QUICK_NARAYANA, "-jar", jar])


@pytest.fixture(scope="module", params=["wildfly", "quarkus"])
def shop(request, examples, installation, tmp_path_factory):
    with Shop(installation, tmp_path_factory.mktemp(request.param)) as shop:
        opener = {"wildfly": open_wildfly, "quarkus": open_quarkus}[request.param]
        opener(shop, examples / request.param)
        yield shop


def test_a_failing_listener_gets_its_message_again(shop):
    shop.check_that_a_failing_listener_gets_its_message_again()


def test_a_backlog_ships(shop):
    for _ in range(40):
        shop.order("plain")
    shop.check_that_each_order_ships_once()


@pytest.mark.parametrize("victim, side, moment", CRASHES if SOAK else SOME_CRASHES)
def test_a_crash_leaves_each_message_with_its_row(shop, victim, side, moment):
    shop.check_a_crash(victim, side, moment)
