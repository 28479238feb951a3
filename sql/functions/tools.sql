-- What a tool for operators needs: bounded looks, acts on what was shown, and imports.

CREATE OR REPLACE FUNCTION jmsq.peek(
    destination text, selector text = NULL, max_messages int = 20, state text = 'all',
    skip int = 0, max_body_bytes int = 1000)
    RETURNS TABLE (
        id bigint, body text, delivery_count int, redelivered boolean, receipt text,
        destination text, priority int, properties jsonb, body_type text, body_bytes bytea,
        correlation_id text, reply_to text, type text, group_id text, group_seq int,
        persistent boolean, sent_at timestamptz, deliver_at timestamptz, expires_at timestamptz,
        lease_expires_at timestamptz, holder_pid int, state text, user_id text, app_id text,
        producer_txid bigint, consumer_txid bigint, received_at timestamptz, body_size bigint)
    ROWS 20 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_peek';
COMMENT ON FUNCTION jmsq.peek IS
    'Lists a page of a queue''s messages, with only the start of each body.';

CREATE OR REPLACE FUNCTION jmsq.waiting_ids(
    destination text, selector text = 'TRUE', max_messages int = NULL)
    RETURNS bigint[] COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_waiting_ids';
COMMENT ON FUNCTION jmsq.waiting_ids IS
    'Gives the ids of the ready and delayed messages that match, to count before a purge.';

CREATE OR REPLACE FUNCTION jmsq.purge_ids(destination text, ids bigint[], selector text = 'TRUE')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_purge_ids';
COMMENT ON FUNCTION jmsq.purge_ids IS 'Purges only the messages that have these ids.';

CREATE OR REPLACE FUNCTION jmsq.redrive_ids(
    dead_letter_queue text, ids bigint[], selector text = 'TRUE')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_redrive_ids';
COMMENT ON FUNCTION jmsq.redrive_ids IS 'Redrives only the dead letters that have these ids.';

CREATE OR REPLACE FUNCTION jmsq.restore(destination text, messages jmsq.message[])
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_restore';
COMMENT ON FUNCTION jmsq.restore IS
    'Imports copies of messages into a queue with their headers, and returns how many.';
