"""What a grant on a pattern covers."""

import itertools
import re

import psycopg
import pytest

from helpers.support import in_background, raises_sqlstate, rows, scalar


@pytest.fixture
def user(connect, make_role):
    return connect(user=make_role())


def is_allowed(conn, user, grants, call, *params):
    """With these grants to receive, and no others."""
    with conn.transaction(force_rollback=True):
        for pattern in grants:
            conn.execute("SELECT jmsq.grant(%s, %s, 'receive')", [pattern, user.info.user])
        conn.execute(f"SET LOCAL ROLE {user.info.user}")
        try:
            with conn.transaction():
                conn.execute(f"SELECT jmsq.{call}", params)
        except psycopg.errors.InsufficientPrivilege:
            return False
    return True


def test_a_wildcard_covers_dead_letters_only_with_their_queue(conn, user):
    for pattern, name, expected in [
        ("orders.*", "orders.DLQ", False),
        ("*.*", "orders.DLQ", False),
        ("orders.*.#", "orders.DLQ", False),
        ("orders.*.#", "orders.DLQ.DLQ", False),
        ("orders.*", "orders.eu", True),
        ("orders.*.#", "orders.eu.DLQ", True),
        ("orders.#", "orders.DLQ", True),
        ("#", "orders.DLQ.DLQ", True),
        ("*.DLQ", "orders.DLQ", True),
        ("#.DLQ", "orders.eu.DLQ", True),
        ("orders.DLQ.#", "orders.DLQ", True),
        ("orders.DLQ", "orders.DLQ", True),
    ]:
        assert is_allowed(conn, user, [pattern], "receive(%s)", name) == expected, (pattern, name)


def names_of(pattern):
    """The short names that a pattern matches."""
    words = {"*": r"\.\w", "#": r"(\.\w)*"}
    regex = re.compile("".join(words.get(word, rf"\.{word}") for word in pattern.split(".")))
    names = (name for size in range(1, 6) for name in itertools.product("ab", repeat=size))
    return {name for name in names if regex.fullmatch("." + ".".join(name))}


def test_a_pattern_takes_a_right_on_some_topic_that_it_can_match(conn, user):
    short = [".".join(words) for n in (1, 2) for words in itertools.product("ab*#", repeat=n)]
    patterns = [*short, "a.#.b", "*.b.#", "#.a.*"]
    for granted, wanted in itertools.product(patterns, patterns):
        if "*" in wanted or "#" in wanted:
            expected = bool(names_of(granted) & names_of(wanted))
            allowed = is_allowed(conn, user, [granted], "subscribe(%s)", wanted)
            assert allowed == expected, (granted, wanted)


def test_a_right_on_what_cannot_be_a_topic_does_not_count(conn, user):
    conn.execute("SELECT jmsq.create_queue('shop.work')")
    for grants, pattern in [
        (["svc.#"], "shop.#"),
        (["svc.a"], "#"),
        (["svc.a", "shop.work", "#.DLQ"], "shop.#"),
    ]:
        assert not is_allowed(conn, user, grants, "subscribe(%s, 'svc.a')", pattern)
    assert is_allowed(conn, user, ["svc.a", "shop.new"], "subscribe('shop.#', 'svc.a')")
    with raises_sqlstate("JQ001", "can match no topic"):
        conn.execute("SELECT jmsq.subscribe('#.DLQ', 'dead')")


def test_no_receive_gets_a_message_that_commits_with_a_revoke(conn, user):
    """The receives run inside the server, so that one is under way at each commit."""
    role = user.info.user
    spin = """DO $$ BEGIN
                  LOOP
                      PERFORM FROM jmsq.receive('q');
                      IF FOUND THEN RAISE 'got it'; END IF;
                  END LOOP;
              END $$"""
    is_spinning = "SELECT state = 'active' FROM pg_stat_activity WHERE pid = %s"
    for _ in range(100):
        conn.execute("SELECT jmsq.grant('q', %s, 'receive')", [role])
        consumer = in_background(rows, user, spin)
        while not scalar(conn, is_spinning, [user.info.backend_pid]) and not consumer.done():
            pass
        conn.execute("SELECT jmsq.revoke('q', %s, 'receive'), jmsq.send('q', 'secret')", [role])
        with raises_sqlstate("42501"):
            consumer.result(60)
        conn.execute("SELECT jmsq.purge('q')")


def test_a_revoke_that_finds_no_grant_names_those_that_stay(connect, make_role):
    team = make_role()
    role = make_role(options=f"IN ROLE {team}")
    for grants, revoked, remaining in [
        ([("pay.#", role)], "pay.cards", ("pay.#", role)),
        ([("pay.cards", role)], "#", ("pay.cards", role)),
        ([("pay.*", team)], "pay.cards", ("pay.*", team)),
        ([("pay.cards", "public")], "pay.cards", ("pay.cards", "public")),
        ([("#", role), ("pay.cards", role)], "#", None),
        ([("mail", role)], "pay.#", None),
    ]:
        conn, hints = connect(), []
        conn.add_notice_handler(lambda notice, hints=hints: hints.append(notice.message_hint))
        with conn.transaction(force_rollback=True):
            for grant in grants:
                conn.execute("SELECT jmsq.grant(%s, %s, 'receive')", grant)
            conn.execute("SELECT jmsq.revoke(%s, %s, 'send')", [revoked, role])
            conn.execute("SELECT jmsq.revoke(%s, %s, 'all')", [revoked, role])
        calls = [hint[hint.index("jmsq.revoke"):] for hint in hints]
        assert calls == (["jmsq.revoke('%s', '%s', 'receive')." % remaining] if remaining else [])
