-- Findings about handlers, and about what stops all jobs.

CREATE OR REPLACE FUNCTION jmsq._jobs_obstacle()
    RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_jobs_obstacle';
COMMENT ON FUNCTION jmsq._jobs_obstacle IS 'Internal: what keeps schedules or handlers from running.';

CREATE OR REPLACE FUNCTION jmsq._health_handlers()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT f.severity, f.subject, f.problem, f.remedy
      FROM (VALUES
           ('subscriber', 'info', 'replication',
            'This database is a logical subscriber of jmsq''s tables. Nothing expires or becomes a '
            'dead letter here, and no schedule or handler runs.',
            'To take over from the publisher, drop the subscription.'),
           ('switched off', 'warning', 'jobs',
            'Schedules and handlers do not run, because jmsq.run_jobs is off.',
            'Unless this is a copy that should stay idle, set jmsq.run_jobs to on.'),
           ('copied', 'warning', 'jobs',
            'This database was made from a template. The schedules and handlers that came with it '
            'do not run.',
            format('To run them all, run ALTER DATABASE %I SET jmsq.run_jobs = on. To run one, call '
                   'jmsq.schedule or jmsq.handle for it again.', current_database())),
           ('restoring', 'warning', 'jobs',
            'Schedules and handlers do not run while the connection that restored them is open.',
            'Let the restore finish. If it has, close that connection or run DISCARD ALL in it.'),
           ('no slot', 'error', 'handlers',
            'Messages wait for their handlers, because no background process can start.',
            'Raise max_worker_processes and restart. If jmsq.max_handler_workers is 0, raise that.')
           ) f (obstacle, severity, subject, problem, remedy)
     WHERE f.obstacle = (SELECT jmsq._jobs_obstacle());

    RETURN QUERY
    SELECT 'error', h.destination,
           coalesce('Its handler has stopped. ' || h.problem,
                    concat('Its handler fails before it gets a message. ', h.last_failure)),
           coalesce('Run jmsq.adopt(' || quote_literal(m.role) || ') to take it over.', h.remedy,
                    'Mend the cause, which may be a setting of its owner or database.')
      FROM jmsq._handlers() h
      LEFT JOIN jmsq._missing_roles() m ON m.kind = 'handler' AND m.name = h.destination
     WHERE h.problem IS NOT NULL OR h.cannot_receive
     ORDER BY h.destination;
END
$$;
COMMENT ON FUNCTION jmsq._health_handlers IS 'Internal: findings about handlers.';
