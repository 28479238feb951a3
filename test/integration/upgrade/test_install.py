"""Each way of installing gives an extension that works with the sources gone.

They install into a private copy of the server's folders, never into the system's.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.build import release_sources
from harness.system import clean_environment
from helpers.lifecycle import UPDATE, take_bodies
from helpers.support import REPOSITORY, Installation, column, scalar

pytestmark = [pytest.mark.packaging, pytest.mark.time_limit(900)]


def run(*command, **options):
    options = {"env": clean_environment(), "umask": 0o022} | options
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def bare_installation():
    with Installation() as installation:
        if installation.sanitized:
            pytest.skip("these tests make ordinary builds of their own")
        assert not installation.has_extension("jmsq")
        yield installation


def assert_sends_and_receives(cluster):
    with cluster.connect() as conn:
        conn.execute("SELECT jmsq.send('thumbnails', 'beach.jpg')")
        assert column(conn, "SELECT body FROM jmsq.receive('thumbnails', 1000)") == ["beach.jpg"]


def field(package, name):
    return run("dpkg-deb", "--field", package, name).strip()


def unpack(package, installation):
    with tempfile.TemporaryDirectory(dir=installation.root) as staging:
        run("dpkg-deb", "--extract", package, staging)
        installation.take_files(Path(staging))


@pytest.fixture(scope="module")
def package(installation, tmp_path_factory):
    if installation.bindir != installation.root / f"usr/lib/postgresql/{installation.major}/bin":
        pytest.skip("the package is for Debian's PostgreSQL")
    if not shutil.which("dh"):
        pytest.skip("debhelper is not installed")
    output = tmp_path_factory.mktemp("package")
    quickly = {"DEB_BUILD_OPTIONS": "noopt optimize=-lto parallel=2"}
    run(REPOSITORY / "debian/build-package", output, env=clean_environment() | quickly)
    (package,) = output.glob(f"postgresql-{installation.major}-jmsq_*.deb")
    return package


def test_the_debian_package_sends_and_receives(bare_installation, package, make_cluster):
    assert f"postgresql-{bare_installation.major}" in field(package, "Depends")
    unpack(package, bare_installation)
    assert_sends_and_receives(make_cluster(installation=bare_installation))


def test_the_debian_package_upgrades_a_running_old_release(package, old_cluster):
    changelog = release_sources("1.0") / "debian/changelog"
    old_version = run("dpkg-parsechangelog", "--file", changelog, "--show-field=Version").strip()
    run("dpkg", "--compare-versions", field(package, "Version"), "gt", old_version)

    with old_cluster.connect() as old:
        old.execute("SELECT jmsq.send('orders', 'before')")
        unpack(package, old_cluster.installation)
        old.execute("SELECT jmsq.send('orders', 'between')")
    with old_cluster.connect() as new:
        new.execute(UPDATE)
        version = scalar(new, "SELECT extversion FROM pg_extension WHERE extname = 'jmsq'")
        assert version == field(package, "Version")
        assert take_bodies(new, "orders") == ["before", "between"]


def test_a_clone_installs_with_make_and_passes_installcheck(
    bare_installation, make_cluster, tmp_path
):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    clone = tmp_path / "jmsq"
    run("git", "clone", "--quiet", REPOSITORY.as_uri(), clone)
    make = ("make", "-C", clone, f"PG_CONFIG={bare_installation.pg_config}")
    run(*make, "-j2")
    run(*make, "install", f"DESTDIR={bare_installation.root}")

    cluster = make_cluster(installation=bare_installation)
    run(*make, "installcheck", env=cluster.environment())
    assert run("git", "-C", clone, "status", "--porcelain") == ""

    shutil.rmtree(clone)
    assert_sends_and_receives(cluster)
