"""The virtual environment in which `make setup` installs python/ and what its tests use."""

import pytest

from harness.system import BUILD_ROOT

VENV_PYTHON = BUILD_ROOT / "venv/bin/python"


def python_command(*arguments):
    """The command that runs Python there. Skips the test if it is not set up."""
    if not VENV_PYTHON.exists():
        pytest.skip("the Python client is not installed; `make setup` installs it")
    return [str(VENV_PYTHON), *map(str, arguments)]
