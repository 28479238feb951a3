"""The recipes that docs/examples/README.md lists, and their drivers' traps in docs/drivers.md."""

import json
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest

from harness.system import BUILD_ROOT
from helpers.drivers import PROBES, generate_prisma_client, node_command
from helpers.support import REPOSITORY, column, rows, scalar

pytestmark = pytest.mark.drivers

RECIPES = REPOSITORY / "docs/examples/recipes"


@pytest.fixture
def run(cluster, database):
    """run(command) runs a program against the test's database, and gives what it printed."""

    def run_program(command):
        done = subprocess.run(
            command, env=cluster.environment(database), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run_program


@pytest.fixture(scope="module")
def pgx(tmp_path_factory):
    """This and the next three give the commands that run the recipe and the traps."""
    go = ["env", "GOPROXY=off", "GOTOOLCHAIN=local", "go", "-C", RECIPES / "pgx"]
    if subprocess.run([*go, "list", "-deps", "."], capture_output=True).returncode != 0:
        pytest.skip("there is no Go 1.23 with pgx")
    folder = tmp_path_factory.mktemp("pgx")
    for name, source in [("recipe", "main.go"), ("traps", PROBES / "pgx_traps.go")]:
        subprocess.run([*go, "build", "-o", folder / name, source], check=True)
    return [folder / "recipe"], [folder / "traps"]


@pytest.fixture(scope="module")
def sqlalchemy():
    python = ["env", f"PYTHONPATH={BUILD_ROOT / 'python'}", sys.executable]
    check = [*python, "-c", "import sqlalchemy.dialects.postgresql.psycopg"]
    if subprocess.run(check, capture_output=True).returncode != 0:
        pytest.skip("there is no SQLAlchemy 2")
    return [*python, RECIPES / "with_sqlalchemy.py"], [*python, PROBES / "sqlalchemy_traps.py"]


@pytest.fixture(scope="module")
def postgres_js():
    scripts = RECIPES / "with_postgres_js.js", PROBES / "postgres_js_traps.js"
    return [node_command(script, "postgres") for script in scripts]


@pytest.fixture(scope="module")
def prisma(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prisma")
    generate_prisma_client(folder)
    for name in "attempts.js", "prisma_traps.js":
        shutil.copy(PROBES / name, folder)
    return [node_command(folder / script) for script in ("main.js", "prisma_traps.js")]


@pytest.mark.parametrize("driver", ["pgx", "sqlalchemy", "postgres_js", "prisma"])
def test_a_recipe_sends_three_payments_and_takes_the_two_that_are_due(request, driver, run, conn):
    recipe, _ = request.getfixturevalue(driver)
    conn.execute((REPOSITORY / "docs/examples/payments.sql").read_text())
    run(recipe)

    assert column(conn, "SELECT cents FROM payments ORDER BY message_id") == [100, 200]
    left = """SELECT body::jsonb, body_type, properties, deliver_at - sent_at
                FROM jmsq.browse('payments', state => 'all')"""
    assert rows(conn, left) == [({"cents": 300}, "object", {"region": "EU"}, timedelta(hours=1))]


def test_the_traps_of_pgx(pgx, run, conn):
    errors = json.loads(run(pgx[1]))
    assert {name for name, failed in errors.items() if failed} == {"struct", "empty"}
    assert column(conn, "SELECT body_type FROM jmsq.browse('q')") == ["text", "bytes"]
    delay = scalar(conn, "SELECT deliver_at - sent_at FROM jmsq.browse('later', state => 'all')")
    assert delay.days == 11


def test_the_traps_of_sqlalchemy(sqlalchemy, run, conn):
    assert json.loads(run(sqlalchemy[1])) == {"keyword": "TypeError", "binds_before_cast": False}
    ready = rows(conn, "SELECT body, body_type FROM jmsq.browse('q')")
    assert ready == [("[1]", "object")]


def test_the_traps_of_postgres_js(postgres_js, run):
    assert json.loads(run(postgres_js[1])) == {
        "object": ["[object Object]", "text"],
        "string": [json.dumps('{"n":1}'), "object"],
        "stringProperties": "error: properties are not a JSON object",
        "json": ['{"n": 1}', "object"],
        "stringAsText": ['{"n": 1}', "object"],
        "id": "string",
        "listen": "news",
    }


def test_the_traps_of_prisma(prisma, run):
    outcomes = json.loads(run(prisma[1]))
    assert outcomes["id"] == [{"id": "1n"}]
    assert "column of type 'void'" in outcomes["void"]
    assert outcomes["pausedAnyway"] == [{"paused": True}]
    assert outcomes["execute"] == 1
    assert "column of type 'interval'" in outcomes["interval"]
    assert outcomes["seconds"][0]["age"] > 0
    assert outcomes["message"][0]["body"] == "x"
