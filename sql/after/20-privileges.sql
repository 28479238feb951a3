/*
 * Privileges on what this script has made.  Functions check their callers' rights themselves, and
 * views show only what the current user may see, so both are open to all.
 *
 * Earlier objects are left alone.  A GRANT here would also record an administrator's privileges as
 * the extension's own, which pg_dump leaves out.
 */
DROP PROCEDURE jmsq._adopt_table;

DO $$
DECLARE
    earlier oid[] := current_setting('jmsq_script.earlier_objects');
    o record;
    grantee text;
BEGIN
    IF earlier = '{}' THEN
        GRANT USAGE ON SCHEMA jmsq TO PUBLIC;
    END IF;

    FOR o IN
        SELECT m.*
          FROM (SELECT c.tableoid, c.oid, 'TABLE ' || c.oid::regclass, c.relowner, c.relacl,
                       -- The database's owner has every right in any case, and runs pg_dump.
                       CASE c.relkind WHEN 'v' THEN 'PUBLIC' ELSE 'pg_database_owner' END, 'SELECT'
                  FROM pg_class c
                 WHERE c.relkind IN ('r', 'v', 'S')
                UNION ALL
                SELECT p.tableoid, p.oid, 'ROUTINE ' || p.oid::regprocedure, p.proowner, p.proacl,
                       CASE WHEN p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
                            THEN 'PUBLIC' END, 'EXECUTE'
                  FROM pg_proc p
               ) m (catalog, oid, name, owner, acl, grantee, privilege)
          JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (m.catalog, m.oid, 'e')
          JOIN pg_extension e ON e.oid = d.refobjid
         WHERE e.extname = 'jmsq' AND m.oid <> ALL (earlier)
    LOOP
        -- ALTER DEFAULT PRIVILEGES is meant for the application's objects.
        FOR grantee IN
            SELECT a.grantee::regrole::text FROM aclexplode(o.acl) a
             WHERE a.grantee NOT IN (0, o.owner)
            UNION
            SELECT 'PUBLIC'
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', o.name, grantee);
        END LOOP;
        IF o.grantee IS NOT NULL THEN
            EXECUTE format('GRANT %s ON %s TO %s', o.privilege, o.name, o.grantee);
        END IF;
    END LOOP;
END
$$;
