-- Findings about schedules.

CREATE OR REPLACE FUNCTION jmsq._health_schedules()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT f.severity, 'schedule ' || s.name, f.problem, f.remedy
      FROM jmsq._schedules() s JOIN jmsq._schedule_states() t USING (name)
      LEFT JOIN jmsq._missing_roles() m ON m.kind = 'schedule' AND m.name = s.name, LATERAL (VALUES
           (s.owner IS NULL, 'error',
            'The role that made this schedule no longer exists, so it sends nothing.',
            coalesce('Run jmsq.adopt(' || quote_literal(m.role) || ') to take it over.',
                     format('Call jmsq.schedule again as a role with all rights on %L, or run '
                            'jmsq.unschedule(%L).', s.destination, s.name))),
           (s.owner IS NOT NULL AND s.last_error IS NOT NULL, 'error',
            format('It cannot send to %L: %s.', s.destination, s.last_error),
            format('Mend the cause, and it goes on by itself. Or run jmsq.unschedule(%L).', s.name)),
           (t.ambiguity IS NOT NULL, 'warning',
            format('It keeps its times, but may not run when it was meant to: %s.', t.ambiguity),
            concat_ws(' ', 'Call jmsq.schedule again.', t.plain_spelling)),
           (t.state = 'active' AND s.next_at < clock_timestamp() - interval '1 min', 'warning',
            format('It has been due for %s.', date_trunc('second', clock_timestamp() - s.next_at)),
            'Check that jmsq.run_jobs is on, that the worker runs, and that no open transaction '
            'is changing the schedule.')
           ) f (applies, severity, problem, remedy)
     WHERE f.applies
     ORDER BY s.name;
END
$$;
COMMENT ON FUNCTION jmsq._health_schedules IS 'Internal: findings about schedules.';
