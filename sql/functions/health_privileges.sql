-- Findings about roles that can get at the tables, and so past jmsq's own rights.

CREATE OR REPLACE FUNCTION jmsq._health_privileges()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT CASE WHEN every(a.privilege_type = 'SELECT') THEN 'warning' ELSE 'error' END,
           'privileges',
           format('%s can %s the tables of jmsq, whatever jmsq.grant has given it.', g.name,
                  CASE WHEN every(a.privilege_type = 'SELECT') THEN 'read' ELSE 'change' END),
           format('Run REVOKE ALL ON %s FROM %s CASCADE. A role for backups can have '
                  'pg_read_all_data instead.',
                  string_agg(DISTINCT c.oid::regclass::text, ', '), g.name)
      FROM pg_extension e
      JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
      JOIN pg_class c ON (c.tableoid, c.oid) = (d.classid, d.objid),
           LATERAL (SELECT c.relacl
                    UNION ALL
                    SELECT attacl FROM pg_attribute WHERE attrelid = c.oid) l (acl),
           aclexplode(l.acl) a LEFT JOIN pg_roles r ON r.oid = a.grantee,
           coalesce(quote_ident(r.rolname), 'PUBLIC') g (name)
     WHERE e.extname = 'jmsq' AND c.relkind IN ('r', 'S') AND r.rolsuper IS NOT TRUE
       AND a.privilege_type <> 'MAINTAIN'
       AND (g.name, a.privilege_type) <> ('pg_database_owner', 'SELECT')
     GROUP BY g.name
     ORDER BY g.name;
END
$$;
COMMENT ON FUNCTION jmsq._health_privileges IS 'Internal: findings about privileges on the tables.';
