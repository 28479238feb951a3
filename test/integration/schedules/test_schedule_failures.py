"""Each time of a schedule sends exactly one message, whatever befalls the server or its clock."""

import time

import pytest

from helpers.schedules import (
    assert_one_each_second,
    schedule,
    sent_times,
    set_back,
    view_column,
    wait_for_another,
    wait_for_messages,
)
from helpers.shifted_clock import ShiftedClock
from helpers.support import SOAK, column, rows, scalar, wait_until

WORKER = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'jmsq worker'"


def worker_pid(conn):
    wait_until(lambda: column(conn, "SELECT jmsq.channel('q')") and column(conn, WORKER))
    return column(conn, WORKER)


def test_kills_and_crashes_in_the_middle_of_sending(make_cluster):
    server = make_cluster()
    schedules, owed = (200 if SOAK else 20), 500
    with server.connect() as conn, conn.transaction():
        for n in range(schedules):
            schedule(conn, f"s{n}", "@every 1 hour", destination="q", missed="all")
        set_back(conn, f"{owed} hours")

    count = "SELECT count(*) FROM jmsq.stored_message"
    for blow in ["terminate", "kill", "terminate", "crash"] * (5 if SOAK else 1):
        with server.connect() as conn:
            goal = min(scalar(conn, count) + 1, schedules * owed)
            worker_pid(conn)
            wait_until(lambda: scalar(conn, count) >= goal, what="another message")
            pid = worker_pid(conn)[0]
            if blow == "terminate":
                conn.execute("SELECT pg_terminate_backend(%s, 60000)", [pid])
        if blow == "kill":
            server.kill_process(pid)
        elif blow == "crash":
            server.restart("immediate")

    with server.connect() as conn:
        done = "SELECT bool_and(next_at > now() + '30 min') FROM jmsq.schedules"
        wait_until(lambda: scalar(conn, done), what="the schedules to catch up")
        query = "SELECT count(*), count(DISTINCT properties) FROM jmsq.browse('q')"
        assert rows(conn, query) == [(schedules * owed, schedules * owed)]


def test_a_promoted_standby_goes_on_where_its_copy_ends(make_cluster):
    primary = make_cluster()
    standby = make_cluster(standby_of=primary)
    with primary.connect() as conn:
        first = schedule(conn, "s", missed="all")
    with standby.connect() as conn:
        wait_until(lambda: scalar(conn, "SELECT count(*) FROM jmsq.stored_message"))
        assert view_column(conn, "s", "last_at") >= first
        primary.kill()
        standby.promote()
        assert_one_each_second(wait_for_another(conn, "s"), first)


def test_a_restored_dump_goes_on_where_it_ends(cluster, conn, database, connect, make_database):
    first = schedule(conn, "s", missed="all")
    wait_for_messages(conn, "s", 1)
    dump = cluster.run("pg_dump", dbname=database).stdout
    copy = make_database(extension=False)
    wait_for_another(conn, "s")
    cluster.run("psql", "-Xq1", "-vON_ERROR_STOP=1", input=dump, dbname=copy)
    assert_one_each_second(wait_for_another(connect(copy), "s"), first)


@pytest.fixture
def server(make_cluster):
    return make_cluster(start=False)


@pytest.fixture
def clock(server, monkeypatch):
    clock = ShiftedClock(server, monkeypatch)
    clock.set("2058-01-01 00:00")
    server.start()
    server.sql("CREATE EXTENSION jmsq")
    return clock


def moments(conn, queue):
    return [time.strftime("%m-%d %H:%M", time.gmtime(t)) for t in sent_times(conn, queue)]


def test_steps_of_the_clock_repeat_no_time_and_miss_as_chosen(server, clock):
    with server.connect() as conn:
        for way in ("all", "latest", "none"):
            schedule(conn, way, "30 * * * *", missed=way)
        clock.set("2058-01-01 02:45")
        wait_for_messages(conn, "all", 3)
        wait_until(lambda: view_column(conn, "none", "next_at > now()"))
        wait_for_messages(conn, "latest", 1)

    clock.set("2058-01-01 01:15")
    server.restart()
    with server.connect() as conn:
        schedule(conn, "latest", "30 0-12 * * *")
        schedule(conn, "witness", "30 * * * *")
        clock.set("2058-01-01 02:45")
        wait_for_messages(conn, "witness", 1)
        clock.set("2058-01-01 03:45")
        wait_for_messages(conn, "all", 4)
        wait_for_messages(conn, "latest", 2)
        assert moments(conn, "all") == [f"01-01 0{hour}:30" for hour in range(4)]
        assert moments(conn, "latest") == ["01-01 02:30", "01-01 03:30"]
        assert moments(conn, "none") == []


def test_times_that_pass_while_the_server_is_down_are_missed(server, clock):
    expected = {"all": ["01-01 00:30", "01-01 01:30"], "latest": ["01-01 01:30"], "none": []}
    with server.connect() as conn:
        for way in expected:
            schedule(conn, way, "30 * * * *", missed=way)
    server.stop()
    clock.set("2058-01-01 01:45")
    server.start()
    with server.connect() as conn:
        wait_until(lambda: scalar(conn, "SELECT bool_and(next_at > now()) FROM jmsq.schedules"))
        assert {way: moments(conn, way) for way in expected} == expected


def test_a_nightly_time_comes_once_on_both_nights_of_daylight_saving(server, clock):
    nights = [
        ("2058-03-31 00:00", ["01:00:01"], ["03-31 01:00"]),
        ("2058-10-27 00:00", ["00:30:01", "01:00:01", "01:30:01"], ["10-27 00:30"]),
    ]
    with server.connect() as conn:
        schedule(conn, "witness", "*/30 * * * *")
        for start, stops, expected in nights:
            day = start.split()[0]
            clock.set(f"{start}")
            schedule(conn, day, "30 2 * * *", timezone="Europe/Berlin", missed="all")
            for stop in stops:
                clock.set(f"{day} {stop}")
                wait_until(lambda: f"{day[5:]} {stop[:5]}" in moments(conn, "witness"))
            wait_for_messages(conn, day, 1)
            assert moments(conn, day) == expected
