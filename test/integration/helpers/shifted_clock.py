"""A server whose wall clock a test can step."""

import os
import time
from datetime import datetime


class ShiftedClock:
    """Start the server after making this. Its clock can be set to any future time."""

    def __init__(self, server, monkeypatch):
        self._file = server.directory / "clock"
        self._file.touch()
        variables = server.installation.server_environment()
        variables["LD_PRELOAD"] += f" {server.installation.preloadable('shifted_clock')}"
        variables["JMSQ_CLOCK_SHIFT_FILE"] = str(self._file)
        monkeypatch.setattr(server.installation, "server_environment", lambda: variables)

    def set(self, moment):
        """Step to less than a second past this time in UTC. The clock runs on from there."""
        seconds = datetime.fromisoformat(f"{moment}+00:00").timestamp()
        os.truncate(self._file, int(seconds - time.time()) + 1)
