"""The manual's code blocks, for the tests that run them."""

import re
from typing import NamedTuple

from helpers.support import REPOSITORY

FENCE = re.compile(r"^(?:<!-- run by (\S+) -->\n)? *```(\w*)\n(.*?)^ *```$", re.M | re.S)


class Block(NamedTuple):
    runner: str  # the test file that a comment above it names, or ""
    language: str
    code: str


def blocks(page):
    return [Block(*found) for found in FENCE.findall((REPOSITORY / page).read_text())]


def example(page, containing):
    """The code of the page's only block that has this text."""
    (code,) = [block.code for block in blocks(page) if containing in block.code]
    return code
