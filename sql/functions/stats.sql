-- Counts, latencies, and what holds each queue back.

-- A condition on the name is applied before the lateral call, so only those queues are read.
CREATE OR REPLACE VIEW jmsq.stats AS
    SELECT d.name, s.ready, s.delayed, s.in_flight, s.oldest_ready_age, s.waiting_consumers,
           s.sent, s.delivered, s.acknowledged, s.redelivered, s.expired, s.dead_lettered,
           s.unrouted
      FROM jmsq._destinations(true) d, LATERAL jmsq._status(d.name) s;
COMMENT ON VIEW jmsq.stats IS 'What each destination holds now, and its totals since server start.';

CREATE OR REPLACE FUNCTION jmsq._deliveries(name text)
    RETURNS TABLE (delivered bigint, total_wait_ms float8, settled bigint, total_work_ms float8,
                   recent int, recently_failed int, last_failure_age interval)
    ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_deliveries';
COMMENT ON FUNCTION jmsq._deliveries IS 'Internal: how long one queue''s deliveries took, and how they ended.';

CREATE OR REPLACE VIEW jmsq.latency AS
    SELECT d.name, t.delivered, t.total_wait_ms, t.settled, t.total_work_ms
      FROM jmsq._destinations(true) d, LATERAL jmsq._deliveries(d.name) t;
COMMENT ON VIEW jmsq.latency IS
    'Each queue''s total time from due to delivery, and from delivery to settlement.';

CREATE OR REPLACE FUNCTION jmsq._main_obstacle(name text)
    RETURNS text STABLE COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_main_obstacle';
COMMENT ON FUNCTION jmsq._main_obstacle IS 'Internal: what most ready messages of a queue wait for.';

CREATE OR REPLACE FUNCTION jmsq._flow_of(name text)
    RETURNS TABLE (max_in_flight int, rate_per_second float8, tenants bigint,
                   largest_tenant_ready bigint, retention_ms bigint)
    ROWS 1 COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_flow';
COMMENT ON FUNCTION jmsq._flow_of IS 'Internal: the limits, tenants and retention of one destination.';

CREATE OR REPLACE VIEW jmsq.flow AS
    SELECT d.name, jmsq._main_obstacle(d.name) AS obstacle, f.*
      FROM jmsq._destinations(true) d, LATERAL jmsq._flow_of(d.name) f;
COMMENT ON VIEW jmsq.flow IS 'What holds each queue back, and its limits, tenants and retention.';
