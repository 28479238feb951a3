"""What the tests of schedules share."""

from helpers.support import column, scalar, wait_until

EVERY_SECOND = "* * * * * *"


def schedule(conn, name, cron=EVERY_SECOND, **options):
    """Schedule the body "tick", by default to the queue of the same name; give the next time."""
    arguments = {"name": name, "cron": cron, "destination": name, **options}
    named = ", ".join(f"{argument} => %({argument})s" for argument in arguments)
    return scalar(conn, f"SELECT jmsq.schedule({named}, body => 'tick'::text)", arguments)


def sent_times(conn, queue):
    """For which times a queue has messages, in seconds since 1970 and in the order of sending."""
    query = """SELECT (properties ->> 'JMS_jmsq_scheduled_at')::float8 / 1000
                 FROM jmsq.browse(%s) ORDER BY id"""
    return column(conn, query, [queue])


def wait_for_messages(conn, queue, count):
    wait_until(lambda: len(sent_times(conn, queue)) >= count, what=f"{count} messages in {queue}")
    return sent_times(conn, queue)


def wait_for_another(conn, queue):
    return wait_for_messages(conn, queue, len(sent_times(conn, queue)) + 1)


def assert_one_each_second(times, first):
    assert times == [first.timestamp() + n for n in range(len(times))]


def view_column(conn, name, which):
    return scalar(conn, f"SELECT {which} FROM jmsq.schedules WHERE name = %s", [name])


def end_restore(conn):
    """Let jobs run although the connection that inserted some stays open."""
    conn.execute("SELECT pg_advisory_unlock_all()")


def set_back(conn, interval):
    """Make all schedules older, as a restore of an old dump would find them."""
    with conn.transaction():
        conn.execute("LOCK jmsq.stored_schedule")
        conn.execute("CREATE TEMP TABLE aged ON COMMIT DROP AS TABLE jmsq.stored_schedule")
        conn.execute(
            """UPDATE aged SET next_at = next_at - %(by)s::interval,
                   owed_at = owed_at - %(by)s::interval, origin = origin - %(by)s::interval""",
            {"by": interval},
        )
        conn.execute("DELETE FROM jmsq.stored_schedule")
        conn.execute("INSERT INTO jmsq.stored_schedule TABLE aged")
        end_restore(conn)
