-- Tenants.

CREATE OR REPLACE FUNCTION jmsq.configure_tenant(
    destination text, tenant text, max_in_flight int = NULL, rate int = NULL)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_configure_tenant';
COMMENT ON FUNCTION jmsq.configure_tenant IS
    'Gives one tenant limits of its own: 0 is none, and NULL follows the queue''s.';

CREATE OR REPLACE FUNCTION jmsq.tenants(destination text)
    RETURNS TABLE (
        tenant text, ready bigint, delayed bigint, in_flight bigint, oldest_ready_age interval)
    ROWS 100 COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_tenants';
COMMENT ON FUNCTION jmsq.tenants IS 'Counts what each tenant has in a queue.';
