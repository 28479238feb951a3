-- Receiving and browsing.

CREATE OR REPLACE FUNCTION jmsq.receive(
    destination text, timeout_ms bigint = 0, selector text = NULL, ack_mode text = NULL,
    lease_ms bigint = NULL, max_messages int = 1)
    RETURNS SETOF jmsq.message ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_receive';
COMMENT ON FUNCTION jmsq.receive IS
    'Takes the next messages from a queue or subscription, waiting up to timeout_ms for one.';

CREATE OR REPLACE FUNCTION jmsq.receive_body(
    destination text, timeout_ms bigint = 0, selector text = NULL, ack_mode text = NULL)
    RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_receive_body';
COMMENT ON FUNCTION jmsq.receive_body IS
    'Takes the next message and returns its text, or NULL if none came.';

CREATE OR REPLACE FUNCTION jmsq.browse(
    destination text, selector text = NULL, max_messages int = NULL, state text = 'ready')
    RETURNS SETOF jmsq.message LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_browse';
COMMENT ON FUNCTION jmsq.browse IS
    'Lists the ready, delayed, in_flight or all messages of a queue, and takes none.';
