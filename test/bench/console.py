"""The console's page times at its largest sizes, and what an open overview costs the lease cycle.

The command runs in the virtual environment that `make setup bench` makes.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import mean, median
from typing import IO, NamedTuple
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from harness.system import BUILD_ROOT

from .clients import Connection, background_pgbench, connect, number, psql, set_up
from .figures import MILLISECONDS, RATE, Figure, Options, compare
from .workloads import CLIENTS, JMSQ, JMSQ_EMPTY, JMSQ_LEASE, bodies

COMMAND = BUILD_ROOT / "venv-bench/bin/jmsq"
QUEUES = 10_000
UPDATE_SECONDS, LONGEST_UPDATE_SECONDS = 2, 10  # as in console.js
OVERVIEW_REGIONS = "health summary queues"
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
        self.rests: list[float] = []  # as its answers have announced them
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        (token,) = re.findall(r'name="csrf" value="(.*?)"', self.get("login"))
        with connect() as conn:
            form = {"csrf": token, "role": conn.info.user, "password": conn.info.password}
        self.opener.open(f"{address}login?back=/handlers", urlencode(form).encode()).close()

    def get(self, path: str, regions: str = "") -> str:
        request = Request(self.address + path, headers={"Jmsq-Live": regions} if regions else {})
        with self.opener.open(request) as response:
            page = str(response.read().decode())
            self.rests += map(float, response.headers.get_all("Jmsq-Rest", []))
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

    def watch(self) -> float:
        """Leaves the overview open until its costliest part is due again, and gives that period."""
        opened = time.monotonic()
        self.times("")
        self.get("", "health")
        due = time.monotonic() + self.rests[-1]
        time.sleep(UPDATE_SECONDS)
        while time.monotonic() < due:
            self.get("", OVERVIEW_REGIONS)
            time.sleep(UPDATE_SECONDS)
        return time.monotonic() - opened

    def watch_in_haste(self) -> float:
        """Makes a period's requests with no pause between them, and gives that period.

        On a large database it lasts about a minute, in which a machine's speed drifts by more than
        the overview costs. Each part has a period of its own, and this is the shortest.
        """
        self.times("")
        period = max(min(self.rests), UPDATE_SECONDS)
        for _ in range(int(period / LONGEST_UPDATE_SECONDS)):
            self.get("", OVERVIEW_REGIONS)
        time.sleep(1)  # for its after-effects
        return period


Watch = Callable[[Visitor], float]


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


@dataclass(frozen=True)
class Mark:
    at: float
    cycles: float

    @classmethod
    def after(cls, seconds: float, conn: Connection) -> "Mark":
        time.sleep(seconds)
        cycles = number(conn, "SELECT acknowledged FROM jmsq.stats WHERE name = 'q'")
        return cls(time.monotonic(), cycles)

    def rate_since(self, earlier: "Mark") -> float:
        return (self.cycles - earlier.cycles) / (self.at - earlier.at)


class Round(NamedTuple):
    closed_rate: float
    open_rate: float
    seconds: float  # for which the overview was open
    period: float

    @property
    def rate_over_period(self) -> float:
        return self.closed_rate - (self.closed_rate - self.open_rate) * self.seconds / self.period


def measure_round(conn: Connection, watch: Watch, seconds: int) -> Round:
    """One period of an open overview, between two stretches with no page open."""
    with visit() as visitor:
        visitor.get("", "none")  # compiles the templates, and reads nothing
        start = Mark.after(0, conn)
        opened = Mark.after(seconds, conn)
        period = watch(visitor)
        closed = Mark.after(0, conn)
        end = Mark.after(seconds, conn)
    closed_rate = mean([opened.rate_since(start), end.rate_since(closed)])
    return Round(closed_rate, closed.rate_since(opened), closed.at - opened.at, period)


def cost(detail: str, watch: Watch, options: Options) -> Iterator[Figure]:
    """The cycles that a round loses are set against its whole period."""
    with background_pgbench(JMSQ_LEASE, CLIENTS), connect() as conn:
        time.sleep(options.seconds)
        rounds = [measure_round(conn, watch, options.seconds) for _ in range(options.rounds + 2)]
    pairs = [(each.rate_over_period, each.closed_rate) for each in rounds]
    yield compare(pairs, RATE, "no page open", detail=detail, at_least=1 - MOST_COST)

    ratio = median(each.open_rate / each.closed_rate for each in rounds)
    length, period = median(r.seconds for r in rounds), median(r.period for r in rounds)
    if period > length:
        text = f"{ratio:.2f}x for {length:.1f} s, once in {period:.0f} s"
        yield Figure(text, f"{detail}, around a refresh")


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
    yield from cost("overview open", Visitor.watch, options)
    psql(LARGE)
    yield from pages()
    yield from cost("overview open on all that", Visitor.watch_in_haste, options)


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
