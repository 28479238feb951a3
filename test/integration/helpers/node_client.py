"""The package in node/, as `npm pack` makes it."""

import atexit
import functools
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest

from harness.system import output_of
from helpers.drivers import node_package
from helpers.support import NODE_PATH, REPOSITORY

SOURCE = REPOSITORY / "node"
TOOLS = SOURCE / "node_modules"


@functools.cache
def archive():
    """Made from a copy, since test files run side by side. Skips the test without the tools."""
    node_package("@opentelemetry/sdk-trace-node")
    if not TOOLS.exists():
        pytest.skip("node/ has no node_modules")
    folder = Path(tempfile.mkdtemp(prefix="jmsq-node-"))
    atexit.register(shutil.rmtree, folder)
    copy = folder / "source"
    shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns("node_modules", "dist", "*.tgz"))
    (copy / "node_modules").symlink_to(TOOLS)
    output_of("env", "-C", copy, "npm", "pack", "--offline", "--pack-destination", folder)
    (packed,) = folder.glob("*.tgz")
    return packed


@functools.cache
def unpacked():
    """A folder of modules that has only jmsq."""
    modules = archive().parent / "modules"
    with tarfile.open(archive()) as files:
        files.extractall(modules)
    (modules / "package").rename(modules / "jmsq")
    return modules


def node_client_command(*arguments):
    """The command for a script that requires jmsq, with the oldest pg that it allows."""
    return ["env", f"NODE_PATH={unpacked()}{os.pathsep}{NODE_PATH}", "node", *arguments]
