-- Messages.

-- The largest ids are left out, so that every position has a neighbour.
CREATE SEQUENCE jmsq.message_id MAXVALUE 9223372036854775800;
COMMENT ON SEQUENCE jmsq.message_id IS 'The source of message ids.';
SELECT pg_extension_config_dump('jmsq.message_id', '');

CREATE TABLE jmsq.stored_message (
    lane bigint NOT NULL,           -- the queue's key, plus 9, less the priority
    due timestamptz NOT NULL,
    id bigint NOT NULL,

    -- The delivery state, which is overwritten in place: see src/tables/delivery.h.
    token bigint NOT NULL,
    hold bigint NOT NULL,
    prior_hold bigint NOT NULL,
    retry_at timestamptz NOT NULL,
    received_at timestamptz NOT NULL,
    delivery_count int NOT NULL,
    holder_pid int NOT NULL,
    writer bigint NOT NULL,

    sent_at timestamptz NOT NULL,
    producer_txid bigint NOT NULL,
    expires_at timestamptz,
    group_key bigint,               -- a digest of the queue's key and group_id
    correlation_key bigint,         -- likewise, of correlation_id
    deliver_at timestamptz,         -- NULL if it is sent_at
    group_seq int,
    body_type "char" NOT NULL,
    persistent boolean NOT NULL,
    dead_letter boolean NOT NULL,
    user_id text,
    app_id text,
    sent_to text,                   -- NULL if it was sent straight to this queue
    correlation_id text,
    reply_to text,
    type text,
    group_id text,
    properties jsonb,
    body text,
    body_bytes bytea,
    tenant_key bigint,              -- a digest of the queue's key and tenant
    last_value_key bigint,          -- likewise, of the last-value property
    shares_body boolean,            -- NULL unless the body is in jmsq.stored_body
    tenant text,
    amended_at timestamptz,         -- stands in for sent_at in naming a shared body
    sender jmsq.sender,             -- NULL if release 1.1 stored it
    barrier bigint,                 -- the id of the one in which it is pending
    PRIMARY KEY (lane, due, id) WITH (deduplicate_items = off)  -- no two keys are equal
);
CREATE INDEX ON jmsq.stored_message (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX ON jmsq.stored_message (group_key, id) WHERE group_key IS NOT NULL;
CREATE INDEX ON jmsq.stored_message (correlation_key, lane, due, id)
    WHERE correlation_key IS NOT NULL;
CREATE INDEX ON jmsq.stored_message (id, lane) WITH (deduplicate_items = off);
CREATE INDEX ON jmsq.stored_message (lane, tenant_key, due, id) WHERE tenant_key IS NOT NULL;
CREATE INDEX ON jmsq.stored_message (last_value_key, id) WHERE last_value_key IS NOT NULL;
CREATE UNLOGGED TABLE jmsq.stored_message_unlogged (LIKE jmsq.stored_message INCLUDING INDEXES);
COMMENT ON TABLE jmsq.stored_message IS 'Internal: persistent messages.';
COMMENT ON TABLE jmsq.stored_message_unlogged IS
    'Internal: non-persistent messages, and those of destinations that end with a connection.';
SELECT pg_extension_config_dump('jmsq.stored_message', '');

DO $$
DECLARE
    t regclass;
BEGIN
    FOREACH t IN ARRAY '{jmsq.stored_message, jmsq.stored_message_unlogged}'::regclass[] LOOP
        EXECUTE format('CREATE TRIGGER notice AFTER INSERT ON %s
                        FOR EACH ROW EXECUTE FUNCTION jmsq._notice_message()', t);
        EXECUTE format('CREATE TRIGGER notice_delete AFTER DELETE ON %s
                        FOR EACH ROW EXECUTE FUNCTION jmsq._notice_removal()', t);
        EXECUTE format('CREATE TRIGGER notice_truncate BEFORE TRUNCATE ON %s
                        EXECUTE FUNCTION jmsq._notice_removal()', t);
        CALL jmsq._adopt_table(t, false);
    END LOOP;
END
$$;

CREATE TABLE jmsq.stored_body (
    id bigint,                      -- the message's
    sent_at timestamptz,            -- likewise
    inserter bigint NOT NULL,       -- equals xmin unless the row was restored
    body text,
    body_bytes bytea,
    unused boolean,
    PRIMARY KEY (id, sent_at)
);
COMMENT ON TABLE jmsq.stored_body IS 'Internal: published bodies that several copies share.';
CALL jmsq._adopt_table('jmsq.stored_body', false);

-- A body whose last copy has just gone is left out, since nothing would delete it afterwards.
SELECT pg_extension_config_dump('jmsq.stored_body',
    'WHERE EXISTS (SELECT FROM jmsq.stored_message m WHERE m.id = stored_body.id AND m.shares_body)');

CREATE TYPE jmsq.message AS (
    id bigint, body text, delivery_count int, redelivered boolean, receipt text, destination text,
    priority int, properties jsonb, body_type text, body_bytes bytea, correlation_id text,
    reply_to text, type text, group_id text, group_seq int, persistent boolean,
    sent_at timestamptz, deliver_at timestamptz, expires_at timestamptz,
    lease_expires_at timestamptz, holder_pid int, state text, user_id text, app_id text,
    producer_txid bigint, consumer_txid bigint, received_at timestamptz
);
COMMENT ON TYPE jmsq.message IS 'A message, as jmsq.receive and jmsq.browse return it.';
