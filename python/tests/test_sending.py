"""send joins the transaction of each kind of connection, and takes Python's values."""

import asyncio
import os
import uuid
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone

import django
import psycopg
import pytest
import sqlalchemy
from django.conf import settings
from django.db import connection as django_connection
from django.db import transaction
from psycopg.rows import dict_row
from sqlalchemy import orm
from sqlalchemy.ext import asyncio as aio

import jmsq
from jmsq.testing import drain

URL = "postgresql+psycopg://"
ODD_TEXT = "100% :name %(x)s 'naïve' \\"


class Undo(Exception):
    pass


@contextmanager
def with_psycopg():
    with psycopg.connect(row_factory=dict_row, cursor_factory=psycopg.RawCursor) as connection:
        yield connection


@contextmanager
def with_psycopg_cursor():
    with psycopg.connect() as connection:
        yield connection.cursor()


@contextmanager
def with_sqlalchemy_connection():
    with sqlalchemy.create_engine(URL, poolclass=sqlalchemy.NullPool).begin() as connection:
        yield connection


@contextmanager
def with_sqlalchemy_session():
    engine = sqlalchemy.create_engine(URL, poolclass=sqlalchemy.NullPool)
    session = orm.scoped_session(orm.sessionmaker(engine))
    with session.begin():
        yield session


@contextmanager
def with_django():
    if not settings.configured:
        settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql"}})
        django.setup()
    django_connection.settings_dict["NAME"] = os.environ["PGDATABASE"]
    try:
        with transaction.atomic():
            yield django_connection
    finally:
        django_connection.close()


DRIVERS = [
    with_psycopg,
    with_psycopg_cursor,
    with_sqlalchemy_connection,
    with_sqlalchemy_session,
    with_django,
]


def received(queue="q"):
    worker, messages = jmsq.Worker(), []
    worker.consumer(queue)(messages.append)
    drain(worker, delayed=True)
    return messages


@pytest.mark.parametrize("begin", DRIVERS)
def test_a_send_commits_or_rolls_back_with_the_callers_transaction(browse, begin):
    with suppress(Undo), begin() as connection:
        jmsq.send(connection, "q", "undone")
        raise Undo
    bodies = [ODD_TEXT, b"\0\xff", None, {"z": [1.5, "\0"], "a": None}, [1], 2**70, True, "", b""]
    with begin() as connection:
        ids = [jmsq.send(connection, "q", body, properties={"p": ODD_TEXT}) for body in bodies]
        for batch in ["a", None], [b"b"], [{"c": ODD_TEXT}, [[1], [2]]], []:
            ids += jmsq.send_batch(connection, "q", iter(batch), properties={"p": ODD_TEXT})
            bodies += batch
        assert browse() == []

    messages = received()
    assert [(m.id, m.body) for m in messages] == list(zip(ids, bodies, strict=True))
    assert {m.properties["p"] for m in messages} == {ODD_TEXT}


@pytest.mark.parametrize("driver", ["psycopg", "session", "connection"])
def test_so_does_an_asynchronous_one(browse, driver):
    async def send(body, commit):
        engine = aio.create_async_engine(URL, poolclass=sqlalchemy.NullPool)
        if driver == "psycopg":
            opened = await psycopg.AsyncConnection.connect(row_factory=dict_row)
        else:
            opened = aio.AsyncSession(engine) if driver == "session" else engine.connect()
        async with opened as connection:
            with pytest.raises(TypeError, match="asend"):
                jmsq.send(connection, "q", body)
            ids = [await jmsq.asend(connection, "q", body, priority=9)]
            ids += await jmsq.asend_batch(connection, "q", [body], priority=9)
            await (connection.commit() if commit else connection.rollback())
            return ids

    asyncio.run(send("undone", False))
    ids = asyncio.run(send({"n": 1}, True))
    assert browse("id, body, priority") == [(id, '{"n":1}', 9) for id in ids]


def test_every_option_arrives(conn, browse):
    key = uuid.uuid4()
    options = {"priority": 7, "correlation_id": key, "reply_to": "r", "type": "t", "group_id": 12}
    options |= {"group_seq": 3, "persistent": False, "dedupe_key": key, "body_type": "map"}
    times = {"delay": timedelta(minutes=5), "ttl": 3600.0}
    id = jmsq.send(conn, "q", {"a": 1}, **options, **times)
    assert jmsq.send(conn, "q", "again", dedupe_key=str(key), priority=None) == id
    assert browse("persistent, date_trunc('second', deliver_at - sent_at)") == [
        (False, times["delay"])
    ]

    (m,) = received()
    assert (m.priority, m.correlation_id, m.reply_to, m.type) == (7, str(key), "r", "t")
    assert (m.group_id, m.group_seq, m.body_type, m.body) == ("12", 3, "map", {"a": 1})
    assert (m.queue, m.destination, m.delivery_count, m.redelivered) == ("q", "q", 1, False)
    assert round((m.expires_at - m.sent_at).total_seconds()) == 3600


