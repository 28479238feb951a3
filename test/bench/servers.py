"""Private servers, for the comparisons that the one behind the PG* variables cannot serve."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.__main__ import DURABLE_SETTINGS
from harness.cluster import Cluster
from harness.installation import Installation


@contextmanager
def own_server(release: str | None = None, tcp: bool = False) -> Iterator[Cluster]:
    """A durable server with the checkout's jmsq, or with a release from git's history."""
    with Installation() as installation:
        if release:
            installation.install_release(release)
        else:
            installation.install_jmsq()
        with Cluster(installation, tcp) as cluster:
            cluster.initdb(DURABLE_SETTINGS, options=())
            cluster.start()
            yield cluster
