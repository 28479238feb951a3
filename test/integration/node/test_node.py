"""What only the Node package has. The scenarios that both workers share are in workers/."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers.drivers import generate_prisma_client, node_package
from helpers.manual import blocks
from helpers.node_client import TOOLS, archive, node_client_command
from helpers.programs import Program
from helpers.support import column

pytestmark = pytest.mark.drivers

HERE = Path(__file__).parent


def run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", sorted(path.name for path in HERE.glob("*.test.js")))
def test_in_node(name, cluster, database, tmp_path):
    if name == "send.test.js":
        generate_prisma_client(tmp_path)
    command = node_client_command("--test-reporter=tap", HERE / name)
    output = run(command, env=cluster.environment(database), cwd=tmp_path)
    assert "# fail 0\n" in output and "# pass 0\n" not in output


@pytest.fixture(scope="module")
def application(tmp_path_factory):
    """A folder outside the checkout, in which npm has installed the archive and nothing else."""
    folder = tmp_path_factory.mktemp("application")
    (folder / "package.json").write_text(json.dumps({"type": "module"}))
    run(["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", archive()], cwd=folder)
    assert not (folder / "node_modules/@opentelemetry").exists()
    return folder


def examples(page):
    return [block.code for block in blocks(page) if block.runner == "test_node.py"]


@pytest.mark.packaging
@pytest.mark.parametrize("page", ["README.md", "node/README.md", "docs/node.md"])
def test_the_first_example_runs_where_the_package_is_installed(
    page, application, cluster, database, conn, tmp_path
):
    (application / "first.js").write_text(examples(page)[0])
    options = {"cwd": application, "env": cluster.environment(database)}
    with Program(["node", "first.js"], tmp_path / "log", **options) as program:
        program.wait_for_output("resizing 7")
        program.terminate()
        assert program.wait(30) == 0
    assert column(conn, "SELECT id FROM jmsq.browse('thumbnails', state => 'all')") == []


@pytest.mark.packaging
def test_the_other_examples_of_the_manual_run(application, cluster, database, conn):
    conn.execute("CREATE TABLE orders (id int); CREATE TABLE payments (cents int)")
    _, *others = examples("docs/node.md")
    prelude = """import assert from 'node:assert/strict';
                 import pg from 'pg';
                 import { Reject, Retry, Worker, publish, send, sendBatch } from 'jmsq';
                 const pool = new pg.Pool({ allowExitOnIdle: true });
                 const worker = new Worker();"""
    (application / "others.js").write_text("\n".join([prelude, *others]))
    run(["node", "others.js"], cwd=application, env=cluster.environment(database))
    assert column(conn, "SELECT cents FROM payments") == [1999]


@pytest.mark.packaging
def test_the_types_fit_each_driver_and_refuse_mistakes(application):
    for name in "postgres", "@prisma":
        (application / "node_modules" / name).symlink_to(node_package(name))
    shutil.copy(HERE / "usage.ts", application)
    generate_prisma_client(application / "prisma")
    options = ["--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext"]
    run([TOOLS / ".bin/tsc", *options, "usage.ts"], cwd=application)
