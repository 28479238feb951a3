-- Findings about barriers.

CREATE OR REPLACE FUNCTION jmsq._troubled_barriers(before timestamptz) RETURNS TABLE (name text)
    ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_troubled_barriers';
COMMENT ON FUNCTION jmsq._troubled_barriers IS 'Internal: some barriers that stay open, or cannot send.';

CREATE OR REPLACE FUNCTION jmsq._health_barriers(threshold interval)
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT f.severity, 'barrier ' || t.name, f.problem, f.remedy
      FROM jmsq._troubled_barriers(clock_timestamp() - threshold) t, jmsq._barrier(t.name) b, LATERAL (VALUES
           (b.state = 'closed' AND b.pending = 0, 'error',
            format('Its follow-up cannot be sent: %s.', b.last_error),
            format('Mend the cause, and it is sent by itself. As a last resort, '
                   'jmsq.drop_barrier(%L) deletes the follow-up.', t.name)),
           (b.state = 'open', 'warning',
            format('It has been open for %s, and sends nothing until it is closed. Pending members: %s.',
                   date_trunc('second', clock_timestamp() - b.created_at), b.pending),
            format('Have its sender call jmsq.close_barrier, or run jmsq.drop_barrier(%L).', t.name))
           ) f (applies, severity, problem, remedy)
     WHERE f.applies
     ORDER BY t.name
$$;
COMMENT ON FUNCTION jmsq._health_barriers IS 'Internal: findings about barriers.';
