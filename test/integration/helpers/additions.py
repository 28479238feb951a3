"""What releases 1.1 and 1.2 add to a database, and what a copy of that database must then do."""

from dataclasses import dataclass
from typing import Any

from helpers.barriers import close, follow_ups, join, take, wait_for_finish
from helpers.lifecycle import Connect, Estate, lease, take_bodies
from helpers.support import Connection, column, raises_sqlstate, rows, scalar, wait_until

LARGE_BODY = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n)"

BUILD = f"""
    SELECT jmsq.configure('new.tuned', redelivery_jitter => 0.25, rate => 7,
                          rate_period_ms => 60000, tenant_rate => 3);

    SELECT jmsq.subscribe('new.scans', 'new.left'), jmsq.subscribe('new.scans', 'new.right');
    SELECT jmsq.publish('new.scans', {LARGE_BODY});

    SELECT jmsq.configure('new.kept', retention_ms => 86400000);
    SELECT jmsq.send('new.kept', 'done');
    SELECT jmsq.receive('new.kept');

    SELECT jmsq.configure('new.latest', last_value_property => 'document');
    SELECT jmsq.send('new.latest', 'draft', properties => '{{"document": 1}}');

    SELECT jmsq.configure('new.shops', tenant_property => 'shop');
    SELECT jmsq.configure_tenant('new.shops', 'a', max_in_flight => 1);
    SELECT jmsq.send_batch('new.shops', ARRAY['a1', 'a2'], properties => '{{"shop": "a"}}');

    SELECT jmsq.create_queue('new.ticks'), jmsq.create_queue('new.work');
    CREATE TABLE handled (body text, role name DEFAULT current_user);
    GRANT INSERT ON handled TO PUBLIC;
    CREATE FUNCTION note(m jmsq.message) RETURNS void
        BEGIN ATOMIC INSERT INTO handled VALUES (m.body); END"""


def describe(conn: Connection) -> dict[str, list[Any]]:
    queries = {
        "settings": "SELECT * FROM jmsq.settings WHERE destination LIKE 'new.%' ORDER BY 1, 2",
        "history": "SELECT * FROM jmsq.history('new.kept')",
        "tenants": "SELECT tenant, ready, in_flight FROM jmsq.tenants('new.shops') ORDER BY 1",
        "schedules": "SELECT * FROM jmsq.schedules",
        "handlers": "SELECT destination, handler::text, owner::text, workers FROM jmsq.handlers",
    }
    description = {subject: rows(conn, query) for subject, query in queries.items()}
    assert all(description.values()), description
    return description


@dataclass
class Additions:
    role: str
    description: dict[str, list[Any]]
    receipt: str

    @classmethod
    def build(cls, connect: Connect, role: str) -> "Additions":
        with connect() as conn, connect(user=role) as app:
            conn.execute(BUILD)
            conn.execute("SELECT jmsq.grant('new.#', %s, 'all')", [role])
            app.execute("SELECT jmsq.schedule('leap', '0 9 29 2 *', 'new.ticks', 'x', 'CET')")
            app.execute("SELECT jmsq.handle('new.work', 'note')")
            receipt = lease(conn, "new.shops")
            conn.execute("""SELECT jmsq.send('new.shops', 'b1', properties => '{"shop": "b"}')""")
            return cls(role, describe(conn), receipt)

    def assert_live_on(self, connect: Connect) -> None:
        with connect() as conn:
            assert describe(conn) == self.description
            with raises_sqlstate("2BP01", 'schedule "leap"'):
                conn.execute(f'DROP OWNED BY "{self.role}"')

            body = scalar(conn, f"SELECT {LARGE_BODY}")
            assert take_bodies(conn, "new.left") == take_bodies(conn, "new.right") == [body]

            assert scalar(conn, "SELECT jmsq.replay('new.kept', 'new.kept', '-infinity')") == 1
            assert take_bodies(conn, "new.kept") == ["done"]
            assert len(rows(conn, "SELECT * FROM jmsq.history('new.kept')")) == 2

            send = "SELECT jmsq.send('new.latest', 'final', properties => %s)"
            conn.execute(send, ['{"document": 1}'])
            assert take_bodies(conn, "new.latest") == ["final"]

            assert take_bodies(conn, "new.shops") == ["b1"]
            assert scalar(conn, "SELECT jmsq.ack(%s)", [self.receipt])
            assert take_bodies(conn, "new.shops") == ["a2"]

            conn.execute("SELECT jmsq.send('new.work', 'job')")
            handled = wait_until(lambda: column(conn, "SELECT role FROM handled"), what="a handler")
            assert handled == [self.role]


class Barriers:
    """One in each state, and one inside another."""

    VIEW = "SELECT * FROM jmsq.barriers ORDER BY name"

    def __init__(self, connect: Connect) -> None:
        with connect() as conn:
            close(conn, "finished", "barrier.done")
            join(conn, "inner", 2, "barrier.parts")
            close(conn, "inner", "barrier.parts", parent="open")
            take(conn, 1, "barrier.parts")
            self._view = rows(conn, self.VIEW)

    def assert_live_on(self, connect: Connect) -> None:
        with connect() as conn:
            assert rows(conn, self.VIEW) == self._view
            assert not close(conn, "finished", "barrier.done")
            assert close(conn, "open", "barrier.done")
            take(conn, 1, "barrier.parts")
            assert scalar(conn, "SELECT jmsq.receive_body('barrier.parts', 60000)") == "inner"
            wait_for_finish(conn, "open")
            assert follow_ups(conn, "barrier.done") == [("finished", 0, 0), ("open", 1, 0)]


class Limits:
    """A rate that is used up, and a tenant that is paused."""

    BUILD = """
        SELECT jmsq.configure('limits.rated', rate => 1, rate_period_ms => 86400000);
        SELECT jmsq.send_batch('limits.rated', ARRAY['a', 'b']);
        SELECT jmsq.receive('limits.rated');

        SELECT jmsq.configure('limits.shops', tenant_property => 'shop');
        SELECT jmsq.send('limits.shops', 'held', properties => '{"shop": "a"}');
        SELECT jmsq.pause_tenant('limits.shops', 'a')"""

    def __init__(self, connect: Connect) -> None:
        with connect() as conn:
            conn.execute(self.BUILD)

    def assert_live_on(self, connect: Connect) -> None:
        with connect() as conn:
            assert take_bodies(conn, "limits.rated") == take_bodies(conn, "limits.shops") == []
            assert scalar(conn, "SELECT jmsq.resume_tenant('limits.shops', 'a')")
            assert take_bodies(conn, "limits.shops") == ["held"]


class Contents:
    """Fills a database with all that a release can store, by default this one."""

    def __init__(self, connect: Connect, role: str, release: str = "") -> None:
        self._additions = None if release == "1.0" else Additions.build(connect, role)
        self._newest = [] if release else [Barriers(connect), Limits(connect)]
        self._estate = Estate.build(connect, role)

    def assert_live_on(self, connect: Connect) -> None:
        self._estate.assert_lives_on(connect)
        if self._additions:
            self._additions.assert_live_on(connect)
        for part in self._newest:
            part.assert_live_on(connect)
