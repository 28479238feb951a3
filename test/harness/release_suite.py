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

# These are about 1.0's own sources, manual and package, and not about how a library behaves.
LEFT_OUT = (
    "test_docs.py",
    "test_install.py",
    "test_the_model_catches_a_missing_hint_pull_back",
    "test_every_version_updates_to_what_a_fresh_install_has",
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
    selection = f"not ({' or '.join(LEFT_OUT)})"
    command = [sys.executable, "-m", "harness", "integration", "-k", selection, *arguments]
    environment = clean_environment() | {"PYTHONPATH": "test", "PG_CONFIG": chosen_pg_config()}
    return subprocess.call(command, cwd=tree, env=environment) == 0


if __name__ == "__main__":
    try:
        sys.exit(not all([passes_on(schema, sys.argv[1:]) for schema in SCHEMAS]))
    except HarnessError as error:
        sys.exit(str(error))
