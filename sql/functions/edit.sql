-- One message.

CREATE OR REPLACE FUNCTION jmsq.cancel(destination text, id bigint)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_cancel';
COMMENT ON FUNCTION jmsq.cancel IS
    'Deletes a waiting message and frees its dedupe key; returns false if it is in flight or gone.';

CREATE OR REPLACE FUNCTION jmsq.reschedule(
    destination text, id bigint, delay_ms bigint = NULL, deliver_at timestamptz = NULL,
    priority int = NULL)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_reschedule';
COMMENT ON FUNCTION jmsq.reschedule IS
    'Changes a waiting message''s time or priority; returns false if it is in flight or gone.';

CREATE OR REPLACE FUNCTION jmsq.amend(
    destination text, id bigint, body anycompatible = NULL::text, properties jsonb = NULL)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_amend';
COMMENT ON FUNCTION jmsq.amend IS
    'Replaces a waiting message''s body or properties; returns false if it is in flight or gone.';

CREATE OR REPLACE FUNCTION jmsq.explain(destination text, id bigint)
    RETURNS TABLE (state text, obstacle text, until timestamptz, detail text)
    ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_explain';
COMMENT ON FUNCTION jmsq.explain IS 'Says why a message has not been delivered.';
