"""Making a server's writes fail, or vanish. All but limit_file_size() take root."""

import fcntl
import os
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from helpers.support import hand_over, unprivileged

EXT4_IOC_SHUTDOWN = 0x8004587D
EXT4_GOING_FLAGS_NOLOGFLUSH = 2


def limit_file_size(pid: int, limit: int) -> None:
    """As the process's owner, who needs no privilege for it."""
    subprocess.run(["prlimit", f"--pid={pid}", f"--fsize={limit}:"], check=True, **unprivileged())


class Disk:
    """A file system of the test's own, mounted on a directory."""

    def __init__(self, path: Path, *source: str | Path) -> None:
        self.path = path
        self._source = source

    def mount(self) -> None:
        subprocess.run(["mount", *self._source, self.path], check=True, capture_output=True)
        hand_over(self.path).chmod(0o700)

    def unmount(self) -> None:
        subprocess.run(["umount", "--lazy", self.path], check=True)

    def cut_power(self) -> None:
        """Drop all that an ext4 has not flushed, and fail every later write."""
        assert self.path.is_mount()
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            flags = struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH)
            fcntl.ioctl(descriptor, EXT4_IOC_SHUTDOWN, flags)
        finally:
            os.close(descriptor)


@contextmanager
def mounted(path: Path, *source: str | Path) -> Iterator[Disk]:
    """Skips the test where the machine does not allow it."""
    path.mkdir()
    disk = Disk(path, *source)
    try:
        disk.mount()
    except subprocess.CalledProcessError as error:
        pytest.skip(f"cannot mount a file system here: {error.stderr.decode().strip()}")
    try:
        yield disk
    finally:
        disk.unmount()
