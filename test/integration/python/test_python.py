"""What only the Python package has. The scenarios that both workers share are in workers/."""

import shutil
import subprocess

import pytest

from harness.system import output_of
from helpers.manual import blocks
from helpers.programs import Program
from helpers.python_client import python_command
from helpers.support import REPOSITORY, column, wait_until

pytestmark = pytest.mark.drivers

SOURCE = REPOSITORY / "python"


def run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", sorted(path.name for path in SOURCE.glob("tests/test_*.py")))
def test_in_python(name, cluster, database):
    """Those files need the package's own environment, and so a pytest of their own."""
    command = python_command("-m", "pytest", "--tb=short", "-p", "no:cacheprovider")
    environment = cluster.environment(database) | {"PYTEST_ADDOPTS": "", "PYTHONPATH": ""}
    run([*command, SOURCE / "tests" / name], env=environment, cwd=SOURCE)


def examples(page):
    return [block.code for block in blocks(page) if block.runner == "test_python.py"]


def test_the_other_examples_of_the_manual_run(cluster, database, conn, tmp_path):
    conn.execute("CREATE TABLE orders (id int); CREATE TABLE payments (cents int)")
    _, *others = [code for code in examples("docs/python.md") if "celery" not in code]
    prelude = """from datetime import timedelta
import django, django.conf, jmsq, psycopg, sqlalchemy.orm
engine = {"ENGINE": "django.db.backends.postgresql", "NAME": psycopg.connect().info.dbname}
django.conf.settings.configure(DATABASES={"default": engine})
Session = sqlalchemy.orm.sessionmaker(sqlalchemy.create_engine("postgresql+psycopg://"))
conn = psycopg.connect(autocommit=True)
worker = jmsq.Worker()"""
    (tmp_path / "others.py").write_text("\n".join([prelude, *others]))
    run(python_command("others.py"), cwd=tmp_path, env=cluster.environment(database))
    assert column(conn, "SELECT cents FROM payments") == [1999, 500]
    assert column(conn, "SELECT count(*) FROM jmsq.browse('mail', state => 'all')") == [2]


@pytest.fixture(scope="module", params=["archive", "git"])
def installed(request, tmp_path_factory):
    """The programs of a new environment outside the checkout, which has only the package."""
    folder = tmp_path_factory.mktemp(request.param)
    clone = folder / "clone"
    shutil.copytree(SOURCE, clone / "python", ignore=shutil.ignore_patterns("__pycache__"))
    if request.param == "archive":  # a wheel, by way of the source archive
        run(python_command("-m", "hatchling", "build", "--target=sdist"), cwd=clone / "python")
        (source,) = clone.glob("python/dist/*.tar.gz")
        wheel = ["wheel", "--no-deps", "--no-build-isolation", source]
        run(python_command("-m", "pip", *wheel), cwd=folder)
        (wanted,) = folder.glob("*.whl")
    else:
        git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for arguments in ["init"], ["add", "."], ["commit", "--message=All"]:
            output_of(*git, *arguments)
        wanted = f"git+{clone.as_uri()}#subdirectory=python"
    run(python_command("-m", "venv", "--without-pip", folder / "venv"))
    run(python_command("-m", "pip", "--python", folder / "venv", "install", "--no-compile", wanted))
    shutil.rmtree(clone)
    return folder / "venv/bin"


@pytest.mark.packaging
@pytest.mark.parametrize("page", ["README.md", "python/README.md", "docs/python.md"])
def test_the_first_example_runs_where_the_package_is_installed(
    page, installed, cluster, database, conn, tmp_path
):
    (tmp_path / "first.py").write_text(examples(page)[0])
    command = [installed / "python", "-u", "first.py"]
    options = {"cwd": tmp_path, "env": cluster.environment(database)}
    with Program(command, tmp_path / "log", **options) as program:
        program.wait_for_output("resizing 7")
        program.terminate()
        assert program.wait(30) == 0
    assert column(conn, "SELECT id FROM jmsq.browse('thumbnails', state => 'all')") == []


@pytest.mark.packaging
def test_the_installed_package_has_its_types_and_runs_a_worker_by_name(
    installed, cluster, database, conn, tmp_path
):
    assert list(installed.parent.glob("lib/*/site-packages/jmsq/py.typed"))
    assert list(installed.parent.glob("lib/*/site-packages/jmsq_kombu_alias.pth"))
    (tmp_path / "jobs.py").write_text("import jmsq\nw = jmsq.Worker()\nw.consumer('q')(print)")
    conn.execute("SELECT jmsq.send('q', 'x')")
    options = {"cwd": tmp_path, "env": cluster.environment(database)}
    with Program([installed / "jmsq", "worker", "jobs:w"], tmp_path / "log", **options) as program:
        wait_until(lambda: not column(conn, "SELECT id FROM jmsq.browse('q', state => 'all')"))
        program.terminate()
        assert program.wait(30) == 0
        assert "<jmsq.Message" in program.log.read_text()
