-- Paused tenants, and rates that hold over every span.

ALTER TABLE jmsq.tenant_limit ADD paused boolean;
ALTER TABLE jmsq.tenant_limit_unlogged ADD paused boolean;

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
