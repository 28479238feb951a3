"""The time that jmsq.diagnose takes on a million messages, with obstacles of every kind."""

import sys
import time
from collections.abc import Iterator
from statistics import median

from .clients import Connection, connect, set_up
from .figures import Figure, Options, within_a_second
from .workloads import JMSQ_EMPTY, bodies

GROUPS, GROUP_SIZE, TENANTS = 50_000, 20, 1000

STUCK = JMSQ_EMPTY + f"""
SELECT jmsq.configure('q', tenant_property => 'tenant', tenant_max_in_flight => 1);
SELECT count(*) FROM generate_series(1, {GROUPS}) n,
       jmsq.send_batch('q', {bodies(GROUP_SIZE)}, group_id => n::text,
                       delay_ms => CASE WHEN n > {GROUPS // 2} THEN 86400000 END,
                       properties => jsonb_build_object('tenant', n % {TENANTS}));
SELECT jmsq.release(receipt, 3600000)
  FROM jmsq.receive('q', lease_ms => 60000, max_messages => 100);
SELECT count(*) FROM jmsq.receive('q', lease_ms => 86400000, max_messages => 500);
SELECT jmsq.pause_tenant('q', '0');"""
OBSTACLES = {"consumer", "delay", "group", "holder", "limit", "paused", "retry"}


def time_once(conn: Connection) -> float:
    start = time.monotonic()
    found = {row[0] for row in conn.execute("SELECT * FROM jmsq.diagnose('q')")}
    if found != OBSTACLES:
        sys.exit(f"jmsq.diagnose found {sorted(found)}, not {sorted(OBSTACLES)}")
    return (time.monotonic() - start) * 1000


def run(options: Options) -> Iterator[Figure]:
    set_up(STUCK)
    with connect() as conn:
        yield within_a_second(median(time_once(conn) for _ in range(options.rounds)))
