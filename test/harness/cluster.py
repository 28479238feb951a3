"""One private PostgreSQL server: its data directory, its processes and its log."""

import os
import re
import secrets
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .installation import Installation
from .system import (
    HarnessError,
    clean_environment,
    free_port,
    hand_over,
    output_of,
    private_directory,
    unprivileged,
    wait_until,
)

if TYPE_CHECKING:
    from psycopg import Connection

SUPERUSER = "postgres"

# Without fsync a server still survives any crash but the machine's.
TEST_SETTINGS: Mapping[str, object] = {
    "fsync": "off",
    "max_connections": 150,
    "max_prepared_transactions": 20,
    "max_worker_processes": 16,
    "log_line_prefix": "%m [%p] %q%d ",
}

STOP_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}

# Log lines that mean a bug in C code, whatever the test was about.
FAULT = re.compile(
    r"was terminated by signal|PANIC:|TRAP:|ERROR: \w+Sanitizer|: runtime error: "
    r"|terminating any other active server processes"
    r"|WARNING: .*(reference leak|resource was not closed|still active|non-empty SPI stack"
    r"|you don't own a lock|problem in alloc set|leaked hash_seq_search)"
)


def _processes(title: str = "") -> dict[int, int]:
    """The parent of every process that has not exited, and has the title in its command line."""
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="])
    rows = (line.split() for line in listing.splitlines() if title.encode() in line)
    return {int(pid): int(parent) for pid, parent, state, *_ in rows if not state.startswith(b"Z")}


