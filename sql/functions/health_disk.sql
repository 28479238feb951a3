-- What jmsq.health() says of a full disk.

CREATE OR REPLACE FUNCTION jmsq._write_failure()
    RETURNS TABLE (relation regclass, failed_at timestamptz)
    ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_write_failure';
COMMENT ON FUNCTION jmsq._write_failure IS 'Internal: the table that rows could last not be added to.';

CREATE OR REPLACE FUNCTION jmsq._health_disk()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT 'error', 'disk',
           format('No rows could be added to %s at %s: its disk is full or failing, as the '
                  'server''s log says. Sends fail, and so does settling where history is kept. '
                  'That costs no message an attempt.', f.relation, date_trunc('second', f.failed_at)),
           format('Add space to that disk. Or make a tablespace on another, and run ALTER TABLE %s '
                  'SET TABLESPACE with its name.', f.relation)
      FROM jmsq._write_failure() f
     WHERE f.failed_at > clock_timestamp() - interval '5 min';
END
$$;
COMMENT ON FUNCTION jmsq._health_disk IS 'Internal: findings about the disk.';
