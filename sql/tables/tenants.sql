-- Tenants and rates.

CREATE TABLE jmsq.tenant_limit (
    key bigint,                     -- of the queue's key and tenant
    row_id bigint,
    queue bigint NOT NULL,
    tenant text,
    max_in_flight int,              -- NULL follows the queue's
    rate int,
    paused boolean,                 -- true or NULL
    PRIMARY KEY (key, row_id)
);
CREATE INDEX ON jmsq.tenant_limit (queue);
CREATE UNLOGGED TABLE jmsq.tenant_limit_unlogged (LIKE jmsq.tenant_limit INCLUDING INDEXES);
COMMENT ON TABLE jmsq.tenant_limit IS 'Internal: the limits of single tenants.';
COMMENT ON TABLE jmsq.tenant_limit_unlogged IS
    'Internal: the same for destinations that end with a connection.';
CALL jmsq._adopt_table('jmsq.tenant_limit', true);
CALL jmsq._adopt_table('jmsq.tenant_limit_unlogged', true);
SELECT pg_extension_config_dump('jmsq.tenant_limit', '');

CREATE TABLE jmsq.rate_window (
    queue bigint,
    tenant bigint,                  -- 0 for the whole queue
    row_id bigint,
    bursts bytea NOT NULL,          -- times and counts, overwritten in place
    PRIMARY KEY (queue, tenant, row_id)
);
CREATE UNLOGGED TABLE jmsq.rate_window_unlogged (LIKE jmsq.rate_window INCLUDING INDEXES);
COMMENT ON TABLE jmsq.rate_window IS 'Internal: the recent deliveries that count against a rate.';
COMMENT ON TABLE jmsq.rate_window_unlogged IS
    'Internal: the same for destinations that end with a connection.';
CALL jmsq._adopt_table('jmsq.rate_window', false);
CALL jmsq._adopt_table('jmsq.rate_window_unlogged', false);
SELECT pg_extension_config_dump('jmsq.rate_window', '');
