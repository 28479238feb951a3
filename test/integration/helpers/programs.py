"""Programs that run beside a test: its clients, and PgBouncer."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import psycopg
import pytest

from helpers.support import hand_over, unprivileged, wait_until

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


class Program(subprocess.Popen):
    """A process whose output can be read while it runs. `with` kills it and its children."""

    def __init__(self, command, log, **options):
        self.log = log
        with open(log, "w") as output:
            options = {"stdout": output, "stderr": output, **options}
            super().__init__(command, start_new_session=True, **options)

    def __exit__(self, *_):
        self.kill_all()
        print(self.log.read_text()[-20000:])

    def kill_all(self):
        if self.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()

    def wait_for_output(self, text):
        wait_until(lambda: text in self.log.read_text(), what=f"{text!r} from {self.args}")


@contextmanager
def pgbouncer(cluster, database, pool_size=3, tcp_port=None):
    """Gives the PG* variables for a PgBouncer that resets the session after every transaction."""
    if not PGBOUNCER:
        pytest.skip("PgBouncer is not installed")
    directory = cluster.directory / f"pooler_{database}"
    directory.mkdir()
    settings = hand_over(directory) / "pgbouncer.ini"
    port = tcp_port or 6432
    settings.write_text(
        f"""[databases]
{database} = {cluster.conninfo(database)}
[pgbouncer]
unix_socket_dir = {directory}
listen_addr = {"127.0.0.1" if tcp_port else ""}
listen_port = {port}
auth_type = any
pool_mode = transaction
default_pool_size = {pool_size}
server_round_robin = 1
server_reset_query = DISCARD ALL
server_reset_query_always = 1
"""
    )
    with Program([PGBOUNCER, hand_over(settings)], directory / "log", **unprivileged()) as pooler:
        pooler.wait_for_output("process up")

        # Fill the pool, so that one client's transactions go to each server connection in turn.
        with ExitStack() as clients:
            for _ in range(pool_size):
                client = psycopg.connect(host=str(directory), port=port, dbname=database, user="a")
                clients.enter_context(client).execute("SELECT 1")
        yield {"PGHOST": str(directory), "PGPORT": str(port)}
