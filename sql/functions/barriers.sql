-- Barriers.

CREATE OR REPLACE FUNCTION jmsq.close_barrier(
    barrier text, destination text, body anycompatible, properties jsonb = NULL,
    on_failure text = NULL)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_close_barrier';
COMMENT ON FUNCTION jmsq.close_barrier IS
    'Names the message to send when a barrier''s members, sent with JMS_jmsq_join, are done; '
    'returns false if it was so already.';

CREATE OR REPLACE FUNCTION jmsq.drop_barrier(barrier text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_drop_barrier';
COMMENT ON FUNCTION jmsq.drop_barrier IS
    'Forgets a barrier, and sends nothing; returns false if there was none.';

CREATE OR REPLACE FUNCTION jmsq._barrier(name text)
    RETURNS TABLE (state text, pending bigint, acknowledged bigint, failed bigint, destination text,
                   created_at timestamptz, finished_at timestamptz, last_error text)
    ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_barrier';
COMMENT ON FUNCTION jmsq._barrier IS 'Internal: one barrier, if the current user may see it.';

-- The names come from the table, so that a condition on one can use its index.
CREATE OR REPLACE VIEW jmsq.barriers WITH (security_barrier) AS
    SELECT n.name, b.state, b.pending, b.acknowledged, b.failed, b.destination, b.created_at,
           b.finished_at
      FROM (SELECT DISTINCT name FROM jmsq.stored_barrier) n, LATERAL jmsq._barrier(n.name) b;
COMMENT ON VIEW jmsq.barriers IS 'Barriers, with the counts of their members.';
