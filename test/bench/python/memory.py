"""usage: memory.py COUNT    Prints a worker's megabytes after each tenth of a backlog."""

import os
import sys
from pathlib import Path

import psycopg

import jmsq


def megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def main(count: int) -> None:
    with psycopg.connect() as conn:
        bodies = "array_fill('{}'::json, ARRAY[%s::int])"
        conn.execute(f"SELECT count(*) FROM jmsq.send_batch('jobs', {bodies})", [count])
    worker = jmsq.Worker()
    numbers = iter(range(1, count + 1))

    @worker.consumer("jobs")
    def job(message: jmsq.Message) -> None:
        if (number := next(numbers)) % (count // 10) == 0:
            print(megabytes())
        if number == count:
            worker.stop()

    worker.run()


if __name__ == "__main__":
    main(int(sys.argv[1]))
