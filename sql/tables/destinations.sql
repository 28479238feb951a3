-- Destinations, and whom they belong to.

CREATE TABLE jmsq.destination (
    key bigint,                     -- of the name
    row_id bigint,
    name text NOT NULL,
    kind "char" NOT NULL,
    revision bigint NOT NULL,
    paused boolean NOT NULL,
    max_deliveries int,             -- NULL: 10, or no limit for a dead letter
    redelivery_delay_ms bigint NOT NULL,
    redelivery_multiplier float8 NOT NULL,
    max_redelivery_delay_ms bigint NOT NULL,
    dead_letter_queue text,
    expiry_queue text,
    default_ttl_ms bigint NOT NULL,
    max_length bigint NOT NULL,
    dedupe_window_ms bigint NOT NULL,
    topic text,
    route bigint,                   -- a digest of the topic's literal words
    selector text,
    shared boolean NOT NULL,
    no_local boolean NOT NULL,

    -- These are NULL in a row that release 1.0 stored.
    redelivery_jitter float8,
    retention_ms bigint,
    last_value_property text,
    max_in_flight int,
    rate int,
    rate_period_ms bigint,
    tenant_property text,
    tenant_max_in_flight int,
    tenant_rate int,
    has_tenant_limits boolean,
    unused boolean,
    PRIMARY KEY (key, row_id)
);
CREATE INDEX ON jmsq.destination (route) WHERE route IS NOT NULL;
CREATE INDEX ON jmsq.destination (retention_ms);
CREATE UNLOGGED TABLE jmsq.destination_unlogged (LIKE jmsq.destination INCLUDING INDEXES);
COMMENT ON TABLE jmsq.destination IS 'Internal: queues, topics and durable subscriptions.';
COMMENT ON TABLE jmsq.destination_unlogged IS 'Internal: destinations that end with a connection.';
CALL jmsq._adopt_table('jmsq.destination', true);
CALL jmsq._adopt_table('jmsq.destination_unlogged', true);
SELECT pg_extension_config_dump('jmsq.destination', '');

CREATE TABLE jmsq.creator (
    key bigint,                     -- the destination's
    row_id bigint,
    role jmsq.stored_role NOT NULL,

    -- These are NULL in a row from a dump of release 1.1.
    name text,
    reach text,                     -- the patterns that it may collect from, a line for each
    PRIMARY KEY (key, row_id)
);
CREATE UNLOGGED TABLE jmsq.creator_unlogged (LIKE jmsq.creator INCLUDING INDEXES);
COMMENT ON TABLE jmsq.creator IS 'Internal: the role that made each durable subscription.';
COMMENT ON TABLE jmsq.creator_unlogged IS
    'Internal: the role that made each destination that ends with a connection.';
CALL jmsq._adopt_table('jmsq.creator', true);
CALL jmsq._adopt_table('jmsq.creator_unlogged', true);
SELECT pg_extension_config_dump('jmsq.creator', '');

CREATE UNLOGGED TABLE jmsq.attachment (
    key bigint,                     -- the destination's
    row_id bigint,
    connection bigint NOT NULL,
    unused boolean,
    PRIMARY KEY (key, row_id)
);
COMMENT ON TABLE jmsq.attachment IS 'Internal: the connections that a destination belongs to.';
CALL jmsq._adopt_table('jmsq.attachment', true);
