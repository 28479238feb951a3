"""Run tests, or any command, on a private server that has the checkout's jmsq installed.

usage: test/with-server [--durable] [--create-extension] COMMAND [ARGUMENT ...]
       python3 -m harness test|check [PYTEST-ARGUMENT ...]
       python3 -m harness regress|isolation [NAME ...]
       python3 -m harness integration [PYTEST-ARGUMENT ...]
       python3 -m harness slow-list

PG_CONFIG chooses the server, COPT adds compiler flags, and JMSQ_SANITIZE=1 builds with sanitizers.
With JMSQ_EXPECTED_SKIPS set, a skip fails unless its reason matches that regular expression.
"""

import argparse
import shutil
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from .cluster import TEST_SETTINGS, Cluster
from .installation import Installation, chosen_pg_config
from .suites import DRIVERS, run_compared, run_pytest, write_slow_list
from .system import HarnessError, output_of

DURABLE_SETTINGS = {"max_connections": 200}
EVERY_CORE = ("--numprocesses=logical", "--dist=loadfile")


@contextmanager
def private_server(
    durable: bool = False, release: str | None = None, tcp: bool = False
) -> Iterator[Cluster]:
    """A server with the checkout's jmsq, or with a release from git's history."""
    with Installation() as installation:
        if release:
            installation.install_release(release, optimized=True)
        else:
            installation.install_jmsq()
        with Cluster(installation, tcp) as cluster:
            if durable:
                cluster.initdb(DURABLE_SETTINGS, options=())
            else:
                cluster.initdb(TEST_SETTINGS)
            cluster.start()
            yield cluster


def run_command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="test/with-server",
        description="Run a command with PG* variables that name a scratch database on a private "
        "server, where the checkout's jmsq is installed.",
    )
    parser.add_argument("--durable", action="store_true", help="default settings, with fsync")
    parser.add_argument("--create-extension", action="store_true", help="CREATE EXTENSION first")
    parser.add_argument("command")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args(arguments)

    with private_server(options.durable) as cluster:
        cluster.sql("CREATE DATABASE scratch")
        if options.create_extension:
            cluster.sql("CREATE EXTENSION jmsq", "scratch")
        environment = cluster.environment("scratch") | {
            "JMSQ_SERVER_LOG": str(cluster.logfile),
            # The copy that is now first on PATH has no headers to build with.
            "PG_CONFIG": shutil.which(chosen_pg_config()) or chosen_pg_config(),
        }
        # Ctrl-C is the command's business. A handler, unlike SIG_IGN, is not inherited.
        signal.signal(signal.SIGINT, lambda *_: None)
        try:
            status = subprocess.call([options.command, *options.arguments], env=environment)
        except OSError as error:
            raise HarnessError(f"cannot run {options.command}: {error.strerror}") from None
        cluster.check_log()
        return status


def run_tests(layers: Mapping[str, Sequence[str]]) -> int:
    """Run the given layers, each with its own arguments, and print the total."""
    tally: Counter[str] = Counter()
    try:
        print(output_of(chosen_pg_config(), "--version"), flush=True)
        if compared := [layer for layer in layers if layer in DRIVERS]:
            with private_server() as cluster:
                for layer in compared:
                    tally += run_compared(cluster, layer, layers[layer])
        if "integration" in layers:
            tally += run_pytest(layers["integration"])
    except (HarnessError, TimeoutError, subprocess.TimeoutExpired) as error:
        print(error, flush=True)
        tally["failed"] += 1
    print(f"{tally['passed']} passed, {tally['failed']} failed, {tally['skipped']} skipped")
    return 1 if tally["failed"] else 0


def main(action: str = "", *arguments: str) -> int | str | None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        if action == "exec":
            return run_command(arguments)
        if action in ("test", "check"):
            options = [*EVERY_CORE, *(["-m", "quick"] if action == "check" else []), *arguments]
            return run_tests({**dict.fromkeys(DRIVERS, ()), "integration": options})
        if action == "slow-list":
            return write_slow_list()
        if action in (*DRIVERS, "integration"):
            return run_tests({action: arguments})
        return __doc__
    except (HarnessError, TimeoutError) as error:
        return str(error)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
