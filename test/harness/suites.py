"""Runs the three layers of tests, and counts their results."""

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


def run_pytest(arguments: Sequence[str]) -> Counter[str]:
    """Run the integration tests, which start their own servers."""
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        command = [sys.executable, "-m", "pytest", f"--junitxml={report}"]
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
        if report.exists():
            for case in ElementTree.parse(report).iter("testcase"):
                outcomes = {child.tag for child in case}
                if outcomes & {"failure", "error"}:
                    tally["failed"] += 1
                elif "skipped" not in outcomes:
                    tally["passed"] += 1
    if pytest.returncode != 0 and not tally["failed"]:
        tally["failed"] = 1
    return tally
