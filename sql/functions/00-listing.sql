-- What the views of several subjects are built on. They show only what the current user may see.

CREATE OR REPLACE FUNCTION jmsq._destinations(for_monitoring boolean)
    RETURNS TABLE (
        name text, kind text, temporary boolean, paused boolean, max_deliveries int,
        redelivery_delay_ms bigint, redelivery_multiplier float8, max_redelivery_delay_ms bigint,
        dead_letter_queue text, expiry_queue text, default_ttl_ms bigint, max_length bigint,
        dedupe_window_ms bigint, topic text, selector text, shared boolean, no_local boolean,
        creator text, attached_connections int)
    ROWS 100 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_destinations';
COMMENT ON FUNCTION jmsq._destinations IS 'Internal: the destinations that the views list.';

CREATE OR REPLACE FUNCTION jmsq._status(name text)
    RETURNS TABLE (
        ready bigint, delayed bigint, in_flight bigint, oldest_ready_age interval,
        waiting_consumers int, sent bigint, delivered bigint, acknowledged bigint,
        redelivered bigint, expired bigint, dead_lettered bigint, unrouted bigint,
        last_delivery_age interval, oldest_hold_age interval, oldest_holder_pid int)
    ROWS 1 COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_status';
COMMENT ON FUNCTION jmsq._status IS 'Internal: the counts of one destination.';
