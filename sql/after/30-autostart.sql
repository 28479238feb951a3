-- See sql/functions/autostart.sql.

DROP EVENT TRIGGER IF EXISTS jmsq_before_drop;
DROP EVENT TRIGGER IF EXISTS jmsq_after_drop;

CREATE EVENT TRIGGER jmsq_before_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA') EXECUTE FUNCTION jmsq._around_drop();
CREATE EVENT TRIGGER jmsq_after_drop ON ddl_command_end
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA') EXECUTE FUNCTION jmsq._around_drop();
ALTER EVENT TRIGGER jmsq_before_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER jmsq_after_drop ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER jmsq_before_drop IS 'Takes back the settings that start jmsq''s worker.';
COMMENT ON EVENT TRIGGER jmsq_after_drop IS 'Makes those settings again, if jmsq is still there.';

CREATE FUNCTION jmsq._finish_at_commit() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_finish_at_commit';
SELECT jmsq._finish_at_commit();
DROP FUNCTION jmsq._finish_at_commit;
