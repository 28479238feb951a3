"""Checks that jmsq's tables are sound, for the end of a long run."""

from helpers.support import Cluster, Connection, column, rows, scalar

RELATIONS = """SELECT oid::regclass::text FROM pg_class
                WHERE relnamespace = 'jmsq'::regnamespace AND relkind = %s"""

# Bodies that no message has. Messages that have no body make a browse fail.
ORPHANS = "SELECT id FROM jmsq.stored_body EXCEPT SELECT id FROM jmsq.stored_message"


def check_relations(conn: Connection) -> None:
    """Run amcheck on every table and index, and look for rows that share a primary key."""
    conn.execute("CREATE EXTENSION IF NOT EXISTS amcheck")
    tables, indexes = column(conn, RELATIONS, ["r"]), column(conn, RELATIONS, ["i"])
    assert tables and indexes
    for table in tables:
        assert rows(conn, "SELECT * FROM verify_heapam(%s, check_toast => true)", [table]) == []
    for index in indexes:
        conn.execute("SELECT bt_index_parent_check(%s::regclass, true, true)", [index])
    for table in ("stored_message", "stored_message_unlogged"):
        twins = f"SELECT id FROM jmsq.{table} GROUP BY lane, due, id HAVING count(*) > 1"
        assert column(conn, twins) == []


def messages(conn: Connection) -> list[tuple[str, int, str]]:
    """For each destination, the number and a digest of its persistent messages."""
    return rows(
        conn,
        """SELECT s.name, count(*),
                  md5(string_agg(md5((id, body, priority, properties, delivery_count)::text), ''
                                 ORDER BY id, properties::text))
             FROM jmsq.destinations s, jmsq.browse(s.name, state => 'all') m
            WHERE s.kind <> 'topic' AND m.persistent
            GROUP BY s.name ORDER BY s.name""",
    )


def check_restore(cluster: Cluster, database: str) -> None:
    """A dump of jmsq's data restores with no error, and gives the same messages and settings."""
    dump, copy = cluster.directory / f"{database}.dump", f"{database}_restored"
    cluster.run("pg_dump", "-Fc", "-Z0", "--exclude-table-data=public.*", "-f", dump, database)
    cluster.sql(f"CREATE DATABASE {copy}")
    cluster.run("pg_restore", "--exit-on-error", "--dbname", copy, dump)
    dump.unlink()

    settings = "SELECT * FROM jmsq.settings ORDER BY 1, 2"
    bodies = "SELECT count(*) FROM jmsq.stored_body"
    with cluster.connect(database) as original, cluster.connect(copy) as restored:
        assert messages(restored) == messages(original) != []
        assert rows(restored, settings) == rows(original, settings)
        assert scalar(restored, bodies) == scalar(original, bodies)
    cluster.sql(f"DROP DATABASE {copy} WITH (FORCE)")
