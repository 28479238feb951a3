"""The manual's shell blocks run as they are written, but for their hosts and databases."""

import subprocess

import pytest

from helpers.manual import blocks
from helpers.python_client import VENV_PYTHON, python_command
from helpers.support import column


def shell_of(page):
    return "".join(block.code for block in blocks(page) if block.language == "sh")


def run(script, folder, environment):
    command = ["bash", "-eu", "-o", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.drivers
def test_the_command(cluster, database, conn, tmp_path):
    python_command()  # skips the test if the package is not installed
    install, script = shell_of("docs/command.md").split("\n", 1)
    assert install.startswith("pip install")
    conn.execute("SELECT jmsq.send('mail', 'broken', properties => '{\"region\": \"EU\"}')")
    conn.execute("SELECT jmsq.reject(receipt, 'no address')"
                 "  FROM jmsq.receive('mail', lease_ms => 60000)")

    environment = cluster.environment(database)
    environment["PATH"] = f"{VENV_PYTHON.parent}:{environment['PATH']}"
    done = run(script.replace("=shop", f"={database}"), tmp_path, environment)

    assert "no address" in done.stdout
    assert (tmp_path / "body.bin").read_text() == "broken"
    copied = "SELECT body FROM jmsq.browse('mail.copy', state => 'delayed')"
    assert column(conn, copied) == ['{"to": "ann"}']


def test_a_dump_and_its_restore(make_cluster, tmp_path):
    old, new = make_cluster(extension=False), make_cluster(extension=False)
    old.sql("CREATE DATABASE app")
    old.sql("""CREATE EXTENSION jmsq; CREATE ROLE shop LOGIN;
               SELECT jmsq.grant('orders', 'shop', 'receive'), jmsq.send('orders', 'x')""", "app")

    script = shell_of("docs/backups.md").replace("-h new", f"-h {new.host}")
    done = run(script, tmp_path, old.environment())

    assert done.stderr == 'ERROR:  role "postgres" already exists\n'  # as the page says
    with new.connect("app", user="shop") as conn:
        assert column(conn, "SELECT body FROM jmsq.receive('orders')") == ["x"]
