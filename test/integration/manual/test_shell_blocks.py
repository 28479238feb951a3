"""The manual's shell blocks run as they are written, but for their hosts, ports and passwords."""

import re
import shutil
import sys
from contextlib import ExitStack, suppress
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import pytest

from helpers.drivers import JDBC_JAR, QUICK_JVM, address, tcp_cluster
from helpers.manual import MANUAL, blocks, name_of, run_shell, shell_block, shell_command
from helpers.programs import Program
from helpers.python_client import VENV_PYTHON, python_command
from helpers.support import REPOSITORY, column, free_port, scalar, wait_until

EXAMPLES = REPOSITORY / "docs/examples"
THIS_PYTHON = {"python3": sys.executable}

# What builds or installs takes minutes, or changes the machine.
INSTALLS = re.compile(r"(^|\s)(make|npm pack|npm install|pip install|python3 -m venv)\b")


@pytest.fixture(scope="module")
def cluster(installation):
    """JDBC and the console need TCP, and the exporter's role has a fixed name."""
    with tcp_cluster(installation) as cluster:
        yield cluster


@pytest.fixture
def start(tmp_path):
    """start(script, folder, environment) runs a script until the test ends."""
    with ExitStack() as cleanup:

        def start_script(script, folder, environment):
            program = Program(shell_command(script), tmp_path / "log", cwd=folder, env=environment)
            return cleanup.enter_context(program)

        yield start_script


def shell_of(page):
    return "".join(block.code for block in blocks(page) if block.language == "sh")


def with_the_command(environment):
    python_command()  # skips the test if the package is not installed
    return environment | {"PATH": f"{VENV_PYTHON.parent}:{environment['PATH']}"}


def browser():
    return build_opener(ProxyHandler({}), HTTPCookieProcessor())


# No block is forgotten


def test_each_block_names_its_test_or_only_builds_and_installs():
    whole = {"docs/command.md", "docs/console.md"}  # these have tests below
    forgotten = [
        line
        for page in MANUAL
        for block in blocks(page)
        if block.language == "sh" and not block.runner and name_of(page) not in whole
        for line in block.code.splitlines()
        if not INSTALLS.search(line.partition("#")[0])
    ]
    assert forgotten == []


def test_the_targets_and_extras_that_the_manual_names_exist():
    manual = "".join(page.read_text() for page in MANUAL)
    commands = "".join(map(shell_of, MANUAL))
    calls = re.findall(r"`make((?: [a-z-]+)+)", manual)
    calls += re.findall(r"^[^#\n]*\bmake((?: [a-z-]+)+)", commands, re.M)
    tasks = re.search(r"^TASKS = ((?:.*\\\n)*.*)", (REPOSITORY / "Makefile").read_text(), re.M)[1]
    targets = set(" ".join(calls).split())
    assert "demo" in targets
    of_pgxs = {"install", "installcheck", "uninstall", "clean"}
    assert targets - set(tasks.split()) - of_pgxs == {"setup"}

    extras = set(",".join(re.findall(r"python\[([\w,]+)\]", manual)).split(","))
    project = (REPOSITORY / "python/pyproject.toml").read_text()
    assert "console" in extras and all(f"\n{extra} = [" in project for extra in extras)


# The server


@pytest.mark.drivers
def test_creating_the_extension(cluster, make_database, connect):
    database = make_database(extension=False)
    script = shell_block("docs/installing.md", "CREATE EXTENSION", {"-d app": f"-d {database}"})
    run_shell(script, REPOSITORY, cluster.environment())
    assert scalar(connect(database), "SELECT jmsq.send('orders', 'first')") == 1


def test_a_dump_and_its_restore(make_cluster, tmp_path):
    old, new = make_cluster(extension=False), make_cluster(extension=False)
    old.sql("CREATE DATABASE app")
    old.sql("""CREATE EXTENSION jmsq; CREATE ROLE shop LOGIN;
               SELECT jmsq.grant('orders', 'shop', 'receive'), jmsq.send('orders', 'x')""", "app")

    script = shell_block("docs/backups.md", "pg_dump", {"-h new": f"-h {new.host}"})
    done = run_shell(script, tmp_path, old.environment())

    assert done.stderr == 'ERROR:  role "postgres" already exists\n'  # as the page says
    with new.connect("app", user="shop") as conn:
        assert column(conn, "SELECT body FROM jmsq.receive('orders')") == ["x"]


@pytest.mark.drivers
def test_the_exporter(cluster, database, conn, start):
    if not shutil.which("prometheus-postgres-exporter"):
        pytest.skip("prometheus-postgres-exporter is not installed")
    conn.execute("SELECT jmsq.send('orders', 'first')")
    port = free_port()
    script = shell_block("docs/prometheus.md", "exporter", {
        "host=/run/postgresql": f"host={cluster.host} port={cluster.port}",
        "dbname=app": f"dbname={database}",
        ":9187": f":{port}",
    })
    start(script, REPOSITORY, cluster.environment(database))

    def scrape():
        with suppress(URLError), browser().open(f"http://127.0.0.1:{port}/metrics") as answer:
            return answer.read().decode()

    metrics = wait_until(scrape, what="the exporter to listen")
    assert re.search(r'^jmsq_ready{.*queue="orders".*} 1$', metrics, re.M)
    assert "\npg_exporter_last_scrape_error 0\n" in metrics


