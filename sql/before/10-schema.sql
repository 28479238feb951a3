/*
 * Whoever can put things in the schema can have a superuser run them: a function that fits a call
 * better than jmsq's own, or a table in place of one of jmsq's.  So this comes before the
 * schema's objects are used.
 *
 * A dump of 1.0 can give the schema to an ordinary role, and nobody can step in before its CREATE
 * EXTENSION.  A restore is known by row_security, which it turns off.
 */
DO $$
DECLARE
    home oid := (SELECT extnamespace FROM pg_extension WHERE extname = 'jmsq');
    role_name text;
BEGIN
    IF home IS DISTINCT FROM to_regnamespace('jmsq') THEN
        RAISE 'the schema of jmsq has been renamed to %', home::regnamespace
            USING ERRCODE = 'JQ005', HINT = 'Give it the name jmsq again.';
    END IF;

    SELECT r.rolname INTO role_name
      FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner
     WHERE n.oid = home AND NOT r.rolsuper;
    IF FOUND AND current_setting('row_security')::boolean THEN
        RAISE 'schema "jmsq" belongs to role "%", which is not a superuser', role_name
            USING ERRCODE = '42501',
                  DETAIL = 'The owner of the schema could have its code run by a superuser.',
                  HINT = 'Drop or rename the schema, or run ALTER SCHEMA jmsq OWNER TO '
                         'CURRENT_USER.';
    ELSIF FOUND THEN
        ALTER SCHEMA jmsq OWNER TO CURRENT_USER;
        RAISE WARNING 'schema "jmsq" has been taken over from role "%"', role_name
            USING DETAIL = 'The owner of the schema could have its code run by a superuser.';
    END IF;
END
$$;

-- What is there already keeps its privileges: see after/20-privileges.sql.
SELECT set_config('jmsq_script.earlier_objects', coalesce(array_agg(d.objid), '{}')::text, true)
  FROM pg_depend d JOIN pg_extension e ON (d.refclassid, d.refobjid) = (e.tableoid, e.oid)
 WHERE e.extname = 'jmsq' AND d.deptype = 'e'
   AND d.classid IN ('pg_class'::regclass, 'pg_proc'::regclass);

-- A restore brings grants and functions later, so functions/guard.sql calls this again.
CREATE OR REPLACE PROCEDURE jmsq._secure_schema(any_name boolean)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    home oid := 'jmsq'::regnamespace;
    role_name text;
    stranger record;
BEGIN
    FOR role_name IN
        SELECT DISTINCT coalesce(quote_ident(r.rolname), 'PUBLIC')
          FROM pg_namespace n, aclexplode(n.nspacl) a LEFT JOIN pg_roles r ON r.oid = a.grantee
         WHERE n.oid = home AND a.privilege_type = 'CREATE' AND r.rolsuper IS NOT TRUE
    LOOP
        EXECUTE format('REVOKE CREATE ON SCHEMA jmsq FROM %s CASCADE', role_name);
        RAISE WARNING '% may no longer create objects in schema "jmsq"', role_name;
    END LOOP;

    -- A call with one argument can also be taken for a cast to a domain, which runs its checks.
    FOR stranger IN
        SELECT o.kind, o.name, o.identity
          FROM (SELECT 'ROUTINE', p.tableoid, p.oid, p.proname, p.proowner, p.oid::regprocedure::text
                  FROM pg_proc p
                 WHERE p.pronamespace = home
                UNION ALL
                SELECT 'DOMAIN', t.tableoid, t.oid, t.typname, t.typowner, t.oid::regtype::text
                  FROM pg_type t
                 WHERE t.typnamespace = home AND t.typtype = 'd'
               ) o (kind, catalog, oid, name, owner, identity)
          JOIN pg_roles r ON r.oid = o.owner
         WHERE NOT r.rolsuper AND o.name NOT LIKE 'displaced%'
           AND NOT EXISTS (SELECT FROM pg_depend d
                            WHERE (d.classid, d.objid, d.deptype) = (o.catalog, o.oid, 'e'))
           AND (any_name OR o.name LIKE '\_%' OR EXISTS (
                SELECT FROM pg_proc own JOIN pg_depend d
                         ON (d.classid, d.objid, d.deptype) = (own.tableoid, own.oid, 'e')
                 WHERE (own.pronamespace, own.proname) = (home, o.name)))
    LOOP
        EXECUTE format('ALTER %s %s RENAME TO %I',
                       stranger.kind, stranger.identity, 'displaced_' || stranger.name);
        RAISE WARNING '% has been renamed to displaced_%', stranger.identity, stranger.name
            USING DETAIL = 'It belongs to an ordinary role, and could be called instead of one of '
                           'jmsq''s functions.';
    END LOOP;
END
$$;
COMMENT ON PROCEDURE jmsq._secure_schema(boolean) IS
    'Internal: keeps ordinary roles'' code from being taken for jmsq''s.';

-- An install has no functions yet whose names could be compared.
CALL jmsq._secure_schema(current_setting('jmsq_script.earlier_objects') = '{}');
