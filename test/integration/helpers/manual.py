"""The manual's code blocks, for the tests that run them."""

import re
import subprocess
from typing import NamedTuple

from helpers.support import REPOSITORY

MANUAL = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
FENCE = re.compile(r"^(?:<!-- run by (\S+) -->\n)? *```(\w*)\n(.*?)^ *```$", re.M | re.S)


class Block(NamedTuple):
    runner: str  # the test file that a comment above it names, or ""
    language: str
    code: str


def name_of(page):
    return str(page.relative_to(REPOSITORY))


def blocks(page):
    return [Block(*found) for found in FENCE.findall((REPOSITORY / page).read_text())]


def example(page, containing):
    """The code of the page's only block that has this text."""
    (code,) = [block.code for block in blocks(page) if containing in block.code]
    return code


def shell_block(page, containing, changes):
    """The page's only shell block that has this text, with each key of `changes` replaced."""
    (code,) = [b.code for b in blocks(page) if b.language == "sh" and containing in b.code]
    for written, wanted in changes.items():
        assert written in code
        code = code.replace(written, str(wanted))
    return code


def shell_command(script):
    return ["bash", "-eu", "-o", "pipefail", "-c", script]


def run_shell(script, folder, environment):
    done = subprocess.run(
        shell_command(script), cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done
