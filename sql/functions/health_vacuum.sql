-- Findings about what blocks vacuum.

CREATE OR REPLACE FUNCTION jmsq._health_vacuum(threshold interval)
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- How many transactions may finish after a snapshot before it is mentioned, and warned of.
    notable_age CONSTANT int := 100;
    harmful_age CONSTANT int := 100000;
BEGIN
    PERFORM pg_stat_clear_snapshot();
    RETURN QUERY
    SELECT CASE WHEN b.xids >= harmful_age OR b.since <= clock_timestamp() - threshold
                THEN 'warning' ELSE 'info' END,
           b.subject,
           format('It blocks vacuum: the rows deleted by the last %s transactions cannot be '
                  'removed, so the tables grow.', b.xids),
           b.remedy
      FROM (SELECT 'backend ' || a.pid, greatest(age(a.backend_xmin), age(a.backend_xid)),
                   a.xact_start,
                   format('End its transaction, if need be with pg_terminate_backend(%s).', a.pid)
              FROM pg_stat_activity a
             WHERE a.pid <> pg_backend_pid()
               AND (a.datname = current_database() OR a.datname IS NULL)
               AND a.backend_type IS DISTINCT FROM 'autovacuum worker'
            UNION ALL
            SELECT 'replication slot ' || r.slot_name, age(r.xmin), NULL,
                   format('Let its standby catch up, or run pg_drop_replication_slot(%L).',
                          r.slot_name)
              FROM pg_replication_slots r
            UNION ALL
            SELECT 'prepared transaction ' || p.gid, age(p.transaction), p.prepared,
                   format('Run COMMIT PREPARED %1$L or ROLLBACK PREPARED %1$L.', p.gid)
              FROM pg_prepared_xacts p
             WHERE p.database = current_database()
           ) b (subject, xids, since, remedy)
     WHERE b.xids >= notable_age
        OR (b.xids > 0 AND b.since <= clock_timestamp() - least(threshold, interval '1 s'))
     ORDER BY b.xids DESC;
END
$$;
COMMENT ON FUNCTION jmsq._health_vacuum IS 'Internal: findings about what blocks vacuum.';
