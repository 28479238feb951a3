-- Event triggers cannot be replaced, so an update makes them anew.

DROP EVENT TRIGGER IF EXISTS jmsq_guard_definitions;
DROP EVENT TRIGGER IF EXISTS jmsq_guard_triggers;
DROP EVENT TRIGGER IF EXISTS jmsq_guard_owners;

CREATE EVENT TRIGGER jmsq_guard_definitions ON ddl_command_end
    WHEN TAG IN ('CREATE TRIGGER', 'ALTER TRIGGER', 'CREATE RULE', 'CREATE TABLE', 'ALTER TABLE',
                 'CREATE FOREIGN TABLE', 'ALTER FOREIGN TABLE', 'ALTER INDEX', 'ALTER SEQUENCE',
                 'ALTER VIEW', 'CREATE SCHEMA', 'ALTER SCHEMA', 'ALTER CONVERSION',
                 'GRANT', 'ALTER FUNCTION', 'ALTER PROCEDURE', 'ALTER AGGREGATE', 'ALTER DOMAIN')
    EXECUTE FUNCTION jmsq._guard_definitions();
CREATE EVENT TRIGGER jmsq_guard_triggers ON sql_drop WHEN TAG IN ('DROP TRIGGER')
    EXECUTE FUNCTION jmsq._guard_triggers();
ALTER EVENT TRIGGER jmsq_guard_definitions ENABLE ALWAYS;
ALTER EVENT TRIGGER jmsq_guard_triggers ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER jmsq_guard_definitions IS 'Refuses DDL that would harm jmsq''s tables.';
COMMENT ON EVENT TRIGGER jmsq_guard_triggers IS 'Refuses to drop the triggers on jmsq''s tables.';

CREATE EVENT TRIGGER jmsq_guard_owners ON ddl_command_start WHEN TAG IN ('DROP OWNED')
    EXECUTE FUNCTION jmsq._guard_owners();
ALTER EVENT TRIGGER jmsq_guard_owners ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER jmsq_guard_owners IS
    'Refuses DROP OWNED for a role that has subscriptions, schedules or handlers.';
