"""What the harness needs from the operating system: an account, directories and waiting."""

import os
import pwd
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD_ROOT = REPOSITORY / ".build"

T = TypeVar("T")


class HarnessError(Exception):
    """A build or a server did not do as asked. The message holds its output."""


def unprivileged() -> dict[str, Any]:
    """Arguments that make subprocess run a server program, which refuses to be root."""
    if os.geteuid() != 0:
        return {}
    try:
        account = pwd.getpwnam("postgres")
    except KeyError:
        account = pwd.getpwnam("nobody")
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def hand_over(path: Path) -> Path:
    """Give a file or directory to the account that runs the servers."""
    if account := unprivileged():
        os.chown(path, account["user"], account["group"])
    return path


def private_directory() -> Path:
    """Make a directory that only the servers' account can enter. The caller removes it.

    It is under /tmp unless JMSQ_TMPDIR says otherwise: TMPDIR may be closed to that account, or
    too long for a socket's path.
    """
    parent = os.environ.get("JMSQ_TMPDIR", "/tmp")
    return hand_over(Path(tempfile.mkdtemp(prefix="jmsq-", dir=parent)))


def free_port() -> int:
    """A TCP port that is unused on the loopback address right now."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def clean_environment() -> dict[str, str]:
    """The environment without what could lead to another server or alter a nested make."""
    make = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "DESTDIR")
    return {k: v for k, v in os.environ.items() if not k.startswith("PG") and k not in make}


def output_of(*command: str | Path) -> str:
    """Run a build tool and return what it printed."""
    try:
        done = subprocess.run(
            command,
            env=clean_environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            umask=0o022,
        )
    except FileNotFoundError:
        raise HarnessError(f"{command[0]} was not found; `make setup` installs it") from None
    if done.returncode != 0:
        raise HarnessError(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout.strip()


def wait_until(
    condition: Callable[[], T | None], timeout: float = 30, what: str = "the condition"
) -> T:
    """Poll until condition() gives something true, and return that."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}; it last gave {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value
