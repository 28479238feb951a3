"""What release 1.1 adds to a database, and what a copy of that database must then do."""

from dataclasses import dataclass
from typing import Any

from helpers.lifecycle import Connect, take_bodies
from helpers.support import Connection, rows, scalar

LARGE_BODY = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n)"


def describe(conn: Connection) -> dict[str, list[Any]]:
    return {
        "settings": rows(
            conn, "SELECT * FROM jmsq.settings WHERE destination LIKE 'new.%' ORDER BY 1, 2"
        ),
    }


@dataclass
class Additions:
    role: str
    description: dict[str, list[Any]]

    @classmethod
    def build(cls, connect: Connect, role: str) -> "Additions":
        with connect() as conn:
            conn.execute(
                f"""SELECT jmsq.configure('new.tuned', redelivery_jitter => 0.25, rate => 7,
                                          rate_period_ms => 60000, tenant_rate => 3);
                    SELECT jmsq.subscribe('new.scans', name)
                      FROM unnest('{{new.left, new.right}}'::text[]) name;
                    SELECT jmsq.publish('new.scans', {LARGE_BODY})"""
            )
            return cls(role, describe(conn))

    def assert_live_on(self, connect: Connect) -> None:
        with connect() as conn:
            assert describe(conn) == self.description
            body = scalar(conn, f"SELECT {LARGE_BODY}")
            assert take_bodies(conn, "new.left") == take_bodies(conn, "new.right") == [body]
