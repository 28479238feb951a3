"""The runbook's statements give the results that the page shows beneath them."""

import re

from helpers.manual import blocks
from helpers.support import scalar, wait_until

STATEMENT = re.compile(r"^(\w.*?;)\n((?:--.*?\n)*)", re.M | re.S)


def statements():
    """Each statement, with the rows that are shown for it."""
    page = blocks("docs/runbook.md")
    code = "".join(block.code for block in page if block.language == "sql" and not block.runner)
    for statement, shown in STATEMENT.findall(code):
        yield statement, [[c.strip() for c in line[2:].split("|")] for line in shown.splitlines()]


def text_rows(conn, statement):
    result = conn.execute(statement).pgresult
    return [
        [(result.get_value(row, field) or b"").decode() for field in range(result.nfields)]
        for row in range(result.ntuples)
    ]


def test_each_symptom_is_found_and_mended_as_shown(conn):
    steps = list(statements())
    assert sum(bool(shown) for _, shown in steps) >= 15
    for statement, shown in steps:
        found = text_rows(conn, statement)
        assert not shown or found == shown, statement

    # The worker's snapshot can keep the deleted rows from the first rewrite.
    size = "SELECT pg_total_relation_size('jmsq.event') + pg_table_size('jmsq.stored_message')"
    wait_until(
        lambda: conn.execute(steps[-1][0]) and scalar(conn, size) < 500_000,
        what="the last step to free the disk",
    )


def test_the_rewrite_gives_back_the_space_of_dedupe_keys(conn):
    conn.execute(
        """SELECT jmsq.configure('q', dedupe_window_ms => 1);
           SELECT count(jmsq.send('q', n, dedupe_key => n::text)) FROM generate_series(1, 2000) n"""
    )
    [rewrite] = [statement for statement, _ in statements() if statement.startswith("VACUUM FULL")]

    def is_freed():
        conn.execute("SELECT jmsq.maintain()")
        conn.execute(rewrite)
        return scalar(conn, "SELECT pg_relation_size('jmsq.dedupe')") == 0

    wait_until(is_freed, what="the keys' space to be freed")