# The command and the console


@pytest.mark.drivers
def test_the_command(cluster, database, conn, tmp_path):
    install, script = shell_of("docs/command.md").split("\n", 1)
    assert install.startswith("pip install")
    conn.execute("SELECT jmsq.send('mail', 'broken', properties => '{\"region\": \"EU\"}')")
    conn.execute("SELECT jmsq.reject(receipt, 'no address')"
                 "  FROM jmsq.receive('mail', lease_ms => 60000)")

    environment = with_the_command(cluster.environment(database))
    done = run_shell(script.replace("=shop", f"={database}"), tmp_path, environment)

    assert "no address" in done.stdout
    assert (tmp_path / "body.bin").read_text() == "broken"
    copied = "SELECT body FROM jmsq.browse('mail.copy', state => 'delayed')"
    assert column(conn, copied) == ['{"to": "ann"}']


def log_in(console, role, password):
    """At the address that the console prints. Gives a function that reads the overview."""
    console.wait_for_output("until Ctrl-C")
    origin = re.search(r"http://\S+:\d+", console.log.read_text())[0]
    visitor = browser()
    with visitor.open(f"{origin}/login") as form:
        csrf = re.search(r'name="csrf" value="(.*?)"', form.read().decode())[1]
    fields = urlencode({"csrf": csrf, "role": role, "password": password}).encode()
    visitor.open(Request(f"{origin}/login", fields, {"Origin": origin})).close()

    def read():
        with visitor.open(origin) as page:
            return page.read().decode()

    return read


@pytest.mark.drivers
@pytest.mark.parametrize("page", ["README.md", "docs/console.md"])
def test_a_role_logs_in_to_the_console(page, cluster, database, conn, start):
    conn.execute("SELECT jmsq.send('thumbnails', 'beach.jpg')")
    command = re.search("^jmsq console --dsn [^#\n]*", shell_of(page), re.M)[0]
    script = command.replace("=shop", f"={database}") + " --port 0"
    console = start(script, REPOSITORY, with_the_command(cluster.environment(database)))
    read = log_in(console, "postgres", cluster.password)
    wait_until(lambda: "thumbnails" in read(), what="the overview to list the queue")


@pytest.mark.drivers
def test_make_console_prints_a_login_that_shows_the_sample(make_cluster, start):
    """But for its virtual environment, which only `make setup console` installs."""
    environment = with_the_command(make_cluster().environment())
    console = start("python test/console/show.py --port 0", REPOSITORY, environment)
    console.wait_for_output("until Ctrl-C")
    login = re.search(r"Log in as (\w+), with the password (\w+)", console.log.read_text())
    read = log_in(console, *login.groups())
    wait_until(lambda: "thumbnails" in read(), what="the overview to list the sample's queues")
    assert "Traceback" not in console.log.read_text()


# The examples


def example_block(containing, changes):
    return shell_block("docs/examples/README.md", containing, changes)


def wait_until_paid(conn):
    wait_until(lambda: scalar(conn, "SELECT to_regclass('payments')"), what="the table")
    assert wait_until(lambda: column(conn, "SELECT cents FROM payments")) == [1999]


@pytest.mark.drivers
def test_the_worker_in_python(cluster, database, conn, start):
    start(example_block("worker.py", THIS_PYTHON), EXAMPLES, cluster.environment(database))
    wait_until_paid(conn)


@pytest.mark.drivers
def test_the_worker_in_java(cluster, database, conn, start):
    if not (shutil.which("javac") and JDBC_JAR.exists()):
        pytest.skip("there is no JDK with the PostgreSQL driver")
    *before, _ = example_block("worker.py", {}).splitlines(keepends=True)
    url = {"//localhost/shop?user=me&password=secret": address(cluster, database)}
    environment = cluster.environment(database) | {"JDK_JAVA_OPTIONS": " ".join(QUICK_JVM)}
    start("".join(before) + example_block("Worker.java", url), EXAMPLES, environment)
    wait_until_paid(conn)


@pytest.mark.drivers
def test_the_outbox(cluster, database):
    done = run_shell(example_block("outbox.sql", {}), EXAMPLES, cluster.environment(database))
    assert done.stderr == ""
    assert re.search(r'orders.insert \| {"id": ?1,', done.stdout)


@pytest.mark.drivers
def test_request_and_reply(cluster, database, start):
    script = example_block("request_reply.py", THIS_PYTHON)
    program = start(script, EXAMPLES, cluster.environment(database))
    assert program.wait(60) == 0
    assert program.log.read_text().startswith("HELLO\n")
