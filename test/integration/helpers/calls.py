"""A statement for everything in a database that goes to jmsq's library."""

from helpers.support import Connection, column

# Each required argument gets a harmless value of its type.
CALLS = """
    SELECT format('%s jmsq.%I(%s)', CASE prokind WHEN 'p' THEN 'CALL' ELSE 'SELECT' END, proname, (
           SELECT string_agg(CASE type::regtype::text
                             WHEN 'text' THEN '''q'''
                             WHEN 'anycompatible' THEN '''q''::text'
                             WHEN 'text[]' THEN '''{q}'''
                             WHEN 'anycompatiblearray' THEN '''{q}''::text[]'
                             WHEN 'bigint[]' THEN '''{1}'''
                             WHEN 'jmsq.message[]' THEN '''{}'''
                             WHEN 'boolean' THEN 'true'
                             WHEN 'regproc' THEN '''now'''
                             WHEN 'timestamp with time zone' THEN 'now()'
                             ELSE '1' END, ', ' ORDER BY place)
             FROM unnest(proargtypes) WITH ORDINALITY a (type, place)
            WHERE place <= pronargs - pronargdefaults))
      FROM pg_proc p JOIN pg_language l ON l.oid = prolang
     WHERE pronamespace = 'jmsq'::regnamespace AND (lanname = 'c' OR proname = 'health')
       AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
       AND proname <> '_check_command'
    UNION ALL
    SELECT format('TABLE jmsq.%I', viewname) FROM pg_views WHERE schemaname = 'jmsq'"""

TABLES = "SELECT format('jmsq.%I', tablename) FROM pg_tables WHERE schemaname = 'jmsq'"

# The library writes out the types for roles, and helps to plan a SELECT of messages.
COPIES = """
    SELECT format('COPY jmsq.%I (%s) TO STDOUT', relname,
                  string_agg(quote_ident(attname), ', ' ORDER BY attnum))
      FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
     WHERE relnamespace = 'jmsq'::regnamespace AND relkind = 'r' AND attnum > 0
       AND typnamespace <> relnamespace
     GROUP BY relname"""


def every_call(conn: Connection) -> list[str]:
    calls = column(conn, CALLS)
    assert len(calls) > 40
    return calls


def stored_rows(conn: Connection) -> dict[str, list[bytes]]:
    """What each table holds, read without the library."""
    tables = {}
    for statement in column(conn, COPIES):
        with conn.cursor().copy(statement) as copy:
            tables[statement] = sorted(bytes(row) for row in copy)
    return tables
