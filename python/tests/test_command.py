"""The command jmsq, run as a shell would run it."""

import json
import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from jmsq import cli

JMSQ = [sys.executable, "-m", "jmsq"]
HOSTILE = "\x1b[2J\x1b]0;owned\x07\x9b31m\u202e\r"


def run(*arguments, input=b"", status=0, **options):
    """Gives its output and its errors, as text."""
    done = subprocess.run([*JMSQ, *arguments], input=input, capture_output=True, **options)
    out, err = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, err
    assert "Traceback" not in err
    return out, err


def as_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options)[0])


def kill_all(conn, reason="broken"):
    receive = "jmsq.receive('q', lease_ms => 60000, max_messages => 100)"
    conn.execute(f"SELECT jmsq.reject(receipt, %s) FROM {receive}", [reason])


def test_a_long_statement_shows_that_it_goes_on(conn, browse, wait_until, capsys, monkeypatch):
    monkeypatch.setattr(cli.output, "REMINDER_SECONDS", 0.01)
    conn.execute("SELECT jmsq.send('q', 'x')")
    with ThreadPoolExecutor() as threads, conn.transaction():
        conn.execute("LOCK jmsq.stored_message")
        purging = threads.submit(cli.main, ["purge", "q", "--yes"])
        wait_until(lambda: "Still deleting, after" in capsys.readouterr().err)
    assert (purging.result(), browse()) == (0, [])


def test_send_and_receive(conn, browse):
    options = ["--priority", "9", "--ttl", "1h 30 min", "--properties", '{"n": 1}', "--type", "t"]
    assert run("send", "q", '{"a":  1.50}', *options)[0] == "1\n"
    assert as_json("send", "q", "-", input=b"\xef\xbb\xbftwo\nlines") == {"id": 2}
    run("send", "q", "-", "--body-type", "bytes", input=b"\0\x01")
    assert browse("body_type, priority, properties, type, (expires_at - sent_at)::text") == [
        ("object", 9, {"n": 1}, "t", "01:30:00"),
        ("text", 4, {}, None, None),
        ("bytes", 4, {}, None, None),
    ]
    assert [m["body"] for m in as_json("receive", "q")] == ['{"a":  1.50}']
    assert run("receive", "q")[0] == "two\nlines\n"
    assert run("receive", "q", "--raw")[0] == "\0\x01"
    assert as_json("receive", "q", "--timeout", "10ms") == []


