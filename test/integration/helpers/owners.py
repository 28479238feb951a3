"""What the tests of owners share: a role with a subscription, a schedule and a handler."""

from helpers.handlers import define, done
from helpers.schedules import schedule, wait_for_another
from helpers.support import column, rows, scalar

OWNERS = """SELECT (SELECT creator FROM jmsq.subscriptions WHERE name = 'svc.audit'),
                   (SELECT owner FROM jmsq.schedules WHERE name = 'ticks'),
                   (SELECT owner FROM jmsq.handlers WHERE destination = 'jobs')"""


def grant_all_three(admin, role):
    for pattern, rights in [
        ("shop.#", "receive"),
        ("svc.#", "receive"),
        ("ticks", "send"),
        ("jobs", "receive, manage"),
    ]:
        admin.execute("SELECT jmsq.grant(%s, %s, %s)", [pattern, role, rights])


def set_up(admin, user, topic="#"):
    define(admin)
    user.execute("SELECT jmsq.subscribe(%s, 'svc.audit')", [topic])
    schedule(user, "ticks", "@every 1 second")
    user.execute("SELECT jmsq.handle('jobs', 'public.work')")


def owners(conn):
    return set(rows(conn, OWNERS)[0])


def collects(conn, topic, subscription="svc.audit"):
    sent = scalar(conn, "SELECT jmsq.publish(%s, 'x')", [topic])
    return sent in column(conn, "SELECT id FROM jmsq.browse(%s)", [subscription])


def assert_jobs_run_as(conn, role):
    """A call that began under the last owner ends under it, so this waits for a tick first."""
    wait_for_another(conn, "ticks")
    wait_for_another(conn, "ticks")
    assert column(conn, "SELECT user_id FROM jmsq.browse('ticks') ORDER BY id")[-1] == role
    count = len(done(conn, 0))
    conn.execute("SELECT jmsq.send('jobs', 'x')")
    assert done(conn, count + 1, "role")[-1] == role


def lose_owner(conn, table, owner="owner"):
    """Load a table's rows again, as a restore would on a server that lacks their owner."""
    conn.execute(
        f"""CREATE TEMP TABLE dumped AS TABLE jmsq.{table}; UPDATE dumped SET {owner} = 'absent';
            DELETE FROM jmsq.{table}; INSERT INTO jmsq.{table} TABLE dumped; DROP TABLE dumped"""
    )
