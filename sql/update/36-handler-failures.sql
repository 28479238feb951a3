-- A handler's last failure moves into its row.  The rewrite gives each row the room for it.

ALTER TABLE jmsq.handler ADD failure bytea NOT NULL DEFAULT decode(repeat('00', 1024), 'hex');
CREATE FUNCTION jmsq._old_failure(handler_id bigint) RETURNS bytea STABLE RETURN coalesce(
    (SELECT substr(convert_to(error, getdatabaseencoding()), 1, 1007) FROM jmsq.handler_error
      WHERE handler = handler_id ORDER BY failed_at DESC LIMIT 1), '');
ALTER TABLE jmsq.handler
    ALTER failure TYPE bytea USING overlay(failure PLACING jmsq._old_failure(row_id) FROM 1),
    ALTER failure SET STORAGE PLAIN;
DROP FUNCTION jmsq._old_failure;

TRUNCATE jmsq.handler_error;
COMMENT ON TABLE jmsq.handler_error IS 'Internal: empty; a dump of 1.1 may grant rights on it.';
