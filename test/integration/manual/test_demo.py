"""`make demo`, the first command in README.md, tells the story that its comments promise."""

import re
import subprocess

from harness.system import clean_environment
from helpers.support import REPOSITORY


def test_the_demo_shows_redelivery_priority_and_a_dead_letter(installation):
    command = ["make", "-C", REPOSITORY, "demo", f"PG_CONFIG={installation.pg_config}"]
    demo = subprocess.run(command, env=clean_environment(), capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr

    shown = [line.replace(" ", "") for line in re.findall(r"^ \S+\.jpg .*", demo.stdout, re.M)]
    assert shown == [
        "beach.jpg|1|f",
        "cake.jpg|1|f",
        "cake.jpg|2|t",
        "front-page.jpg|9",
        "archive.jpg|4",
        "corrupt.jpg|1",
        "corrupt.jpg|2",
        "corrupt.jpg|max_deliveries",
        "webcam.jpg|heartbeat",
        "small-garden.jpg|jmsqhandler",
    ]
