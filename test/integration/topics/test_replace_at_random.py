"""Clients publish, replace and subscribe with since at random. Each backlog is then exact."""

import itertools
import random

import psycopg
import pytest

from helpers.support import SOAK, column, in_background, scalar

TOPICS = ["live.a", "live.b", "kept.a", "kept.b"]
LIVE = {"l1": "live.a", "l2": "live.*", "l3": "live.b"}
SINCE = {"k1": "kept.a", "k2": "kept.*", "k3": "*.b"}
SUBSCRIBE = "SELECT jmsq.subscribe(%s, %s, selector => %s, replace => true, since => %s)"
SELECTORS = "SELECT jsonb_object_agg(name, selector) FROM jmsq.subscriptions"
GIVING_UP = (psycopg.errors.DeadlockDetected, psycopg.errors.LockNotAvailable)

# The server now and then reports a lock's timeout as a cancel, so only a long run has them.
TIMEOUTS = [3, 0, 0] if SOAK else [0]

serial = itertools.count()


def replace(user, name):
    """Each selector is new, so it tells which subscription a publish went to. All pass all."""
    since = "-infinity" if name in SINCE else None
    user.execute(SUBSCRIBE, [(LIVE | SINCE)[name], name, f"{next(serial)} >= 0", since])


def keep(user, topic):
    user.execute("SELECT jmsq.create_topic(%s)", [topic])
    user.execute("SELECT jmsq.configure(%s, retention_ms => 86400000)", [topic])


def act(user, dice, published, depth=0):
    for _ in range(dice.randint(2, 4)):
        roll = dice.random()
        if roll < 0.4:
            topic, body = dice.choice(TOPICS), str(next(serial))
            if roll < 0.05:
                topic = f"kept.n{int(body) // 50}"
                keep(user, topic)
            user.execute("SELECT jmsq.publish(%s, %s::text)", [topic, body])
            published.append((topic, body, scalar(user, SELECTORS)))
        elif roll < 0.72:
            name = dice.choice([*LIVE, *LIVE, *SINCE])
            if dice.random() < 0.25:
                user.execute("SELECT jmsq.unsubscribe(%s)", [name])
            replace(user, name)
        elif roll < 0.75:
            user.execute("SELECT jmsq.send('wide' || n, 'x') FROM generate_series(1, 70) n")
        elif depth < 2:
            attempt(user, dice, published, depth + 1)


def attempt(user, dice, published, depth):
    before = len(published)
    user.execute(f"SAVEPOINT s{depth}; SET LOCAL lock_timeout = {dice.choice(TIMEOUTS)}")
    try:
        act(user, dice, published, depth)
        if dice.random() < 0.5:
            user.execute("SET LOCAL lock_timeout = 0")
            return
    except GIVING_UP:
        pass
    user.execute(f"ROLLBACK TO s{depth}")
    del published[before:]


def transact(user, dice):
    """Gives the publishes that it has committed."""
    published, name = [], f"'p{next(serial)}'"
    end = dice.choice(["COMMIT", "COMMIT", "COMMIT", f"PREPARE TRANSACTION {name}", "ROLLBACK"])
    try:
        user.execute("BEGIN")
        act(user, dice, published)
        user.execute(end)
    except GIVING_UP:
        user.rollback()
        return []
    if name in end:
        end = dice.choice(["COMMIT", "ROLLBACK"])
        user.execute(f"{end} PREPARED {name}")
    return published if end == "COMMIT" else []


def matches(pattern, topic):
    return all(word in ("*", other) for word, other in zip(pattern.split("."), topic.split(".")))


@pytest.mark.parametrize("seed", range(4 if SOAK else 1))
def test_each_subscription_has_what_it_is_owed_once(conn, connect, seed):
    conn.execute("SELECT jmsq.create_topic('live.a'), jmsq.create_topic('live.b')")
    keep(conn, "kept.a")
    keep(conn, "kept.b")
    conn.execute("SELECT jmsq.create_queue('wide' || n) FROM generate_series(1, 70) n")
    for name in LIVE | SINCE:
        replace(conn, name)
    users = [connect(options="-c deadlock_timeout=20ms") for _ in range(4)]
    dice, published = random.Random(seed), []

    for _ in range(250 if SOAK else 20):
        for client in [in_background(transact, u, random.Random(dice.random())) for u in users]:
            published += client.result(60)
        selectors = scalar(conn, SELECTORS)
        for name, pattern in (LIVE | SINCE).items():
            owed = [
                body
                for topic, body, seen in published
                if matches(pattern, topic)
                and (seen[name] == selectors[name] or (name in SINCE and topic.startswith("kept")))
            ]
            browse = "SELECT body FROM jmsq.browse(%s, max_messages => 100000)"
            assert sorted(column(conn, browse, [name])) == sorted(owed), name
        locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = ANY (%s)"
        assert scalar(conn, locks, [[user.info.backend_pid for user in users]]) == 0
