-- Last values.

CREATE TABLE jmsq.retired_value (
    key bigint,                     -- the message's last_value_key
    id bigint,                      -- the message's
    first_id bigint NOT NULL,       -- differs if it was a replay
    queue bigint NOT NULL,
    keep_until timestamptz,         -- at least; see src/queue/last_value.c
    left_at timestamptz NOT NULL,
    sent_at timestamptz NOT NULL,
    PRIMARY KEY (key, id, keep_until)
);
CREATE INDEX ON jmsq.retired_value (keep_until);
CREATE INDEX ON jmsq.retired_value (queue);
CREATE UNLOGGED TABLE jmsq.retired_value_unlogged (LIKE jmsq.retired_value INCLUDING INDEXES);
COMMENT ON TABLE jmsq.retired_value IS
    'Internal: last values that have left their queue, and still supersede earlier ones.';
COMMENT ON TABLE jmsq.retired_value_unlogged IS 'Internal: the same where a crash may take them.';
CALL jmsq._adopt_table('jmsq.retired_value', true);
CALL jmsq._adopt_table('jmsq.retired_value_unlogged', false);
SELECT pg_extension_config_dump('jmsq.retired_value', '');
