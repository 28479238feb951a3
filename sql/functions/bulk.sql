-- Changing many messages at once.

CREATE OR REPLACE FUNCTION jmsq.purge(destination text, selector text = 'TRUE')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_purge';
COMMENT ON FUNCTION jmsq.purge IS 'Deletes the ready and delayed messages that match.';

CREATE OR REPLACE FUNCTION jmsq.move(source text, target text, selector text = 'TRUE', max_messages int = NULL)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_move';
COMMENT ON FUNCTION jmsq.move IS
    'Moves the ready and delayed messages that match to another queue.';

CREATE OR REPLACE FUNCTION jmsq.redrive(
    dead_letter_queue text, selector text = 'TRUE', max_messages int = NULL)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_redrive';
COMMENT ON FUNCTION jmsq.redrive IS
    'Sends the dead letters of a DLQ back to where they came from, with their count reset.';

CREATE OR REPLACE FUNCTION jmsq.reclaim(destination text, selector text = 'TRUE')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_reclaim';
COMMENT ON FUNCTION jmsq.reclaim IS 'Ends the holds and leases on the messages that match.';

CREATE OR REPLACE FUNCTION jmsq.maintain()
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_maintain';
COMMENT ON FUNCTION jmsq.maintain IS
    'Does the worker''s maintenance now, and returns how many messages expired or became dead letters.';
