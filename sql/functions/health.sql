-- Each subject has a function of its own, which shows only what the current user may see.

CREATE OR REPLACE FUNCTION jmsq.health()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    ROWS 10 LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    threshold interval;
BEGIN
    -- This call also checks the caller's rights, and loads the setting below.
    RETURN QUERY SELECT * FROM jmsq._health_server();
    threshold := current_setting('jmsq.health_threshold_ms')::int * interval '1 ms';

    RETURN QUERY SELECT * FROM jmsq._health_disk();
    RETURN QUERY SELECT * FROM jmsq._health_roles();
    RETURN QUERY SELECT * FROM jmsq._health_schedules();
    RETURN QUERY SELECT * FROM jmsq._health_handlers();
    RETURN QUERY SELECT * FROM jmsq._health_queues(threshold);
    RETURN QUERY SELECT * FROM jmsq._health_privileges();
    RETURN QUERY SELECT * FROM jmsq._health_barriers(threshold);
    RETURN QUERY SELECT * FROM jmsq._health_routing();
    RETURN QUERY SELECT * FROM jmsq._health_vacuum(threshold);
END
$$;
COMMENT ON FUNCTION jmsq.health IS 'Lists what needs attention, each finding with its remedy.';
