"""A schedule that 1.1 stored keeps its times, even if its expression or zone is now refused."""

import pytest

from helpers.handlers import finding
from helpers.lifecycle import UPDATE
from helpers.schedules import schedule, set_back, wait_for_messages
from helpers.support import column, raises_sqlstate

A_YEAR = "8736 hours"

# For each name: the expression, the zone, and part of the remedy that health() gives.
REFUSED = {
    "either": ("0 15 7 8-14 * TUE", "UTC", "TUE#2"),
    "numbers": ("0 45 6 ? * 2-6", "UTC", "MON-FRI"),
    "step": ("*/90 3 * * *", "UTC", "@every 90 minutes"),
    "sundays": ("0 9 * * MON/2", "UTC", "MON,WED,FRI"),
    "winter": ("0 9 * * *", "EST", "America/New_York"),
}


@pytest.mark.parametrize("release", ["1.1"])
def test_they_keep_their_times_and_health_names_them(old_cluster):
    expected = {}
    with old_cluster.connect() as conn:
        for name, (cron, zone, _) in REFUSED.items():
            first = schedule(conn, name, cron, timezone=zone, missed="all")
            query = """SELECT extract(epoch FROM t)::float8
                         FROM jmsq.cron_times(%s, %s, %s - %s::interval, 400) t WHERE t < now()"""
            expected[name] = column(conn, query, [cron, zone, first, A_YEAR])
    old_cluster.installation.install_jmsq()
    old_cluster.sql(UPDATE)

    with old_cluster.connect() as conn:
        set_back(conn, A_YEAR)
        for name, (cron, zone, remedy) in REFUSED.items():
            times = expected[name]
            assert len(times) > 100
            assert wait_for_messages(conn, name, len(times) + 1)[1:len(times) + 1] == times
            assert "keeps its times" in finding(conn, f"schedule {name}")
            query = "SELECT remedy FROM jmsq.health() WHERE subject = %s"
            assert remedy in " ".join(column(conn, query, [f"schedule {name}"]))
            with raises_sqlstate("22023"):
                schedule(conn, name, cron, timezone=zone, missed="all")

        # The same times, plainly spelled.
        schedule(conn, "numbers", "0 45 6 ? * TUE-SAT", missed="all")
        assert finding(conn, "schedule numbers") == ""
