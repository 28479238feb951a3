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

CREATE OR REPLACE FUNCTION jmsq.pause_tenant(destination text, tenant text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_pause_tenant';
COMMENT ON FUNCTION jmsq.pause_tenant IS 'Stops the deliveries of one tenant; its messages wait.';

CREATE OR REPLACE FUNCTION jmsq.resume_tenant(destination text, tenant text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_resume_tenant';
COMMENT ON FUNCTION jmsq.resume_tenant IS 'Lets a paused tenant''s messages go out again.';

CREATE OR REPLACE FUNCTION jmsq._tenant_settings()
    RETURNS TABLE (destination text, tenant text, max_in_flight int, rate int, paused boolean)
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_tenant_settings';
COMMENT ON FUNCTION jmsq._tenant_settings IS 'Internal: the rows of jmsq.tenant_settings.';

CREATE OR REPLACE VIEW jmsq.tenant_settings AS
    SELECT destination, tenant, max_in_flight, rate, paused FROM jmsq._tenant_settings();
COMMENT ON VIEW jmsq.tenant_settings IS 'The tenants that are paused or have limits of their own.';
