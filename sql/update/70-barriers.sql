ALTER TABLE jmsq.stored_message ADD barrier bigint;
ALTER TABLE jmsq.stored_message_unlogged ADD barrier bigint;

CREATE OR REPLACE TRIGGER notice_truncate BEFORE TRUNCATE ON jmsq.stored_message
    EXECUTE FUNCTION jmsq._notice_removal();
CREATE OR REPLACE TRIGGER notice_truncate BEFORE TRUNCATE ON jmsq.stored_message_unlogged
    EXECUTE FUNCTION jmsq._notice_removal();
ALTER TABLE jmsq.stored_message ENABLE ALWAYS TRIGGER notice_truncate;
ALTER TABLE jmsq.stored_message_unlogged ENABLE ALWAYS TRIGGER notice_truncate;

CREATE TABLE jmsq.stored_barrier (
    key bigint,                     -- of the name
    row_id bigint,
    id bigint NOT NULL,             -- what members and tallies know it by
    created_at timestamptz NOT NULL,
    finished_at timestamptz,
    acknowledged bigint,            -- this, the next two and destination, once it has finished
    failed bigint,
    closing bigint,
    name text COLLATE "C" NOT NULL,
    destination text,
    last_error text,
    PRIMARY KEY (key, row_id)
);
CREATE INDEX ON jmsq.stored_barrier (id);
CREATE INDEX ON jmsq.stored_barrier (name);
CREATE INDEX ON jmsq.stored_barrier (finished_at) WHERE finished_at IS NOT NULL;
COMMENT ON TABLE jmsq.stored_barrier IS 'Internal: barriers.';
CALL jmsq._adopt_table('jmsq.stored_barrier', true);
SELECT pg_extension_config_dump('jmsq.stored_barrier', '');

CREATE TABLE jmsq.follow_up (
    key bigint,                     -- the barrier's id
    row_id bigint,
    closing bigint NOT NULL,        -- a digest of the arguments that closed it
    parent bigint,                  -- the barrier in which the follow-up is pending
    priority int NOT NULL,
    body_type "char" NOT NULL,
    destination text NOT NULL,
    on_failure text,
    sender jmsq.sender NOT NULL,
    user_id text,
    app_id text,
    properties jsonb,
    body text,
    body_bytes bytea,
    PRIMARY KEY (key, row_id)
);
COMMENT ON TABLE jmsq.follow_up IS 'Internal: what closed barriers will send.';
CALL jmsq._adopt_table('jmsq.follow_up', true);
SELECT pg_extension_config_dump('jmsq.follow_up', '');

CREATE TABLE jmsq.tally (
    barrier bigint,
    stamp bigint,                   -- negative for the total into which others were folded
    pending bigint NOT NULL,
    acknowledged bigint NOT NULL,
    failed bigint NOT NULL,
    PRIMARY KEY (barrier, stamp) WITH (deduplicate_items = off)
);
CREATE INDEX ON jmsq.tally (stamp) WITH (deduplicate_items = off);
CREATE UNLOGGED TABLE jmsq.tally_unlogged (LIKE jmsq.tally INCLUDING INDEXES);
COMMENT ON TABLE jmsq.tally IS 'Internal: changes to the counts of barriers.';
COMMENT ON TABLE jmsq.tally_unlogged IS
    'Internal: the same for members of destinations that end with a connection.';
CALL jmsq._adopt_table('jmsq.tally', true);
CALL jmsq._adopt_table('jmsq.tally_unlogged', false);
SELECT pg_extension_config_dump('jmsq.tally', '');
