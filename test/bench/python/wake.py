"""usage: wake.py COUNT    Prints the median milliseconds from a send to an idle worker's job.

The clock starts before the send, so the time includes its commit.
"""

import statistics
import subprocess
import sys
import time

import psycopg

import jmsq


def send(count: int) -> None:
    with psycopg.connect(autocommit=True) as conn:
        for _ in range(count):
            time.sleep(0.02)
            jmsq.send(conn, "jobs", time.monotonic())


def receive(count: int) -> None:
    worker = jmsq.Worker()
    delays = []

    @worker.consumer("jobs")
    def job(message: jmsq.Message) -> None:
        delays.append(time.monotonic() - message.body)
        if len(delays) == count:
            worker.stop()

    with subprocess.Popen([sys.executable, __file__, str(count), "send"]):
        worker.run()
    print(1000 * statistics.median(delays))


if __name__ == "__main__":
    (send if "send" in sys.argv else receive)(int(sys.argv[1]))
