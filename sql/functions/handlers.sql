-- Handlers.

CREATE OR REPLACE FUNCTION jmsq.handle(
    destination text, handler regproc, workers int = 1, selector text = NULL,
    timeout_ms bigint = 60000)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_handle';
COMMENT ON FUNCTION jmsq.handle IS
    'Has a background process call a function for each message; returns false if it was so already.';

CREATE OR REPLACE FUNCTION jmsq.unhandle(destination text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_unhandle';
COMMENT ON FUNCTION jmsq.unhandle IS 'Removes a queue''s handler; returns false if it had none.';

CREATE OR REPLACE FUNCTION jmsq._handlers()
    RETURNS TABLE (
        destination text, handler text, owner text, workers int, running int, last_failure text,
        cannot_receive boolean, problem text, remedy text)
    ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_handlers';
COMMENT ON FUNCTION jmsq._handlers IS 'Internal: the handlers, and what stops each.';

CREATE OR REPLACE VIEW jmsq.handlers AS
    SELECT destination, handler, owner, workers, running,
           coalesce(problem, last_failure) AS last_error
      FROM jmsq._handlers();
COMMENT ON VIEW jmsq.handlers IS 'Handlers, with their processes and their last error.';
