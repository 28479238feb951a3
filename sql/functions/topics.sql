-- Topics and subscriptions.

CREATE OR REPLACE FUNCTION jmsq.subscribe(
    topic text, name text = NULL, durable boolean = NULL, shared boolean = NULL,
    selector text = NULL, no_local boolean = false, replace boolean = false,
    since timestamptz = NULL)
    RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_subscribe';
COMMENT ON FUNCTION jmsq.subscribe IS
    'Creates or joins a subscription to a topic or pattern, and returns the name to receive from.';

CREATE OR REPLACE FUNCTION jmsq.set_selector(subscription text, selector text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_set_selector';
COMMENT ON FUNCTION jmsq.set_selector IS
    'Changes what a subscription gets from now on; returns false if it was so already.';

CREATE OR REPLACE FUNCTION jmsq.detach(name text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_detach';
COMMENT ON FUNCTION jmsq.detach IS 'Ends this connection''s part in a subscription.';

CREATE OR REPLACE FUNCTION jmsq.unsubscribe(name text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_unsubscribe';
COMMENT ON FUNCTION jmsq.unsubscribe IS 'Deletes a subscription and its backlog.';

CREATE OR REPLACE VIEW jmsq.subscriptions AS
    SELECT name, topic, NOT temporary AS durable, shared, selector, no_local, creator,
           attached_connections
      FROM jmsq._destinations(false)
     WHERE kind = 'subscription';
COMMENT ON VIEW jmsq.subscriptions IS 'Subscriptions, with their topics and selectors.';
