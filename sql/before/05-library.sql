-- The schema may have functions of somebody else's in it.
SET LOCAL search_path = pg_catalog, pg_temp;

/*
 * Checks that this connection's library is new enough.  In an update, it also locks all tables and
 * views, and has connections with an earlier library ended at commit: see src/api/updating.c.
 *
 * The schema has not been checked yet, but no other function can fit the call as well as this one.
 */
DO $$
BEGIN
    CREATE FUNCTION @extschema@._begin_script(version text, relations oid[]) RETURNS void
        STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_begin_script';
EXCEPTION WHEN undefined_function THEN
    RAISE 'this connection has loaded the library of an earlier jmsq'
        USING ERRCODE = 'JQ005',
              HINT = 'Run the command in a new connection. If jmsq is in '
                     'shared_preload_libraries, restart the server first.';
END
$$;

SELECT @extschema@._begin_script('1.2'::text, ARRAY(
    SELECT c.oid
      FROM pg_class c
      JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e')
      JOIN pg_extension e ON e.oid = d.refobjid
     WHERE e.extname = 'jmsq' AND c.relkind IN ('r', 'v')
     ORDER BY c.relname <> 'stored_message', c.oid));
DROP FUNCTION @extschema@._begin_script(text, oid[]);