def test_a_message_that_cannot_be_written_stays(conn, browse):
    conn.execute("SELECT jmsq.send('q', 'precious')")
    with open("/dev/full", "w") as full:
        done = subprocess.run([*JMSQ, "receive", "q"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert done.stderr == b"jmsq: Reading or writing failed: No space left on device.\n"
    assert browse() == ["precious"]


def test_looking(conn):
    conn.execute("SELECT jmsq.send('q', n, priority => n % 2) FROM generate_series(1, 1200) n")
    assert run("health")[0].endswith("All is well.\n")
    assert run("stats")[0].splitlines()[1].split()[:4] == ["q", "1,200", "0", "0"]
    (stats,) = as_json("stats", "q")
    assert stats["ready"] == 1200 and stats["oldest_ready_age"] > 0
    assert [m["body"] for m in as_json("browse", "q", "-s", "JMSPriority = 0", "-n2")] == ["2", "4"]
    assert "These are the first 50." in run("browse", "q")[0]
    frames = run("top", "--json", "--count", "2", "--interval", "0")[0].splitlines()
    assert [json.loads(frame)[0]["sent_per_second"] for frame in frames] == [None, 0]

    run("pause", "q")
    assert run("stats")[0].endswith(" paused\n") and as_json("stats")[0]["paused"]
    assert "Remedy: SELECT jmsq.resume('q');" in run("diagnose", "q")[0]
    run("resume", "q")
    assert [(d["obstacle"], d["messages"]) for d in as_json("diagnose", "q")] == [
        ("consumer", 1200)
    ]
    kill_all(conn)
    assert "warning: q.DLQ\n  Dead letters are waiting: 100." in run("health", status=1)[0]
    assert "q.DLQ" in [finding["subject"] for finding in as_json("health", status=1)]


def test_retry_and_redrive(conn, browse):
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['a', 'b', 'c'])")
    conn.execute("SELECT jmsq.release(receipt, 600000) FROM jmsq.receive('q', lease_ms => 60000)")
    assert as_json("retry", "q") == {"retried": 1}
    kill_all(conn)
    assert run("redrive", "q.DLQ", "--limit", "1")[0] == "Sent 1 dead letter back.\n"
    assert as_json("redrive", "q.DLQ") == {"redriven": 2}
    assert browse() == ["a", "b", "c"]


def test_redrive_of_a_queue_takes_only_the_letters_that_left_it(conn, browse):
    for queue in ("it's", "other"):
        conn.execute("SELECT jmsq.configure(%s, dead_letter_queue => 'dead')", [queue])
        conn.execute("SELECT jmsq.send(%s, n, n) FROM generate_series(1, 3) n", [queue])
        receive = "jmsq.receive(%s, lease_ms => 60000, max_messages => 3)"
        conn.execute(f"SELECT jmsq.reject(receipt) FROM {receive}", [queue])
    out, err = run("redrive", "it's", "-s", "JMSPriority = 1 OR JMSPriority = 2")
    assert (out, err) == ("Sent 2 dead letters back.\n", "The dead letters of it's are in dead.\n")
    assert (browse(queue="it's"), browse(queue="other")) == (["1", "2"], [])


def test_a_queue_whose_messages_all_failed_leads_to_the_cause(conn, failed_handler):
    out = run("diagnose", "q")[0]
    assert "1 dead letter\n" in out and "22012" in out and "jmsq browse q.DLQ" in out
    assert "division by zero" in run("browse", "q.DLQ")[0]


def test_dsn_takes_the_name_of_a_database(conn):
    conn.execute("SELECT jmsq.send('q', 'x')")
    elsewhere = os.environ | {"PGDATABASE": "template1"}
    assert len(as_json("stats", "--dsn", conn.info.dbname, env=elsewhere)) == 1


def test_a_role_with_no_right_is_not_told_to_get_one_on_every_queue(conn, make_login):
    role = make_login(rights="")
    err = run("health", "--dsn", f"user={role} password={role}", status=1)[1]
    assert "has no right on any queue" in err and "'#'" not in err


def test_purge_asks_and_deletes_only_what_it_counted(conn, browse):
    conn.execute("SELECT jmsq.send_batch('q', ARRAY['a', 'b'])")
    assert "Delete 2 messages from q" in run("purge", "q", input=b"n\n", status=1)[1]
    assert "give --yes" in run("purge", "q", status=1)[1]
    assert "Selector is NULL or empty" in run("purge", "q", "-s", "", "--yes", status=1)[1]

    pipe = subprocess.PIPE
    with subprocess.Popen([*JMSQ, "purge", "q"], stdin=pipe, stdout=pipe, stderr=pipe) as purge:
        assert purge.stderr.read(17) == b"Delete 2 messages"
        conn.execute("SELECT jmsq.send('q', 'late')")
        assert purge.communicate(b"y\n")[0] == b"Deleted 2 messages.\n"
    assert browse() == ["late"]
    assert as_json("purge", "q", "--yes") == {"purged": 1}


def test_no_output_has_a_control_character(conn):
    conn.execute(
        "SELECT jmsq.send('q', %s::text, properties => jsonb_build_object('p', %s::text))"
        "  FROM generate_series(1, 2)",
        [HOSTILE, HOSTILE],
    )
    release = "SELECT jmsq.release(receipt, 600000, %s) FROM jmsq.receive('q', lease_ms => 60000)"
    conn.execute(release, [HOSTILE])
    conn.execute("SELECT jmsq.create_queue(%s)", ["a\u202eb"])
    texts = [
        run("stats")[0],
        run("browse", "q")[0],
        run("diagnose", "q")[0],
        run("browse", "q", "--json")[0],
        run("export", "q")[0],
        run("receive", "q")[0],
        run("import", "q", input=json.dumps({HOSTILE: 1}).encode(), status=1)[1],
    ]
    for text in texts:
        assert "\\u202e" in text
        assert text.replace("\n", "").isprintable()
    assert json.loads(texts[3])[0]["body"] == HOSTILE


def test_top_redraws_a_terminal(conn):
    conn.execute("SELECT jmsq.send('q', 'x')")
    ours, theirs = pty.openpty()
    subprocess.run([*JMSQ, "top", "-n2", "--interval=0"], stdout=theirs, check=True)
    os.close(theirs)
    screen = b""
    while screen.count(b"\nq ") < 2:
        screen += os.read(ours, 10000)
    os.close(ours)
    assert screen.count(b"\x1b[2J") == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["pause", "order"], '"orders"'),
        (["export", "order"], '"orders"'),
        (["browse", "orders", "-s", "a != 1"], "elector"),
        (["stats", "--dsn", "host=/nonexistent"], "Check that the server is running"),
        (["stats", "--dsn", "user=nobody_at_all"], "refused the login"),
        (["stats", "--dsn", "nonsense"], "nonsense"),
        (["stats", "--dsn", "dbname=template1"], "CREATE EXTENSION jmsq"),
        (["health", "--dsn", "dbname=template1"], "CREATE EXTENSION jmsq"),
        (["purge", "orders", "--dsn", "options='-c role=pg_monitor'"], "ermission denied"),
        (["send", "orders", "x", "--properties", "{"], "json"),
        (["send", "orders", b"\xff"], "not UTF-8"),
    ],
)
def test_a_mistake_gets_one_line(conn, arguments, words):
    conn.execute("SELECT jmsq.send('orders', 'x')")
    out, err = run(*arguments, status=1)
    assert (out, err.count("\n")) == ("", 1)
    assert words in err


