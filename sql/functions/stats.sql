-- Counts, and what holds each queue back.

-- A condition on the name is applied before the lateral call, so only those queues are read.
CREATE OR REPLACE VIEW jmsq.stats AS
    SELECT d.name, s.ready, s.delayed, s.in_flight, s.oldest_ready_age, s.waiting_consumers,
           s.sent, s.delivered, s.acknowledged, s.redelivered, s.expired, s.dead_lettered,
           s.unrouted
      FROM jmsq._destinations(true) d, LATERAL jmsq._status(d.name) s;
COMMENT ON VIEW jmsq.stats IS 'What each destination holds now, and its totals since server start.';

CREATE OR REPLACE FUNCTION jmsq._hold_ups(name text)
    RETURNS TABLE (id bigint, ready_since timestamptz, obstacle text, cause_id bigint, cause text,
                   detail text)
    ROWS 10 COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_hold_ups';
COMMENT ON FUNCTION jmsq._hold_ups IS 'Internal: what the first ready messages of a queue wait for.';

CREATE OR REPLACE FUNCTION jmsq._flow_of(name text)
    RETURNS TABLE (max_in_flight int, rate_per_second float8, tenants bigint,
                   largest_tenant_ready bigint, retention_ms bigint)
    ROWS 1 COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_flow';
COMMENT ON FUNCTION jmsq._flow_of IS 'Internal: the limits, tenants and retention of one destination.';

CREATE OR REPLACE VIEW jmsq.flow AS
    SELECT d.name,
           (SELECT CASE WHEN every(h.obstacle IS NOT NULL)
                        THEN mode() WITHIN GROUP (ORDER BY h.obstacle) END
              FROM jmsq._hold_ups(d.name) h) AS obstacle,
           f.*
      FROM jmsq._destinations(true) d, LATERAL jmsq._flow_of(d.name) f;
COMMENT ON VIEW jmsq.flow IS 'What holds each queue back, and its limits, tenants and retention.';
