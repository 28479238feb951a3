"""A private copy of a PostgreSQL installation, and building jmsq into it.

PostgreSQL finds its libraries and extensions relative to its executable. A tree that holds copies
of a few programs and links to everything else is therefore a whole installation, which
`make install DESTDIR=...` can add to with no rights on the real one.
"""

import os
import shutil
import tempfile
from pathlib import Path

from .build import SANITIZER_FLAGS, build_and_install, release_sources
from .system import BUILD_ROOT, REPOSITORY, HarnessError, output_of, private_directory

# These resolve links to find their neighbours, so a link would lead back to the real installation.
RELOCATED_PROGRAMS = ("postgres", "initdb", "pg_ctl", "pg_config", "pg_upgrade")


def chosen_pg_config() -> str:
    return os.environ.get("PG_CONFIG") or "pg_config"


def _rewrite_paths(program: Path, directories: list[Path], root: Path) -> None:
    """Put root in front of the directories that are compiled into a copy of a program.

    conda installs a program by writing its paths over longer placeholders. That defeats
    PostgreSQL's own relocation, and leaves the padding that is needed to do the same again.
    """
    content = program.read_bytes()
    for directory in directories:
        moved = bytes(root) + bytes(directory) + b"\0"
        content = content.replace(bytes(directory).ljust(len(moved), b"\0"), moved)
    program.write_bytes(content)


class Installation:
    """A throwaway copy of the server behind a pg_config, at first without jmsq."""

    def __init__(self, pg_config: str | None = None) -> None:
        self.pg_config = pg_config or chosen_pg_config()
        self.sanitized = os.environ.get("JMSQ_SANITIZE") == "1"
        self.version = output_of(self.pg_config, "--version")
        self.major = int(self.version.split()[1][:2])
        self.build_directory = BUILD_ROOT / f"{self.major}{'-sanitize' if self.sanitized else ''}"

        real_bin, real_lib, real_share = (
            Path(output_of(self.pg_config, option))
            for option in ("--bindir", "--pkglibdir", "--sharedir")
        )
        if not (real_bin / "postgres").exists():
            raise HarnessError(f"there is no server in {real_bin}; `make setup` installs it")
        self.root = private_directory()
        self.bindir = self._link_contents(real_bin, but=RELOCATED_PROGRAMS)
        self.pkglibdir = self._link_contents(real_lib, but=("bitcode",))
        self.sharedir = self._link_contents(real_share, but=("extension", "doc"))
        self._link_contents(real_share / "extension")
        for program in RELOCATED_PROGRAMS:
            shutil.copy(real_bin / program, self.bindir)
        if not self._is_relocated():
            for program in ("postgres", "pg_config"):
                _rewrite_paths(self.bindir / program, [real_lib, real_share], self.root)
        if not self._is_relocated():
            shutil.rmtree(self.root)
            raise HarnessError(f"a copy of the server in {real_bin} does not use its own files")

    def _is_relocated(self) -> bool:
        sharedir = output_of(self.bindir / "pg_config", "--sharedir")
        return Path(sharedir).resolve() == self.sharedir.resolve()

    def _link_contents(self, real: Path, but: tuple[str, ...] = ()) -> Path:
        """Mirror a directory as links, leaving out any jmsq that is installed there."""
        mirror = self.root
        for part in real.parts[1:]:
            mirror /= part
            if mirror.is_symlink():
                raise HarnessError(f"cannot copy {real}: it is inside another server directory")
            mirror.mkdir(exist_ok=True)
            mirror.chmod(0o755)
        for entry in real.iterdir():
            if entry.name not in but and not entry.name.startswith("jmsq"):
                (mirror / entry.name).symlink_to(entry)
        return mirror

    def install_jmsq(self, define: str = "") -> None:
        """Build the checkout, with COPT and perhaps one macro defined, and install it.

        JMSQ_RELEASE puts a release in the checkout's place, to see a new test fail there.
        """
        if release := os.environ.get("JMSQ_RELEASE"):
            return self.install_release(release, optimized=True)
        flags = [os.environ.get("COPT", ""), SANITIZER_FLAGS if self.sanitized else ""]
        self._install(REPOSITORY, " ".join(flags).strip(), define)

    def install_release(self, version: str, optimized: bool = False) -> None:
        """Build a released version from git's history, and install it."""
        self._install(release_sources(version), "" if optimized else "-O0 -g0")

    def _install(self, sources: Path, flags: str, define: str = "") -> None:
        pg_config = os.path.abspath(shutil.which(self.pg_config) or self.pg_config)
        variables = [f"PG_CONFIG={pg_config}", f"COPT={flags}", "with_llvm=no"]
        with tempfile.TemporaryDirectory(dir=self.root) as staging:
            build_and_install(
                sources, self.build_directory, self.version, variables, Path(staging), define
            )
            self.take_files(Path(staging))

    def take_files(self, staging: Path) -> None:
        """Move in the files of a tree under root, each by a rename, as a package manager does.

        A server may be running. Its processes keep the library that they have loaded.
        """
        for file in sorted(path for path in staging.rglob("*") if path.is_file()):
            target = self.root / file.relative_to(staging)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)

    def preloadable(self, name: str, *flags: str) -> Path:
        """The library that is built from a C file of the harness."""
        library = self.root / f"{name}.so"
        if not library.exists():
            source = Path(__file__).with_name(f"{name}.c")
            output_of("gcc", "-shared", "-fPIC", "-o", library, source, *flags)
        return library

    def server_environment(self) -> dict[str, str]:
        """What a server process needs in its environment to load this build of jmsq."""
        jitter = self.preloadable("jitter", "-lm") if os.environ.get("JMSQ_JITTER") == "1" else ""
        if not self.sanitized:
            return {"LD_PRELOAD": str(jitter)}
        starter = self.preloadable("asan_first", "-Wl,-z,initfirst")
        return {
            # The server is not instrumented, and the runtime must be the first library loaded.
            "LD_PRELOAD": f"{output_of('gcc', '-print-file-name=libasan.so')} {starter} {jitter}",
            # The server frees by exiting, and measures its stack by the addresses of locals.
            "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1",
            "UBSAN_OPTIONS": "print_stacktrace=1:abort_on_error=1",
        }

    def test_driver(self, name: str) -> Path:
        """The path of pg_regress or pg_isolation_regress."""
        tests = Path(output_of(self.pg_config, "--pgxs")).parents[1] / "test"
        return tests / ("regress" if name == "pg_regress" else "isolation") / name

    def has_extension(self, name: str) -> bool:
        return (self.sharedir / "extension" / f"{name}.control").exists()

    def __enter__(self) -> "Installation":
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
