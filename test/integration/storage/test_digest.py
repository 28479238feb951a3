"""Digests are stored, so a change to one would strand the rows of every existing database.

The literals are OpenSSL's. Its key is the seed in little-endian order and then eight zero bytes,
and its output is read as a signed little-endian number:

    printf %s TEXT | openssl mac -macopt hexkey:KEY -macopt size:8 SIPHASH
"""

import pytest

from helpers.support import rows, scalar

QUEUE = 2749076060806812160  # "café.orders" in UTF-8 with the seed 0, less its low four bits
GROUP = 1282624256372553874  # "account-7" with the seed QUEUE
CORRELATION = 3117484975909699470  # "request1", likewise
DEDUPE = -6411505708975769291  # "clé", likewise
TOPIC_ROUTE = -1712246847986566989  # "prices" with the seed 0
PATTERN_ROUTE = -5460157703503863166  # "eur", seeded by "prices" with the seed 1
GRANT = -684308042810170987  # "prices.#" with the seed 2


@pytest.mark.parametrize("encoding", ["UTF8", "LATIN1"])
def test_stored_keys_are_siphash_2_4_of_utf8(connect, make_database, encoding):
    conn = connect(make_database(f"ENCODING {encoding} TEMPLATE template0"), client_encoding="UTF8")
    conn.execute(
        """SELECT jmsq.send('café.orders', 'x', priority => 7, group_id => 'account-7',
                            correlation_id => 'request1', dedupe_key => 'clé');
           SELECT jmsq.subscribe('prices', 'plain'), jmsq.subscribe('prices.*.eur', 'wild');
           SELECT jmsq.grant('prices.#', 'public', 'receive')"""
    )
    assert scalar(conn, "SELECT key FROM jmsq.destination WHERE name = 'café.orders'") == QUEUE
    assert rows(conn, "SELECT lane, group_key, correlation_key FROM jmsq.stored_message") == [
        (QUEUE + 9 - 7, GROUP, CORRELATION)
    ]
    assert rows(conn, "SELECT key, queue FROM jmsq.dedupe") == [(DEDUPE, QUEUE)]
    routes = "SELECT name, route FROM jmsq.destination WHERE route IS NOT NULL ORDER BY name"
    assert rows(conn, routes) == [("plain", TOPIC_ROUTE), ("wild", PATTERN_ROUTE)]
    assert scalar(conn, "SELECT key FROM jmsq.permission") == GRANT
