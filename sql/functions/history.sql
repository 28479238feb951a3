-- History.

CREATE OR REPLACE FUNCTION jmsq.history(
    destination text, id bigint = NULL, selector text = NULL, since timestamptz = NULL,
    max_rows int = 1000)
    RETURNS TABLE (at timestamptz, event text, message_id bigint, delivery_count int, actor text,
                   detail text, body text, body_bytes bytea, body_type text, properties jsonb,
                   correlation_id text, type text, group_id text, sent_at timestamptz)
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_history';
COMMENT ON FUNCTION jmsq.history IS
    'Returns the latest events of a destination that has retention_ms, oldest first.';

CREATE OR REPLACE FUNCTION jmsq.replay(
    source text, target text, since timestamptz, until timestamptz = NULL, selector text = 'TRUE')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_replay';
COMMENT ON FUNCTION jmsq.replay IS
    'Sends again what a queue acknowledged or a topic published, and returns how many.';
