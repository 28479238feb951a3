"""The console, over sample traffic. `make console` runs this on a throwaway server."""

import json
import math
import random
import secrets
import sys
import threading
import time
from pathlib import Path
from typing import Any

import psycopg

from jmsq import cli

ROLE = "demo"
STEP_SECONDS = 0.25

# Sends a second, how many of those its consumer keeps up with, and how many deliveries fail.
QUEUES = {
    "orders": (40, 1.15, 0.01),
    "payments": (24, 1.2, 0.06),
    "thumbnails": (60, 1.0, 0),
    "mail": (14, 2.0, 0),
}
CONSUMED_A_STEP = {"audit": 3, "welcome": 2, "video.parts": 1}

SEND = "SELECT jmsq.send(%s, b::jsonb, properties => %s) FROM unnest(%s::text[]) b"
TAKE = "SELECT receipt FROM jmsq.receive(%s, lease_ms => 30000, max_messages => %s)"
SETTLE = "SELECT jmsq.settle(%s, %s, NULL, %s::text[])"


def add_role(conn: psycopg.Connection[Any], password: str) -> None:
    """The server trusts its socket, but the console takes only a login with a password."""
    conn.execute(f"CREATE ROLE {ROLE} LOGIN PASSWORD '{password}'")
    conn.execute(f"ALTER DATABASE {conn.info.dbname} OWNER TO {ROLE}")
    ((name,),) = conn.execute("SHOW hba_file")
    rules = Path(name)
    rules.write_text(f"local all {ROLE} scram-sha-256\n{rules.read_text()}")
    conn.execute("SELECT pg_reload_conf()")


def send(conn: psycopg.Connection[Any], queue: str, count: float) -> None:
    bodies = [json.dumps({"order": random.randrange(5000, 9000)}) for _ in range(round(count))]
    conn.execute(SEND, [queue, json.dumps({"region": random.choice(["EU", "US"])}), bodies])


def keep_busy() -> None:
    """Each step settles what the last one took, so that something is always in flight."""
    held: dict[str, str] = {}
    with psycopg.connect(autocommit=True, application_name="shop") as conn:
        while True:
            outcomes = list(held.values())
            reasons = [
                "TimeoutError: the gateway did not answer" if o != "ack" else None for o in outcomes
            ]
            conn.execute(SETTLE, [list(held), outcomes, reasons])
            held.clear()
            send(conn, "users.created", random.randrange(3))
            wanted = {name: (float(count), 0.0) for name, count in CONSUMED_A_STEP.items()}
            for place, (name, (rate, pace, failing)) in enumerate(QUEUES.items()):
                tide = 1 + 0.6 * math.sin(time.time() / (9 + 2 * place) + place)
                send(conn, name, rate * STEP_SECONDS * tide * random.uniform(0.7, 1.3))
                wanted[name] = (rate * STEP_SECONDS * pace * random.uniform(0.7, 1.3), failing)
            for name, (count, failing) in wanted.items():
                for (receipt,) in conn.execute(TAKE, [name, math.ceil(count)]):
                    held[receipt] = "release" if random.random() < failing else "ack"
            time.sleep(STEP_SECONDS)


def main() -> int:
    password = secrets.token_hex(4)
    with psycopg.connect(autocommit=True) as conn:
        add_role(conn, password)
        conn.execute(Path(__file__).with_name("sample.sql").read_bytes())
    threading.Thread(target=keep_busy, daemon=True).start()
    print(f"Log in as {ROLE}, with the password {password}", flush=True)
    return cli.main(["console", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
