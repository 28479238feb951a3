"""A backend that waits for a message uses no CPU, by the kernel's count."""

import re
import time
from pathlib import Path

import pytest

from helpers.consumers import HOUR_MS, PROMPTLY, lease, send, start_waiting
from helpers.support import wait_until

# A waiter looks again every ten seconds. One that polled would do so far more often than this.
QUIET_SECONDS = 1


def activity(pid):
    """A process's context switches, which polling raises, and clock ticks, which spinning does."""
    switches = re.findall(r"ctxt_switches:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user_ticks, system_ticks = after_name[11:13]
    return sum(map(int, switches)), int(user_ticks) + int(system_ticks)


def wait_until_quiet(pid):
    """Wait for a stretch in which the process does not run at all; gives its activity so far.

    The server may wake any backend now and then, which only makes the stretch start again.
    """
    last, since = activity(pid), time.monotonic()

    def is_quiet():
        nonlocal last, since
        elapsed = time.monotonic() - since
        if (current := activity(pid)) == last:
            return elapsed >= QUIET_SECONDS
        last, since = current, time.monotonic()
        return False

    wait_until(is_quiet, what=f"backend {pid} to stop running")
    return last


@pytest.mark.parametrize(
    "query",
    ["SELECT body FROM jmsq.receive('q', -1)", "CALL jmsq.wait(ARRAY['other', 'q'])"],
    ids=["receive", "wait"],
)
def test_a_waiting_backend_does_not_run(conn, connect, query):
    """Not even behind messages that time, a disconnect or a rollback could make ready."""
    if not Path("/proc/self/status").exists() or activity("self")[0] == 0:
        pytest.skip("this system does not count context switches in /proc")
    waiter, holder = connect(), connect()
    pid = waiter.info.backend_pid
    conn.execute("SELECT jmsq.send('q', 'delayed', delay_ms => %s)", [HOUR_MS])
    send(conn, "leased", "held", "taken")
    lease(holder)
    holder.execute("SELECT jmsq.receive('q', ack_mode => 'client')")
    holder.execute("BEGIN; SELECT jmsq.receive('q')")

    waiting = start_waiting(conn, waiter, query)
    asleep = wait_until_quiet(pid)
    assert not waiting.done()

    send(conn, "q")
    assert waiting.result(PROMPTLY) == [("q",)]
    wait_until(lambda: activity(pid) != asleep, what="the wake-up to show in the counts")
