-- Findings about roles that a restore did not find.

CREATE OR REPLACE FUNCTION jmsq._missing_roles()
    RETURNS TABLE (role text, kind text, name text)
    ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_missing_roles';
COMMENT ON FUNCTION jmsq._missing_roles IS 'Internal: what belongs to roles that are missing.';

CREATE OR REPLACE FUNCTION jmsq._health_roles()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT CASE WHEN bool_or(m.kind IN ('schedule', 'handler')) THEN 'error' ELSE 'warning' END,
           'role ' || m.role,
           format('The restore did not find this role. Its subscriptions collect, but its grants, '
                  'schedules and handlers wait. It has %s%s.',
                  array_to_string((array_agg(format('%s %L', m.kind, m.name)
                                             ORDER BY m.kind DESC, m.name))[:10], ', '),
                  CASE WHEN count(*) > 10 THEN format(' and %s more', count(*) - 10) END),
           format('Run jmsq.adopt(%1$L) to take them over. Or create the role, and run '
                  'jmsq.adopt(%1$L, %1$L).', m.role)
      FROM jmsq._missing_roles() m
     GROUP BY m.role
     ORDER BY m.role;
END
$$;
COMMENT ON FUNCTION jmsq._health_roles IS 'Internal: findings about missing roles.';
