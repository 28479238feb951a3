"""Each way of installing gives an extension that works with the sources gone.

Both install into a private copy of the server's folders, never into the system's.
"""

import shutil
import subprocess

import pytest

from harness.system import clean_environment
from helpers.support import REPOSITORY, Installation, column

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


def test_the_debian_package_sends_and_receives(bare_installation, make_cluster, tmp_path):
    root, major = bare_installation.root, bare_installation.major
    if bare_installation.bindir != root / f"usr/lib/postgresql/{major}/bin":
        pytest.skip("the package is for Debian's PostgreSQL")
    if not shutil.which("dh"):
        pytest.skip("debhelper is not installed")

    run(REPOSITORY / "debian/build-package", tmp_path)
    (package,) = tmp_path.glob(f"postgresql-{major}-jmsq_*.deb")
    assert f"postgresql-{major}" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, root)

    assert_sends_and_receives(make_cluster(installation=bare_installation))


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
