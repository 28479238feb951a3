-- History.

CREATE TABLE jmsq.event (
    log bigint,                     -- the destination's key; see src/tables/event.c
    at timestamptz,
    message_id bigint,
    sent_at timestamptz NOT NULL,
    producer_txid bigint NOT NULL,
    deliver_at timestamptz,         -- NULL if it is sent_at
    expires_at timestamptz,
    pid int NOT NULL,               -- of the process that recorded it
    delivery_count int NOT NULL,
    priority int NOT NULL,
    group_seq int NOT NULL,         -- 0 for none
    kind "char" NOT NULL,
    body_type "char" NOT NULL,
    persistent boolean NOT NULL,
    actor text,
    detail text,
    user_id text,
    app_id text,
    sent_to text,
    correlation_id text,
    reply_to text,
    type text,
    group_id text,
    properties jsonb,
    body text,
    body_bytes bytea,
    sender jmsq.sender,
    PRIMARY KEY (log, at, message_id) WITH (deduplicate_items = off)
);
CREATE INDEX ON jmsq.event (log, message_id) WITH (deduplicate_items = off);
CREATE UNLOGGED TABLE jmsq.event_unlogged (LIKE jmsq.event INCLUDING INDEXES);
COMMENT ON TABLE jmsq.event IS 'Internal: the history of persistent messages.';
COMMENT ON TABLE jmsq.event_unlogged IS 'Internal: the history of other messages.';
CALL jmsq._adopt_table('jmsq.event', false);
CALL jmsq._adopt_table('jmsq.event_unlogged', false);
SELECT pg_extension_config_dump('jmsq.event', '');
