"""Release 1.0's own pg_regress and isolation tests, from git, pass on this library.

Each line of output that has changed on purpose is in expected/since_1.0.diff.
"""

import difflib
import re

import pytest

from harness.build import release_sources
from harness.suites import DRIVERS, keep_result, names_in, run_one
from helpers.support import REPOSITORY

pytestmark = pytest.mark.bulky


def changes_in(server, layer, name, sources):
    actual, problem = run_one(server, layer, name, sources)
    assert actual is not None, problem
    actual = re.sub(rb'("JMS_jmsq_dead_at": )\d+', rb"\1TIME", actual)
    expected = (sources / "expected" / f"{name}.out").read_bytes()
    old, new = (output.decode().splitlines(keepends=True) for output in (expected, actual))
    return "".join(difflib.unified_diff(old, new, f"1.0/{name}.out", f"now/{name}.out", n=1))


@pytest.mark.time_limit(900)
@pytest.mark.parametrize("schema", ["1.0", "1.1"])
def test_the_old_tests_give_their_old_results(old_installation, make_cluster, schema):
    old_installation.install_jmsq()
    old_installation.set_default_version(schema)
    server = make_cluster(installation=old_installation)
    assert server.sql("SELECT extversion FROM pg_extension WHERE extname = 'jmsq'") == schema

    sources = release_sources("1.0")
    tests = [(layer, name) for layer in DRIVERS for name in names_in(layer, sources)]
    assert len(tests) == len(list(sources.glob("expected/*.out"))) > 0
    changes = "".join(changes_in(server, *test, sources) for test in tests)

    advice = keep_result(server, "since_1.0.diff", changes.encode())
    assert changes == (REPOSITORY / "expected/since_1.0.diff").read_text(), advice
