-- Waking up.

CREATE OR REPLACE FUNCTION jmsq.listen(destination text)
    RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_listen';
COMMENT ON FUNCTION jmsq.listen IS 'Listens on a queue''s channel, and returns the channel.';

CREATE OR REPLACE FUNCTION jmsq.unlisten(destination text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_unlisten';
COMMENT ON FUNCTION jmsq.unlisten IS 'Stops listening on a queue''s channel.';

CREATE OR REPLACE FUNCTION jmsq.channel(destination text)
    RETURNS text STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_channel';
COMMENT ON FUNCTION jmsq.channel IS 'Returns the channel on which a queue is notified.';

CREATE OR REPLACE PROCEDURE jmsq.wait(destinations text[], timeout_ms bigint = -1, INOUT ready text = NULL)
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_wait';
COMMENT ON PROCEDURE jmsq.wait IS
    'Waits until one of the queues has a message, and returns its name, or NULL on time-out.';

CREATE OR REPLACE FUNCTION jmsq.wake(name text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_wake';
COMMENT ON FUNCTION jmsq.wake IS
    'Ends each jmsq.wait that has this wake name, and returns whether there was one.';
