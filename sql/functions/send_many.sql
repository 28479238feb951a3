-- What a client needs to make few round trips.

CREATE OR REPLACE FUNCTION jmsq.send_many(
    destinations text[], bodies text[] = NULL,
    priorities int[] = NULL, ttls_ms bigint[] = NULL, delays_ms bigint[] = NULL,
    persistent boolean[] = NULL, properties jsonb[] = NULL, correlation_ids text[] = NULL,
    reply_tos text[] = NULL, types text[] = NULL, group_ids text[] = NULL, group_seqs int[] = NULL,
    deliver_ats timestamptz[] = NULL, dedupe_keys text[] = NULL, body_types text[] = NULL,
    topics boolean[] = NULL, body_bytes bytea[] = NULL, missing_ok boolean[] = NULL,
    ids bigint[] = NULL, reservations text[] = NULL, sent_after_ms bigint[] = NULL)
    RETURNS TABLE (id bigint, sent_at timestamptz, deliver_at timestamptz, expires_at timestamptz)
    ROWS 100 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_send_many';
COMMENT ON FUNCTION jmsq.send_many IS
    'Sends messages with different destinations and options, and returns their ids and times.';

CREATE OR REPLACE FUNCTION jmsq.reserve_ids(
    destination text, count int, topic boolean = false, missing_ok boolean = false,
    property_names text[] = NULL)
    RETURNS TABLE (first_id bigint, reservation text, reserved_at timestamptz, ttl_ms bigint)
    ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_reserve_ids';
COMMENT ON FUNCTION jmsq.reserve_ids IS
    'Draws ids for later calls of send_many; no row if each send must draw its own.';

CREATE OR REPLACE FUNCTION jmsq.prefetch_limit(destination text, max_messages int)
    RETURNS int LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_prefetch_limit';
COMMENT ON FUNCTION jmsq.prefetch_limit IS
    'Says how many messages to take ahead of need; 1 where that would harm the queue''s rules.';
