-- Sending.

CREATE OR REPLACE FUNCTION jmsq.send(
    destination text, body anycompatible,
    priority int = NULL, ttl_ms bigint = NULL, delay_ms bigint = NULL, persistent boolean = NULL,
    properties jsonb = NULL, correlation_id text = NULL, reply_to text = NULL, type text = NULL,
    group_id text = NULL, group_seq int = NULL, deliver_at timestamptz = NULL,
    dedupe_key text = NULL, body_type text = NULL)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_send';
COMMENT ON FUNCTION jmsq.send IS 'Sends a message to a queue or topic, and returns its id.';

CREATE OR REPLACE FUNCTION jmsq.send_batch(
    destination text, bodies anycompatiblearray,
    priority int = NULL, ttl_ms bigint = NULL, delay_ms bigint = NULL, persistent boolean = NULL,
    properties jsonb = NULL, correlation_id text = NULL, reply_to text = NULL, type text = NULL,
    group_id text = NULL, group_seq int = NULL, deliver_at timestamptz = NULL,
    body_type text = NULL)
    RETURNS SETOF bigint ROWS 100 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_send_batch';
COMMENT ON FUNCTION jmsq.send_batch IS
    'Sends a message for each element of an array, and returns their ids in order.';

CREATE OR REPLACE FUNCTION jmsq.publish(
    topic text, body anycompatible,
    priority int = NULL, ttl_ms bigint = NULL, delay_ms bigint = NULL, persistent boolean = NULL,
    properties jsonb = NULL, correlation_id text = NULL, reply_to text = NULL, type text = NULL,
    group_id text = NULL, group_seq int = NULL, deliver_at timestamptz = NULL,
    dedupe_key text = NULL, body_type text = NULL)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_publish';
COMMENT ON FUNCTION jmsq.publish IS
    'Gives each matching subscription of a topic a copy of a message, and returns its id.';

CREATE OR REPLACE FUNCTION jmsq.reply(
    reply_to text, body anycompatible, correlation_id text = NULL, properties jsonb = NULL)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_reply';
COMMENT ON FUNCTION jmsq.reply IS
    'Sends a reply and returns its id, or NULL if the requester has gone.';

CREATE OR REPLACE FUNCTION jmsq.send_returning(
    destination text, body anycompatible,
    priority int = NULL, ttl_ms bigint = NULL, delay_ms bigint = NULL, persistent boolean = NULL,
    properties jsonb = NULL, correlation_id text = NULL, reply_to text = NULL, type text = NULL,
    group_id text = NULL, group_seq int = NULL, deliver_at timestamptz = NULL,
    dedupe_key text = NULL, body_type text = NULL, topic boolean = false)
    RETURNS TABLE (id bigint, sent_at timestamptz, deliver_at timestamptz, expires_at timestamptz)
    ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_send_returning';
COMMENT ON FUNCTION jmsq.send_returning IS
    'Sends or publishes a message, and returns its id and times.';

-- A month counts as 30 days and a year as 365.25, as in extract().
CREATE OR REPLACE FUNCTION jmsq.ms(duration interval) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE sql
    RETURN (extract(epoch FROM duration) * 1000)::bigint;
COMMENT ON FUNCTION jmsq.ms IS 'Returns an interval in milliseconds.';
