"""Measuring and capping the memory of a test's own backend."""

import re
import subprocess
from pathlib import Path

from helpers.support import Connection, Installation, scalar, unprivileged

KB = 1024
MB = 1024 * KB


def allocated(conn: Connection) -> int:
    """The bytes in the backend's memory contexts."""
    return int(scalar(conn, "SELECT sum(total_bytes) FROM pg_backend_memory_contexts"))


def cap_memory(installation: Installation, conn: Connection, headroom: int) -> None:
    """Make the backend run out of memory (53200) if it grows by more than this many bytes.

    Not under AddressSanitizer, which keeps freed memory and aborts when it can get no more.
    """
    if installation.sanitized:
        return
    scalar(conn, "SELECT jmsq.channel('loads the library')")
    cap_process_memory(conn.info.backend_pid, headroom)


def cap_process_memory(pid: int, headroom: int) -> None:
    size = re.search(r"VmData:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert size
    limit = int(size[1]) * KB + headroom
    subprocess.run(["prlimit", f"--pid={pid}", f"--data={limit}:"], check=True, **unprivileged())
