"""The harness itself: other tests are worth little if it misses a crash or fakes one."""

import os
import signal
import subprocess
import sys

import pytest

from helpers.support import (
    REPOSITORY,
    HarnessError,
    buffers_touched,
    execute_in_background,
    raises_sqlstate,
    scalar,
    wait_until,
    wait_until_blocked,
)


def test_the_server_loads_extensions_from_the_private_installation(installation, conn):
    for name in ("PKGLIBDIR", "SHAREDIR"):
        setting = scalar(conn, "SELECT setting FROM pg_config WHERE name = %s", [name])
        assert setting.startswith(str(installation.root.resolve()))
    assert scalar(conn, "SHOW listen_addresses") == ""


def test_only_a_crash_that_the_test_did_not_ask_for_is_a_fault(make_cluster):
    cluster = make_cluster()
    cluster.sql("CREATE UNLOGGED TABLE lost_in_a_crash ()")

    def kill_a_backend():
        with cluster.connect() as victim:
            cluster.kill_process(victim.info.backend_pid)
            victim.close()

    for crash in (cluster.crash, cluster.kill, kill_a_backend):
        cluster.sql("INSERT INTO lost_in_a_crash DEFAULT VALUES")
        crash()
        if not cluster.running:
            cluster.start()
        assert cluster.sql("SELECT count(*) FROM lost_in_a_crash") == "0"
    cluster.check_log()

    position = cluster.log_position()
    victim = cluster.connect()
    os.kill(victim.info.backend_pid, signal.SIGKILL)
    wait_until(lambda: "reinitializing" in cluster.log(position))
    victim.close()
    with pytest.raises(HarnessError, match="terminated by signal 9"):
        cluster.check_log()


def test_a_standby_follows_and_can_be_promoted(make_cluster):
    primary = make_cluster()
    standby = make_cluster(standby_of=primary, tcp=True)
    primary.sql("CREATE TABLE replicated ()")
    wait_until(lambda: standby.sql("SELECT to_regclass('replicated')"))
    standby.promote()
    with standby.connect(host="127.0.0.1", password=standby.password) as conn:
        assert scalar(conn, "SELECT pg_is_in_recovery()") is False


def test_a_blocked_statement_goes_on_when_the_lock_is_free(conn, connect):
    waiter = connect()
    conn.execute("SELECT pg_advisory_lock(1)")
    waiting = execute_in_background(waiter, "SELECT 'got it', pg_advisory_lock(1)")
    wait_until_blocked(conn, waiter.info.backend_pid, on="Lock")
    conn.execute("SELECT pg_advisory_unlock(1)")
    assert waiting.result(30)[0][0] == "got it"


def test_buffers_are_counted_and_a_new_role_has_no_rights(conn, connect, make_role):
    conn.execute("CREATE TABLE numbers AS SELECT generate_series(1, 10000) AS n")
    pages = scalar(conn, "SELECT pg_relation_size('numbers') / 8192")
    assert pages / 2 < buffers_touched(conn, "SELECT * FROM numbers WHERE n = %s", [1]) <= pages
    with raises_sqlstate("42501", "permission denied"):
        connect(user=make_role()).execute("TABLE numbers")


@pytest.mark.parametrize(
    "expected, status, total",
    [
        ("", 0, "1 passed, 0 failed, 2 skipped"),
        ("does not apply", 1, "1 passed, 1 failed, 1 skipped"),
    ],
    ids=["any", "some"],
)
def test_the_last_line_counts_skips_and_an_unexpected_one_fails(tmp_path, expected, status, total):
    (tmp_path / "test_sample.py").write_text(
        """import pytest
def test_runs(): pass
def test_old_server(): pytest.skip("does not apply: too old")
def test_no_tool(): pytest.skip("a tool is missing")
"""
    )
    environment = {"JMSQ_EXPECTED_SKIPS": expected, "PYTEST_ADDOPTS": ""}
    done = subprocess.run(
        [sys.executable, "-m", "harness", "integration", tmp_path],
        env=os.environ | environment | {"PYTHONPATH": str(REPOSITORY / "test")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.splitlines()[-1]) == (status, total)
