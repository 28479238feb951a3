"""The console's page times at its largest sizes, and what an open overview costs the lease cycle.

The command runs in the virtual environment that `make setup bench` makes.
"""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import mean
from typing import IO
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from harness.system import BUILD_ROOT

from .clients import connect, pgbench, psql, set_up
from .figures import MILLISECONDS, RATE, Figure, Options, compare
from .workloads import CLIENTS, JMSQ, JMSQ_EMPTY, JMSQ_LEASE, bodies

COMMAND = BUILD_ROOT / "venv-bench/bin/jmsq"
QUEUES = 10_000
UPDATE_SECONDS = 2  # as in console.js
MOST_COST = 0.05

MILLION = 10 * f"""SELECT count(*) FROM jmsq.send_batch('deep', {bodies(100_000)},
                                                        properties => '{{"region": "EU"}}');\n"""
LARGE = "".join(
    f"SELECT count(jmsq.send('queue.' || n, 'x')) FROM generate_series({n + 1}, {n + 500}) n;\n"
    for n in range(0, QUEUES, 500)
) + MILLION + """
SELECT jmsq.send('huge', string_agg(sha512(n::text::bytea)::text, ''))
  FROM generate_series(1, 100 * 1024 * 1024 / 130) n;
VACUUM ANALYZE; CHECKPOINT;"""

PAGES = {
    "overview": "",
    "overview, searched and sorted": "?search=queue.9&sort=age",
    "a million messages": "queue?name=deep",
    "a selector that none of them matches": "queue?name=deep&selector=region%3D'US'",
    "their consumers": "queue/consumers?name=deep",
    "their count before a purge": "confirm/purge?destination=deep",
    "settings": "queue/settings?name=deep",
    "dead letters": "dead-letters",
    "a list with a 100 MB body": "queue?name=huge",
    "that message": "message?queue=huge&id={huge}",
}


class Visitor:
    """Asks as a browser that runs console.js does."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        (token,) = re.findall(r'name="csrf" value="(.*?)"', self.get("login"))
        with connect() as conn:
            form = {"csrf": token, "role": conn.info.user, "password": conn.info.password}
        self.opener.open(f"{address}login?back=/handlers", urlencode(form).encode()).close()

    def get(self, path: str, regions: str = "") -> str:
        request = Request(self.address + path, headers={"Jmsq-Live": regions} if regions else {})
        with self.opener.open(request) as response:
            page = str(response.read().decode())
        if failures := re.findall(r'role="alert">(.*)', page):
            sys.exit(f"the console's page /{path} failed: {failures[0]}")
        return page

    def times(self, path: str) -> tuple[float, float]:
        """The milliseconds until the page comes, and until it has all its regions."""
        started = time.monotonic()
        page = self.get(path)
        answered = time.monotonic()
        while waiting := re.findall(r'id="(\w+)"[^>]* data-live="waiting"', page):
            page = self.get(path, " ".join(waiting))
        return 1000 * (answered - started), 1000 * (time.monotonic() - started)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Opens the overview, and leaves it open."""
        closed = threading.Event()

        def watch() -> None:
            regions = " ".join(re.findall(r'id="(\w+)"[^>]* data-live=', self.get("")))
            while not closed.wait(UPDATE_SECONDS):
                self.get("", regions)

        thread = threading.Thread(target=watch)
        thread.start()
        try:
            yield
        finally:
            closed.set()
            thread.join()


def command(*arguments: str) -> list[str]:
    if not COMMAND.exists():
        sys.exit("run `make setup bench` first, to install the command")
    return [str(COMMAND), *arguments]


@contextmanager
def visit() -> Iterator[Visitor]:
    """A console of its own, which has read nothing yet."""
    serve = command("console", "--port", "0", "--trust")
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as console:
        try:
            assert console.stdout
            (address,) = re.findall(r"http://\S+", console.stdout.readline())
            yield Visitor(address)
        finally:
            console.terminate()


def lease_rate(seconds: int) -> float:
    return pgbench(JMSQ_LEASE, CLIENTS, f"--time={seconds}").rate


def cost(detail: str, rounds: int, seconds: int, seconds_closed: int) -> Figure:
    """Each round is compared with those before and after it."""
    pairs = []
    with visit() as visitor:
        visitor.times("")  # its templates are compiled once
        lease_rate(2)
        before = lease_rate(seconds_closed)
        for _ in range(rounds):
            with visitor.watching():
                watched = lease_rate(seconds)
            after = lease_rate(seconds_closed)
            pairs.append((watched, mean([before, after])))
            before = after
    return compare(pairs, RATE, "no page open", detail=detail, at_least=1 - MOST_COST)


def pages() -> Iterator[Figure]:
    with connect() as conn:
        ((huge,),) = conn.execute("SELECT id FROM jmsq.peek('huge')").fetchall()
    with visit() as visitor:
        for detail, path in PAGES.items():
            answered, complete = visitor.times(path.format(huge=huge))
            text = MILLISECONDS.format(answered)
            if complete > answered + 1:
                text += f", and complete after {MILLISECONDS.format(complete)}"
            yield Figure(f"{text}, target at most a second", detail, missed=answered > 1000)


def run(options: Options) -> Iterator[Figure]:
    set_up(JMSQ)
    yield cost("overview open", options.rounds, 3 * options.seconds, 2 * options.seconds)
    psql(LARGE)
    yield from pages()
    # It takes long enough to include the rest that follows a count of so much.
    yield cost("overview open on all that", 1, 15 * options.seconds, 4 * options.seconds)


def timed(*arguments: str, stdin: IO[bytes] | None = None, stdout: IO[bytes] | int) -> Figure:
    started = time.monotonic()
    process = subprocess.Popen(command(*arguments), stdin=stdin, stdout=stdout)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"jmsq {arguments[0]} failed")
    text = f"{time.monotonic() - started:.1f} s, in {usage.ru_maxrss / 1024:.0f} MB of memory"
    return Figure(text, f"{arguments[0]} of a million")


def carry(options: Options) -> Iterator[Figure]:
    set_up(JMSQ_EMPTY + MILLION)
    with tempfile.TemporaryFile() as file:
        yield timed("export", "deep", stdout=file)
        file.seek(0)
        yield timed("import", "copy", stdin=file, stdout=subprocess.DEVNULL)
