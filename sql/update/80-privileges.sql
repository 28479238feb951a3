/*
 * Earlier scripts let ALTER DEFAULT PRIVILEGES apply to the tables.  Whoever may write them can
 * delete any message and give itself any right, so that is taken back.  So is MAINTAIN, by which
 * a role could lock them.  A right to read may be meant, as for backups.  It stays, and health()
 * names it.
 */
DO $$
DECLARE
    relations oid[] := ARRAY(
        SELECT oid FROM pg_class
         WHERE relkind IN ('r', 'S')
           AND oid = ANY (current_setting('jmsq_script.earlier_objects')::oid[]));
    writer record;
    revocation text;
BEGIN
    FOR writer IN
        SELECT w.name, array_agg(DISTINCT format('REVOKE %s ON %s FROM %s CASCADE', a.privilege_type,
                                                 c.oid::regclass, w.name)) AS revocations
          FROM pg_class c,
               LATERAL (SELECT c.relacl
                        UNION ALL
                        SELECT attacl FROM pg_attribute WHERE attrelid = c.oid) l (acl),
               aclexplode(l.acl) a,
               coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC') w (name)
         WHERE c.oid = ANY (relations) AND a.grantee <> c.relowner
           AND a.privilege_type <> 'SELECT'
         GROUP BY w.name
    LOOP
        FOREACH revocation IN ARRAY writer.revocations LOOP
            EXECUTE revocation;
        END LOOP;
        RAISE WARNING '% may no longer write to the tables of jmsq', writer.name
            USING HINT = 'Give a role rights with jmsq.grant.';
    END LOOP;

    -- CASCADE does not reach what such a role has passed on for single columns.
    UPDATE pg_attribute
       SET attacl = (SELECT array_agg(makeaclitem(a.grantee, a.grantor, 'SELECT', a.is_grantable))
                       FROM aclexplode(attacl) a
                      WHERE a.privilege_type = 'SELECT')
     WHERE attrelid = ANY (relations) AND attacl IS NOT NULL;

    -- A dump holds what differs from the initial privileges, and a REVOKE here has set those anew.
    UPDATE pg_init_privs p
       SET initprivs = acldefault(CASE c.relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", c.relowner)
                       || makeaclitem('pg_database_owner'::regrole, c.relowner, 'SELECT', false)
      FROM pg_class c
     WHERE c.oid = ANY (relations) AND (p.classoid, p.objoid, p.objsubid) = (c.tableoid, c.oid, 0);

    -- Likewise after a right to create was taken back.
    UPDATE pg_init_privs p
       SET initprivs = acldefault('n', n.nspowner) || makeaclitem(0, n.nspowner, 'USAGE', false)
      FROM pg_namespace n
     WHERE n.nspname = 'jmsq' AND (p.classoid, p.objoid) = (n.tableoid, n.oid);
END
$$;
