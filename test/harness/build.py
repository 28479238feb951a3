"""Builds jmsq under .build/, from the checkout or from a release in git's history."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .system import BUILD_ROOT, REPOSITORY, HarnessError, output_of

RELEASES = {
    "1.0": "1a37977a08190361539ff9b7a10021335f8e71e0",
    "1.1": "751525b60805f6aff90d20fcbcab68b3bed989ad",
}
SOURCES = ("Makefile", "jmsq.control", "sql/**/*.sql", "src/**/*.[ch]")
SANITIZER_FLAGS = "-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"


class NoHistory(HarnessError):
    """The checkout is a tarball or a shallow clone, without the commit of a release."""


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    """Take turns with the other runs that share this checkout."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{directory}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def release_sources(version: str) -> Path:
    """A directory with all the files of a release."""
    commit, directory = RELEASES[version], BUILD_ROOT / f"release-{version}"
    with _locked(directory):
        if not directory.exists():
            try:
                archive = subprocess.check_output(["git", "-C", REPOSITORY, "archive", commit])
            except (OSError, subprocess.CalledProcessError):
                raise NoHistory(f"git's history here lacks release {version} ({commit})") from None
            unpacked = tempfile.mkdtemp(dir=BUILD_ROOT)
            subprocess.run(["tar", "-x", "-C", unpacked], input=archive, check=True)
            os.rename(unpacked, directory)
    return directory


def _copy_sources(sources: Path, tree: Path) -> None:
    """Bring a build directory up to date, touching only what changed.

    A VPATH build would pick up the objects that a plain `make` left in the checkout, whichever
    server those were compiled for.
    """
    for pattern in SOURCES:
        for copy in list(tree.glob(pattern)):
            if not (sources / copy.relative_to(tree)).exists():
                copy.unlink()
                (tree / "jmsq.so").unlink(missing_ok=True)
        for source in sources.glob(pattern):
            copy = tree / source.relative_to(sources)
            content = source.read_bytes()
            if not copy.exists() or copy.read_bytes() != content:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)


def _make(tree: Path, *arguments: str) -> None:
    jobs = f"-j{os.cpu_count() or 1}"
    if warnings := output_of("make", "--silent", jobs, "-C", tree, *arguments):
        print(warnings, flush=True)


def _touch_users_of(macro: str, tree: Path) -> None:
    users = [source for source in tree.glob("src/**/*.[ch]") if macro in source.read_text()]
    if not users:
        raise HarnessError(f"no source file mentions {macro}")
    for source in users:
        source.touch()


def build_and_install(
    sources: Path,
    parent: Path,
    server_version: str,
    variables: Sequence[str],
    destdir: Path,
    define: str = "",
) -> None:
    """Run `make install` in a directory under parent, which later runs of the same kind reuse.

    To define a macro, it copies that directory and recompiles only what mentions the macro.
    """
    configuration = "\n".join([str(sources), server_version, *variables])
    tree = parent / f"tree-{hashlib.sha256(configuration.encode()).hexdigest()[:8]}"
    install = [*variables, "install", f"DESTDIR={destdir}"]
    with _locked(tree):
        _copy_sources(sources, tree)
        _make(tree, *variables)
        if not define:
            _make(tree, *install)
            return
        with tempfile.TemporaryDirectory(dir=parent) as variant:
            shutil.copytree(tree, variant, dirs_exist_ok=True)  # with the objects and their times
            _touch_users_of(define, Path(variant))
            _make(Path(variant), f"PROFILE=-D{define}", *install)
