-- Making, configuring and dropping destinations.

CREATE OR REPLACE FUNCTION jmsq.create_queue(name text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_create_queue';
COMMENT ON FUNCTION jmsq.create_queue IS 'Creates a queue; returns false if it was there.';

CREATE OR REPLACE FUNCTION jmsq.create_topic(name text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_create_topic';
COMMENT ON FUNCTION jmsq.create_topic IS 'Creates a topic; returns false if it was there.';

CREATE OR REPLACE FUNCTION jmsq.create_temporary_queue()
    RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_create_temporary_queue';
COMMENT ON FUNCTION jmsq.create_temporary_queue IS
    'Creates a queue that ends with this connection, and returns its name.';

CREATE OR REPLACE FUNCTION jmsq.create_temporary_topic()
    RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_create_temporary_topic';
COMMENT ON FUNCTION jmsq.create_temporary_topic IS
    'Creates a topic that ends with this connection, and returns its name.';

CREATE OR REPLACE FUNCTION jmsq.configure(
    destination text, max_deliveries int = NULL, redelivery_delay_ms bigint = NULL,
    redelivery_multiplier float8 = NULL, max_redelivery_delay_ms bigint = NULL,
    dead_letter_queue text = NULL, expiry_queue text = NULL, default_ttl_ms bigint = NULL,
    max_length bigint = NULL, dedupe_window_ms bigint = NULL,
    redelivery_jitter float8 = NULL, retention_ms bigint = NULL, last_value_property text = NULL,
    max_in_flight int = NULL, rate int = NULL, rate_period_ms bigint = NULL,
    tenant_property text = NULL, tenant_max_in_flight int = NULL, tenant_rate int = NULL)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_configure';
COMMENT ON FUNCTION jmsq.configure IS 'Changes a destination''s settings; NULL keeps one as it is.';

CREATE OR REPLACE FUNCTION jmsq.pause(destination text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_pause';
COMMENT ON FUNCTION jmsq.pause IS 'Stops delivery from a queue; sends go on.';

CREATE OR REPLACE FUNCTION jmsq.resume(destination text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_resume';
COMMENT ON FUNCTION jmsq.resume IS 'Starts delivery from a paused queue again.';

CREATE OR REPLACE FUNCTION jmsq.drop(destination text, force boolean = false)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_drop';
COMMENT ON FUNCTION jmsq.drop IS
    'Deletes a destination, which must be empty unless forced; returns false if there was none.';

CREATE OR REPLACE VIEW jmsq.destinations AS
    SELECT name, kind, max_deliveries, redelivery_delay_ms, redelivery_multiplier,
           max_redelivery_delay_ms, dead_letter_queue, expiry_queue, default_ttl_ms, max_length,
           dedupe_window_ms, paused, temporary
      FROM jmsq._destinations(false);
COMMENT ON VIEW jmsq.destinations IS 'Queues, topics and subscriptions, with their settings.';

CREATE OR REPLACE FUNCTION jmsq._settings()
    RETURNS TABLE (destination text, setting text, value text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_settings';
COMMENT ON FUNCTION jmsq._settings IS 'Internal: the rows of jmsq.settings.';

CREATE OR REPLACE VIEW jmsq.settings AS
    SELECT destination, setting, value FROM jmsq._settings();
COMMENT ON VIEW jmsq.settings IS 'Each argument of jmsq.configure, for each destination.';