def test_times_at_the_extremes(conn, browse):
    due = datetime(2999, 1, 1, tzinfo=timezone(timedelta(hours=2)))
    jmsq.send(conn, "later", "x", deliver_at=due)
    assert browse("deliver_at", "later") == [due]

    jmsq.send(conn, "brief", "x", ttl=timedelta(microseconds=1))  # and not 0, for ever
    conn.execute("SELECT pg_sleep(0.01)")
    assert browse(queue="brief") == []

    jmsq.send(conn, "q", "x", ttl=timedelta(days=365 * 20_000))
    assert received()[0].expires_at.year == 9999


def test_publish_makes_a_topic(conn):
    jmsq.publish(conn, "users.gone", "unheard")
    conn.execute("SELECT jmsq.subscribe('users.*', 'q')")
    jmsq.publish(conn, "users.gone", {"user": 7})
    assert [(m.queue, m.destination, m.body) for m in received()] == [
        ("q", "users.gone", {"user": 7})
    ]


def test_bad_input_is_refused_without_harm_to_the_transaction(conn, browse):
    with conn.transaction():
        for error, text, body, options in [
            (TypeError, "no option 'delay_ms'", "x", {"delay_ms": 5}),
            (TypeError, "timedelta or a number", "x", {"delay": "5 min"}),
            (ValueError, "not negative", "x", {"ttl": -1}),
            (ValueError, "finite", "x", {"delay": float("nan")}),
            (ValueError, "time zone", "x", {"deliver_at": datetime(2030, 1, 1)}),
            (TypeError, "priority cannot be a str", "x", {"priority": "9"}),
            (TypeError, "not JSON serializable", {1, 2}, {}),
            (ValueError, "JSON compliant", float("inf"), {}),
        ]:
            with pytest.raises(error, match=text):
                jmsq.send(conn, "q", body, **options)
        with pytest.raises(TypeError, match="list of bodies"):
            jmsq.send_batch(conn, "q", "abc")
        with pytest.raises(TypeError, match="all str"):
            jmsq.send_batch(conn, "q", ["a", {}])
        with pytest.raises(TypeError, match="not Engine"):
            jmsq.send(sqlalchemy.create_engine(URL), "q", "x")
        with pytest.raises(TypeError, match=r"use jmsq\.send"):
            asyncio.run(jmsq.asend(conn, "q", "x"))
        jmsq.send(conn, "q", "sound")
    assert browse() == ["sound"]


def test_a_job_gets_a_new_connection_from_django_once_the_old_one_has_broken(conn, browse):
    conn.execute("SELECT jmsq.configure('q', redelivery_delay_ms => 1)")
    with with_django() as connection:
        jmsq.send(connection, "q", "x")
    worker = jmsq.Worker()

    @worker.consumer("q")
    def job(message):
        if message.redelivered:
            worker.stop()
        with django_connection.cursor() as cursor:
            ending = "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(30)"
            cursor.execute("SELECT" if message.redelivered else ending)
        django_connection.close()

    worker.run()
    assert browse() == []


@pytest.mark.parametrize("begin", [with_psycopg, with_django])
def test_drain_sees_what_the_tests_own_transaction_has_sent(browse, begin):
    worker, seen = jmsq.Worker(), []
    worker.consumer("q", transactional=True)(lambda m, c: jmsq.send(c, "next", m.body + 1))
    worker.consumer("next")(lambda message: seen.append(message.body))
    with suppress(Undo), begin() as connection:
        jmsq.send(connection, "q", 1)
        assert drain(worker, connection) == 2
        raise Undo
    assert (seen, browse(), browse(queue="next")) == ([2], [], [])


def test_a_send_prepares_no_statement_that_a_pooler_could_lose(conn):
    count = "SELECT count(*) FROM pg_prepared_statements"

    async def send_often():
        async with await psycopg.AsyncConnection.connect() as other:
            for n in range(10):
                jmsq.send(conn, "q", n)
                await jmsq.asend(other, "q", n)
            return await (await other.execute(count)).fetchone()

    assert asyncio.run(send_often()) == conn.execute(count).fetchone() == (0,)