class Cluster:
    """A server in a directory of its own, which `with` removes. Call initdb(), then start().

    Its Unix socket is in that directory, where nobody else can reach it, and needs no password.
    With tcp=True it also listens on 127.0.0.1, where `password` is the superuser's.
    """

    def __init__(self, installation: Installation, tcp: bool = False) -> None:
        self.installation = installation
        self.bindir = installation.bindir
        self.directory = private_directory()
        self.datadir = self.directory / "data"
        self.logfile = self.directory / "server.log"
        self.host = str(self.directory)
        self.port = free_port() if tcp else 5432
        self.password = secrets.token_hex(16)
        self._tcp = tcp
        self._postmaster: subprocess.Popen[bytes] | None = None
        self._log_checked = 0
        self._expected_faults: list[str] = []
        self.logfile.touch()

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop("immediate")
        finally:
            shutil.rmtree(self.directory, ignore_errors=True)

    # Making the data directory

    def initdb(
        self,
        settings: Mapping[str, object] = TEST_SETTINGS,
        encoding: str = "UTF8",
        options: Sequence[str] = ("--data-checksums",),
    ) -> None:
        password_file = self.directory / "password"
        password_file.write_text(self.password)
        self.run_as_server(
            "initdb",
            *("--pgdata", self.datadir, "--username", SUPERUSER, "--no-sync"),
            *("--auth-local=trust", "--auth-host=scram-sha-256"),
            *("--pwfile", hand_over(password_file), "--encoding", encoding, "--locale=C"),
            *options,
        )
        self.configure(**settings, **self._address_settings())

    def copy(self, template: "Cluster") -> None:
        """Instead of initdb, and faster: copy a stopped server, with its system identifier."""
        output_of("cp", "-Rp", template.datadir, self.datadir)
        self.password = template.password
        self.configure(**self._address_settings())

    def follow(self, primary: "Cluster", name: str = "standby") -> None:
        """Instead of initdb: become a streaming standby, known to the primary by `name`."""
        self.run_as_server(
            "pg_basebackup",
            *("--dbname", primary.conninfo(), "--pgdata", self.datadir),
            *("--checkpoint=fast", "--no-sync", "--write-recovery-conf"),
        )
        self.password = primary.password
        self.configure(cluster_name=name, **self._address_settings())

    def _address_settings(self) -> dict[str, object]:
        return {
            "listen_addresses": "127.0.0.1" if self._tcp else "",
            "port": self.port,
            "unix_socket_directories": self.host,
        }

    def configure(self, **settings: object) -> None:
        """Add to postgresql.conf. It takes effect at the next start or reload."""
        with open(self.datadir / "postgresql.conf", "a") as conf:
            for name, value in settings.items():
                quoted = str(value).replace("'", "''")
                conf.write(f"{name} = '{quoted}'\n")

    # Starting and stopping

    @property
    def pid(self) -> int:
        """The postmaster's process id."""
        if self._postmaster is None:
            raise HarnessError("the server is not running")
        return self._postmaster.pid

    @property
    def running(self) -> bool:
        return self._postmaster is not None and self._postmaster.poll() is None

    def start(self) -> None:
        if self.running:
            raise HarnessError("the server is already running")
        with open(self.logfile, "ab") as log:
            self._postmaster = subprocess.Popen(
                [self.bindir / "postgres", "-D", self.datadir],
                env=clean_environment() | self.installation.server_environment(),
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C in psql is not for the server
                **unprivileged(),
            )
        self.wait_ready()

    def wait_ready(self) -> None:
        """Wait until the server accepts connections, as it does after recovery."""

        def ready() -> bool:
            if not self.running:
                raise HarnessError(f"the server has exited:\n{self.log()[-4000:]}")
            return self.run("pg_isready", check=False).returncode == 0

        wait_until(ready, timeout=180, what="the server to accept connections")

    def stop(self, mode: str = "fast") -> None:
        """Shut down in one of pg_ctl's modes. Does nothing if the server is down."""
        if self._postmaster is None:
            return
        self._postmaster.send_signal(STOP_SIGNALS[mode])
        try:
            self._postmaster.wait(timeout=60)
        except subprocess.TimeoutExpired:
            self.kill()
            raise HarnessError(f"a {mode} shutdown hung:\n{self.log()[-4000:]}") from None
        self._postmaster = None

    def restart(self, mode: str = "fast") -> None:
        """Stop and start; with "immediate", through crash recovery."""
        self.stop(mode)
        self.start()

    def reload(self) -> None:
        os.kill(self.pid, signal.SIGHUP)

    def promote(self) -> None:
        self.run_as_server("pg_ctl", "promote", "--wait", "--pgdata", self.datadir)

    def crash(self) -> None:
        """Stop with no checkpoint, so that the next start() recovers."""
        self.stop("immediate")

    def children(self, title: str = "") -> set[int]:
        """The process ids of the server's backends and background processes, perhaps by title."""
        return {pid for pid, parent in _processes(title).items() if parent == self.pid}

    def kill(self) -> None:
        """kill -9 the postmaster and all its children."""
        os.kill(self.pid, signal.SIGSTOP)  # so that it neither forks nor reaps meanwhile
        children = self.children()
        for pid in children:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        assert self._postmaster is not None
        self._postmaster.kill()
        self._postmaster.wait()
        self._postmaster = None
        wait_until(lambda: not children & _processes().keys(), what="the server's processes to end")

    def kill_process(self, pid: int) -> None:
        """kill -9 one backend or worker, and wait out the restart that the postmaster makes."""
        if pid not in self.children():
            raise ProcessLookupError(f"process {pid} does not belong to this server")
        position = self.log_position()
        self.expect_fault(rf"\(PID {pid}\) was terminated by signal 9")
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: "reinitializing" in self.log(position), what="the server to restart")
        self.wait_ready()

    # Clients

    def conninfo(self, dbname: str = "postgres", user: str = SUPERUSER) -> str:
        return f"host={self.host} port={self.port} dbname={dbname} user={user}"

    def environment(self, dbname: str = "postgres", user: str = SUPERUSER) -> dict[str, str]:
        """A whole environment in which client programs are this server's, and connect to it."""
        return clean_environment() | {
            "PATH": f"{self.bindir}{os.pathsep}{os.environ['PATH']}",
            "PGHOST": self.host,
            "PGPORT": str(self.port),
            "PGDATABASE": dbname,
            "PGUSER": user,
        }

    def connect(self, dbname: str = "postgres", **options: Any) -> "Connection[Any]":
        """A psycopg connection, by default the superuser's and in autocommit."""
        import psycopg

        options = {"dbname": dbname, "autocommit": True, **options}
        return psycopg.connect(self.conninfo(), **options)

    def sql(self, statement: str, dbname: str = "postgres") -> str:
        """Run SQL through psql and return its unaligned output."""
        return self.run("psql", "-XqAt", "-c", statement, dbname=dbname).stdout.strip()

    def run(
        self,
        program: str,
        *arguments: str | Path,
        dbname: str = "postgres",
        check: bool = True,
        **options: Any,
    ) -> subprocess.CompletedProcess[str]:
        """Run one of the installation's programs against this server, capturing its output."""
        options = {"env": self.environment(dbname), "timeout": 600, **options}
        done = subprocess.run(
            [self.bindir / program, *arguments], capture_output=True, text=True, **options
        )
        if check and done.returncode != 0:
            raise HarnessError(f"{program} failed:\n{done.stdout}{done.stderr}")
        return done

    def run_as_server(
        self, program: str, *arguments: str | Path, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """The same for a program that works on the data directory, such as pg_upgrade."""
        environment = clean_environment()
        if program == "pg_upgrade":  # it starts servers of its own, which load jmsq
            environment |= self.installation.server_environment()
        return self.run(
            program, *arguments, check=check, env=environment, cwd=self.directory, **unprivileged()
        )

    # The log

    def log_position(self) -> int:
        return self.logfile.stat().st_size

    def log(self, since: int = 0) -> str:
        """The server's log, from a log_position() on."""
        with open(self.logfile, "rb") as log:
            log.seek(since)
            return log.read().decode(errors="replace")

    def expect_fault(self, pattern: str) -> None:
        """Let the next check_log() pass over the lines that match: the caller causes them."""
        self._expected_faults += [pattern, "terminating any other active server processes"]

    def check_log(self) -> None:
        """Raise if a crash, an assertion, a leak or a sanitizer report is new in the log."""
        since, self._log_checked = self._log_checked, self.log_position()
        expected, self._expected_faults = self._expected_faults, []
        lines = self.log(since).splitlines()
        for number, line in enumerate(lines):
            if FAULT.search(line) and not any(re.search(pattern, line) for pattern in expected):
                excerpt = "\n".join(lines[max(0, number - 5):number + 60])
                raise HarnessError(f"the server's log shows a fault:\n{excerpt}")
