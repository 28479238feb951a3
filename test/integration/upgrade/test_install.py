"""Each way of installing gives an extension that works with the sources gone.

They are the ways of README.md and docs/installing.md, but go into a private copy of the server's
folders, never into the system's.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.system import clean_environment
from helpers.lifecycle import UPDATE, take_bodies
from helpers.support import REPOSITORY, Installation, column, scalar

pytestmark = [pytest.mark.packaging, pytest.mark.time_limit(900)]

SERIES = re.search("default_version = '(.*)'", (REPOSITORY / "jmsq.control").read_text())[1]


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
    (package,) = output.glob(f"postgresql-{installation.major}-jmsq-{SERIES}_*.deb")
    return package


def test_the_debian_package_sends_and_receives(bare_installation, package, make_cluster):
    assert f"postgresql-{bare_installation.major}" in field(package, "Depends")
    unpack(package, bare_installation)
    assert_sends_and_receives(make_cluster(installation=bare_installation))


def test_the_debian_package_has_the_login_library_and_plain_examples(
    bare_installation, package, tmp_path
):
    run("dpkg-deb", "--extract", package, tmp_path)
    libraries = tmp_path / bare_installation.pkglibdir.relative_to(bare_installation.root)
    for name in ("jmsq.so", "jmsq_login.so", "jmsq.d/dict_snowball.so"):
        assert (libraries / name).is_file()
    docs = tmp_path / "usr/share/doc" / field(package, "Package") / "docs"
    assert list(docs.rglob("*.gz")) == []
    for name in ("examples/Worker.java", "examples/prometheus/queries.yaml", "upgrading.md"):
        assert (docs / name).read_bytes() == (REPOSITORY / "docs" / name).read_bytes()


def simulate_apt(package, installed, folder, *command):
    """What apt would do on a machine that has only that package, and whose archive has ours."""
    others = {need.split()[0] for need in field(package, "Depends").split(", ")}
    (folder / "status").write_text("".join(
        f"Package: {name}\nStatus: install ok installed\nArchitecture: all\nVersion: {version}\n\n"
        for name, version in (dict.fromkeys(others, "99") | installed).items()
    ))
    (folder / "Packages").write_text(run("dpkg-scanpackages", package.parent))
    settings = {
        "Dir::State::status": folder / "status",
        "Dir::State::Lists": folder,
        "Dir::Etc::SourceList": "/dev/null",
        "Dir::Etc::SourceParts": "/dev/null",
        "Dir::Cache": folder,
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    plan = run("apt-get", "--simulate", "--with-source", folder / "Packages", *options, *command)
    return re.findall(r"^(Inst|Remv) (\S+)", plan, re.M)


def test_apt_goes_to_another_series_only_when_asked(installation, package, tmp_path):
    name, plain = field(package, "Package"), f"postgresql-{installation.major}-jmsq"
    assert name == f"{plain}-{SERIES}"

    assert simulate_apt(package, {plain: "1.1"}, tmp_path, "dist-upgrade") == []
    asked = simulate_apt(package, {plain: "1.1"}, tmp_path, "install", name)
    assert asked == [("Remv", plain), ("Inst", name)]
    assert simulate_apt(package, {name: f"{SERIES}~1"}, tmp_path, "upgrade") == [("Inst", name)]


def test_the_debian_package_upgrades_a_running_old_release(package, old_cluster):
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
    quickly = ("COPT=-O0", "with_llvm=no")  # the package has the bitcode
    make = ("make", "-C", clone, f"PG_CONFIG={bare_installation.pg_config}", *quickly)
    run(*make, "-j2")
    run(*make, "install", f"DESTDIR={bare_installation.root}")

    cluster = make_cluster(installation=bare_installation)
    run(*make, "installcheck", env=cluster.environment())
    assert run("git", "-C", clone, "status", "--porcelain") == ""

    shutil.rmtree(clone)
    assert_sends_and_receives(cluster)
