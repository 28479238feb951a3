-- Findings about the worker and the clock.

CREATE OR REPLACE FUNCTION jmsq._worker_can_start()
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_worker_can_start';
COMMENT ON FUNCTION jmsq._worker_can_start IS 'Internal: whether the worker has found a slot.';

CREATE OR REPLACE FUNCTION jmsq._clock_lead() RETURNS interval
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_clock_lead';
COMMENT ON FUNCTION jmsq._clock_lead IS 'Internal: how far the system''s clock has stepped back.';

CREATE OR REPLACE FUNCTION jmsq._health_server()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT jmsq._worker_can_start() THEN
        RETURN QUERY VALUES (
            'error', 'worker',
            'The background worker cannot start, so listeners are not notified, and expired '
            'messages and dead letters are not moved.',
            'Raise max_worker_processes and restart. Until then, call jmsq.maintain() regularly.');
    END IF;
    IF jmsq._clock_lead() > interval '1 s' THEN
        RETURN QUERY VALUES (
            'warning', 'clock',
            format('The system clock has stepped back. Leases, delays and expiry stand still for '
                   'another %s.', date_trunc('second', jmsq._clock_lead())),
            'Wait, or set the clock forward if it is wrong. jmsq.reclaim ends a lease at once.');
    END IF;
END
$$;
COMMENT ON FUNCTION jmsq._health_server IS 'Internal: findings about the worker and the clock.';
