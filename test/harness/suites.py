"""Runs the three layers of tests, and counts their results."""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from .cluster import Cluster
from .system import REPOSITORY, HarnessError

DBNAME = "contrib_regression"

# The integration tests that `make check` leaves out, though no marker says so.
SLOW_LIST = REPOSITORY / "test/integration/slow.txt"
SLOW_SECONDS = 0.5

# The driver and the input files of each layer that compares output with expected/.
DRIVERS = {
    "regress": ("pg_regress", "test/sql/*.sql"),
    "isolation": ("pg_isolation_regress", "test/specs/*.spec"),
}


def names_in(layer: str, sources: Path = REPOSITORY) -> list[str]:
    return sorted(path.stem for path in sources.glob(DRIVERS[layer][1]))


def run_one(
    cluster: Cluster, layer: str, name: str, sources: Path = REPOSITORY
) -> tuple[bytes | None, str]:
    """Run a test in a new database. Gives its output and what went wrong, if anything."""
    cluster.wait_ready()
    # DROP DATABASE would wait for the last test's worker to leave by itself.
    users = f"pg_stat_activity WHERE datname = '{DBNAME}'"
    cluster.sql(f"SELECT pg_terminate_backend(pid) FROM {users}")
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch)
        (output / "expected").symlink_to(sources / "expected")
        done = cluster.run(
            str(cluster.installation.test_driver(DRIVERS[layer][0])),
            *("--inputdir=test", f"--outputdir={output}", f"--bindir={cluster.bindir}"),
            *(f"--dbname={DBNAME}", "--encoding=UTF8", "--no-locale", name),
            cwd=sources,
            check=False,
        )
        problem = ""
        if done.returncode != 0:
            diffs = output / "regression.diffs"
            problem = diffs.read_text(errors="replace") if diffs.exists() else ""
            problem = problem or done.stdout + done.stderr
        actual = output / "results" / f"{name}.out"
        return actual.read_bytes() if actual.exists() else None, problem


def keep_result(cluster: Cluster, file_name: str, content: bytes) -> str:
    """Keep a test's output under .build/, and give the command that accepts it."""
    kept = cluster.installation.build_directory / "results" / file_name
    kept.parent.mkdir(exist_ok=True)
    kept.write_bytes(content)
    return f"To accept it: cp {kept.relative_to(REPOSITORY)} expected/\n"


def run_compared(cluster: Cluster, layer: str, names: Sequence[str]) -> Counter[str]:
    """Run pg_regress or isolation tests, all unless some are named."""
    tally: Counter[str] = Counter()
    for name in [Path(name).stem for name in names] or names_in(layer):
        actual, problem = run_one(cluster, layer, name)
        if actual is not None:
            advice = keep_result(cluster, f"{name}.out", actual)
            problem += advice if problem else ""
        try:
            cluster.check_log()
        except HarnessError as fault:
            problem += str(fault)
        print(f"{layer} {name}: {'FAILED' if problem else 'ok'}", flush=True)
        if problem:
            print(problem, flush=True)
        tally["failed" if problem else "passed"] += 1
    return tally


def _pytest(arguments: Sequence[str], *options: str) -> tuple[int, list[ElementTree.Element]]:
    """Gives pytest's status, and its report of each test."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        command = [sys.executable, "-m", "pytest", f"--junitxml={report}", *options]
        command += ["-c", str(REPOSITORY / "test/pytest.ini")]
        if not any(Path(argument.split("::")[0]).exists() for argument in arguments):
            command.append(str(REPOSITORY / "test/integration"))
        with subprocess.Popen([*command, *arguments]) as pytest:
            try:
                pytest.wait()
            except BaseException:
                pytest.terminate()  # and wait, while it stops its servers
                pytest.wait()
                raise
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    return pytest.returncode, cases


def _name(case: ElementTree.Element) -> str:
    return f"{case.attrib['classname'].rpartition('.')[2]}::{case.attrib['name']}"


def _outcome(case: ElementTree.Element) -> str:
    if {child.tag for child in case} & {"failure", "error"}:
        return "failed"
    if (skip := case.find("skipped")) is None:
        return "passed"
    reason = skip.get("message", "")
    if re.match(os.environ.get("JMSQ_EXPECTED_SKIPS", ""), reason):
        return "skipped"
    print(f"UNEXPECTED SKIP {_name(case)}: {reason}", flush=True)
    return "failed"


def run_pytest(arguments: Sequence[str]) -> Counter[str]:
    """Run the integration tests, which start their own servers."""
    status, cases = _pytest(arguments)
    tally = Counter(map(_outcome, cases))
    if status != 0 and not tally["failed"]:
        tally["failed"] = 1
    return tally


def write_slow_list() -> int:
    """Time the candidates for `make check` one at a time, without their fixtures."""
    status, cases = _pytest([], "-m", "quick or slow", "-o", "junit_duration_report=call")
    if status == 0:
        slow = sorted(_name(case) for case in cases if float(case.attrib["time"]) >= SLOW_SECONDS)
        SLOW_LIST.write_text("".join(f"{name}\n" for name in slow))
    return status
