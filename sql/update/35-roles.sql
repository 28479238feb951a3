-- Roles that a restore may lack.

ALTER TABLE jmsq.creator ALTER role TYPE jmsq.stored_role, ADD name text, ADD reach text;
ALTER TABLE jmsq.creator_unlogged ALTER role TYPE jmsq.stored_role, ADD name text, ADD reach text;

-- These had no TOAST table to take the settings.
ALTER TABLE jmsq.creator SET (
    toast.autovacuum_vacuum_threshold = 1000, toast.autovacuum_vacuum_scale_factor = 0.02,
    toast.autovacuum_vacuum_cost_delay = 0, toast.vacuum_truncate = off);
ALTER TABLE jmsq.creator_unlogged SET (
    toast.autovacuum_vacuum_threshold = 1000, toast.autovacuum_vacuum_scale_factor = 0.02,
    toast.autovacuum_vacuum_cost_delay = 0, toast.vacuum_truncate = off);

ALTER TABLE jmsq.permission ALTER role TYPE jmsq.stored_role;
ALTER TABLE jmsq.stored_schedule ALTER owner TYPE jmsq.stored_role;
ALTER TABLE jmsq.handler ADD function_role jmsq.sender;
ALTER TABLE jmsq.handler ALTER owner TYPE jmsq.stored_role,
    ALTER function_role TYPE jmsq.sender USING quote_ident(function_owner)::jmsq.sender;

ALTER TABLE jmsq.stored_message ADD sender jmsq.sender;
ALTER TABLE jmsq.stored_message_unlogged ADD sender jmsq.sender;
ALTER TABLE jmsq.event ADD sender jmsq.sender;
ALTER TABLE jmsq.event_unlogged ADD sender jmsq.sender;

SELECT pg_extension_config_dump('jmsq.creator', '');
SELECT pg_extension_config_dump('jmsq.permission', 'WHERE role::pg_catalog.text <> ''0''');
SELECT pg_extension_config_dump('jmsq.stored_schedule', '');
SELECT pg_extension_config_dump('jmsq.handler', '');
