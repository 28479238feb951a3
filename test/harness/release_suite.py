"""Run release 1.0's integration tests, from git, on the checkout's library and on each schema.

usage: python3 -m harness.release_suite [PYTEST-ARGUMENT ...]
"""

import shutil
import subprocess
import sys

from .build import release_sources
from .installation import chosen_pg_config
from .system import BUILD_ROOT, REPOSITORY, HarnessError, clean_environment

SCHEMAS = ("1.0", "1.1")

LEFT_OUT = (
    # These are about 1.0's own sources, manual and package, and not about how a library behaves.
    "test_docs.py",
    "test_install.py",
    "test_the_model_catches_a_missing_hint_pull_back",
    "test_every_version_updates_to_what_a_fresh_install_has",
    # These pin results that docs/upgrading.md lists as changed. Today's tests pin the new ones.
    "test_random_calls_match_the_model",
    "test_a_drop_behind_a_waiting_sender_sleeps_where_timeouts_reach_it",
)
LEFT_OUT_AFTER_UPDATE = (
    # These list every routine or table there is, or quote a remedy of health().
    "test_every_function_takes_null_for_each_optional_argument",
    "test_every_routine_and_view_is_covered",
    "test_an_update_from_outside_is_refused",
    "test_names_selectors_and_reasons_stay_text",
)


def passes_on(schema: str, arguments: list[str]) -> bool:
    """The old harness builds the tree around it, so that tree gets the checkout's sources."""
    tree = BUILD_ROOT / "release-suite"
    shutil.copytree(release_sources("1.0"), tree, dirs_exist_ok=True)
    for folder in ("src", "sql"):
        shutil.rmtree(tree / folder)
        shutil.copytree(REPOSITORY / folder, tree / folder)
    control = (REPOSITORY / "jmsq.control").read_text()
    (tree / "jmsq.control").write_text(f"{control}default_version = '{schema}'\n")
    (tree / ".build").mkdir(exist_ok=True)
    if not (node_modules := tree / ".build/node").is_symlink():
        node_modules.symlink_to(BUILD_ROOT / "node")

    print(f"Release 1.0's tests on schema {schema}", flush=True)
    left_out = LEFT_OUT if schema == "1.0" else LEFT_OUT + LEFT_OUT_AFTER_UPDATE
    selection = f"not ({' or '.join(left_out)})"
    command = [sys.executable, "-m", "harness", "integration", *arguments]
    environment = clean_environment() | {"PYTHONPATH": "test", "PG_CONFIG": chosen_pg_config()}
    # The old harness takes each argument for a path first, and this one is too long for that.
    environment["PYTEST_ADDOPTS"] = f"{environment.get('PYTEST_ADDOPTS', '')} -k '{selection}'"
    return subprocess.call(command, cwd=tree, env=environment) == 0


if __name__ == "__main__":
    try:
        sys.exit(not all([passes_on(schema, sys.argv[1:]) for schema in SCHEMAS]))
    except HarnessError as error:
        sys.exit(str(error))