def test_export_and_import_keep_every_header_and_body(conn, browse):
    conn.execute("SELECT jmsq.send('q', 'dead')")
    kill_all(conn, 'a "reason"')
    conn.execute(r"""
        SELECT jmsq.send('q.DLQ', '{"a":  1.50}'::json, 9, 600000, NULL, false,
                         '{"n": 1.0, "big": 9007199254740993, "none": null}', 'c', 'r', 't', 'g', 3,
                         body_type => 'map'),
               jmsq.send('q.DLQ', decode(repeat('00ff', 100), 'hex'), body_type => 'object'),
               jmsq.send('q.DLQ', E'null\r\n\\N é \u2028 😀'), jmsq.send('q.DLQ', 'null'::json),
               jmsq.send('q.DLQ', '{"nul": "\u0000"}'::json),
               jmsq.send('q.DLQ', ''), jmsq.send('q.DLQ', NULL),
               jmsq.send('q.DLQ', NULL::text, delay_ms => 600000, body_type => 'text')""")
    lines, err = run("export", "q.DLQ", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert err.endswith("Exported 9 messages.\n")
    assert run("import", "copy", input=lines.encode())[0] == "Imported 9 messages.\n"

    kept = "(to_jsonb(m) - 'id' - 'producer_txid')::text"
    query = f"SELECT {kept} FROM jmsq.browse(%s, state => 'all') m"
    assert conn.execute(query, ["copy"]).fetchall() == conn.execute(query, ["q.DLQ"]).fetchall()


def test_import_takes_a_file_as_people_save_it(conn, browse):
    saved = '\ufeff{"body": "a"}\r\n\r\n  \n\ufeff {"body": {"n": 1.0}}\r{"body": null}'
    assert as_json("import", "q", input=saved.encode()) == {"imported": 3}
    assert browse("body, body_type") == [("a", "text"), ('{"n": 1.0}', "object"), (None, "none")]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b'{"body": "cut', "not JSON"),
        (b'{"body": NaN}', "NaN"),
        (b"[" * 100000, "cannot be read"),
        (b'["a"]', "not an object"),
        (b'{"body": "caf\xe9"}', "UTF-8"),
        (b'{"Body": "a"}', 'Did you mean "body"?'),
        (b'{"body_type": "text"}', 'no "body"'),
        (b'{"body": "a", "deliver_at": "01/02/2030"}', "time with a zone"),
        (b'{"body": "a", "priority": 12}', "Priority 12"),
        (b'{"body": "a", "properties": {"JMS_jmsq_dead_at": 1.5}}', "JMS_jmsq_dead_at"),
        (b'{"body": "\\u0000"}', "\\u0000"),
        (b'{"body_bytes": "?"}', "base64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_import_names_the_line_of_an_error_and_imports_nothing(conn, line, words):
    good = b'{"body": "fine"}\n'
    err = run("import", "q", input=good * 2500 + b"\n" + line + b"\n" + good, status=1)[1]
    assert "jmsq: line 2502: " in err and words in err and "Nothing was imported." in err
    assert conn.execute("SELECT name FROM jmsq.stats").fetchall() == []


# A process starts with the peak of the one that forked it, so a small one has to do that.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"""


def peak_kilobytes(*arguments, **streams):
    command = [sys.executable, "-c", PEAK, *JMSQ, *arguments]
    done = subprocess.run(command, stderr=subprocess.PIPE, check=True, **streams)
    return int(done.stderr.split()[-1])


def test_export_and_import_run_in_level_memory(conn, tmp_path):
    peaks = {}
    for count in (10_000, 50_000):  # the second has 50 MB more
        bodies = "array_fill(repeat('x', 800), ARRAY[%s::int])"
        conn.execute(f"SELECT count(*) FROM jmsq.send_batch(%s, {bodies})", [f"q{count}", count])
        with open(tmp_path / "lines", "w+") as file:
            exporting = peak_kilobytes("export", f"q{count}", stdout=file)
            file.seek(0)
            peaks[count] = exporting, peak_kilobytes("import", "copy", stdin=file)
    assert conn.execute("SELECT ready FROM jmsq.stats WHERE name = 'copy'").fetchone() == (60_000,)
    for small, large in zip(*peaks.values(), strict=True):
        assert large - small < 15_000


def test_update_goes_through_every_database(conn, admin):
    name = f"old = {os.getpid()}"
    admin.execute(f'CREATE DATABASE "{name}"')

    def outcome(*options, status=0):
        results = as_json("update", *options, status=status)
        return {r["database"]: r["outcome"] for r in results}[name]

    try:
        with psycopg.connect(dbname=name) as old:
            old.execute("CREATE EXTENSION jmsq VERSION '1.1'")
            old.commit()
            assert outcome("--dry-run") == "outdated"
            old.execute("LOCK jmsq.stored_message IN ROW EXCLUSIVE MODE")
            assert outcome("--lock-timeout", "200ms", status=1) == "failed"
        assert [outcome(), outcome()] == ["updated", "current"]
    finally:
        admin.execute(f'DROP DATABASE "{name}" WITH (FORCE)')
