-- Dedupe keys.

CREATE TABLE jmsq.dedupe (
    key bigint,                     -- of the queue's key and dedupe_key
    row_id bigint,
    queue bigint NOT NULL,
    message_id bigint NOT NULL,
    sent_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    dedupe_key text NOT NULL,
    unused boolean,
    PRIMARY KEY (key, row_id)
);
CREATE INDEX ON jmsq.dedupe (expires_at);
CREATE INDEX ON jmsq.dedupe (queue);
CREATE INDEX ON jmsq.dedupe (message_id);
CREATE UNLOGGED TABLE jmsq.dedupe_unlogged (LIKE jmsq.dedupe INCLUDING INDEXES);
COMMENT ON TABLE jmsq.dedupe IS 'Internal: the dedupe keys of persistent messages.';
COMMENT ON TABLE jmsq.dedupe_unlogged IS 'Internal: the dedupe keys of other messages.';
CALL jmsq._adopt_table('jmsq.dedupe', true);
CALL jmsq._adopt_table('jmsq.dedupe_unlogged', true);
SELECT pg_extension_config_dump('jmsq.dedupe', '');
