-- Finding out why a queue is stuck.

CREATE OR REPLACE FUNCTION jmsq.diagnose(destination text)
    RETURNS TABLE (obstacle text, messages bigint, until timestamptz, detail text, remedy text)
    ROWS 3 COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_diagnose';
COMMENT ON FUNCTION jmsq.diagnose IS 'Says why a queue is stuck, with the SQL that mends it.';

-- A row for each obstacle, and for groups a row for each cause: the obstacle of what they wait for.
CREATE OR REPLACE FUNCTION jmsq._hold_ups(name text)
    RETURNS TABLE (obstacle text, messages bigint, since timestamptz, until timestamptz,
                   cause_id bigint, cause text, detail text)
    ROWS 3 COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_hold_ups';
COMMENT ON FUNCTION jmsq._hold_ups IS 'Internal: what the messages of a queue wait for.';

CREATE OR REPLACE FUNCTION jmsq.retry_now(destination text, selector text = 'TRUE')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_retry_now';
COMMENT ON FUNCTION jmsq.retry_now IS
    'Ends the wait of the messages that are between attempts, and returns how many.';
